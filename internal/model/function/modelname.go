package function

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// KeyOpenAIModel is the annotation that gives the model name by which OpenAI clients call a function.
const KeyOpenAIModel = "faas-slice/openai-model"

// MaxModelNameBytes is the maximum length of a model name, in bytes.
const MaxModelNameBytes = 256

var modelNamePattern = regexp.MustCompile(`^[\w./:@+=-]*$`)

// ModelName is one function's claim to a model name in the OpenAI-compatible API. The zero value claims no name.
type ModelName struct {
	Model string
	// By is the function that claims the name.
	By Ref
	// Created is when that function was created. Of several functions that claim one name, the oldest gets it.
	Created time.Time
}

// ModelNameOf returns a function's claim to a model name. It reads only the annotation, so that a function which has
// become invalid in another way stays reachable under its name.
func ModelNameOf(ref Ref, annotations *map[string]string, created time.Time) ModelName {
	if annotations == nil {
		return ModelName{}
	}
	model, _ := readModelName(*annotations) // An invalid name claims nothing, and Parse reports it.
	if model == "" {
		return ModelName{}
	}
	return ModelName{Model: model, By: ref, Created: created}
}

// Compare orders competing claims so that the winner, the oldest function, comes first. Ties are broken by the
// functions' names, so every provider instance picks the same winner.
func (n ModelName) Compare(other ModelName) int {
	return cmp.Or(n.Created.Compare(other.Created), n.By.Compare(other.By))
}

// Taken returns the refusal for another function that asks for the name which n has claimed.
func (n ModelName) Taken() error {
	return refusal.Invalid("%s: %q is taken by the function %s; choose another name, or take it off that function first",
		KeyOpenAIModel, n.Model, n.By)
}

func (f *Function) readOpenAIModel() (err error) {
	f.OpenAIModel, err = readModelName(*f.Deployment.Annotations)
	return err
}

func readModelName(annotations map[string]string) (string, error) {
	name := strings.TrimSpace(annotations[KeyOpenAIModel])
	if name != "" && (len(name) > MaxModelNameBytes || !modelNamePattern.MatchString(name)) {
		return "", refusal.Invalid("%s: %.80q is not a model's name; "+
			"write one name of at most %d letters, digits and ./:@+=_-, like meta-llama/Llama-3.1-8B",
			KeyOpenAIModel, name, MaxModelNameBytes)
	}
	return name, nil
}
