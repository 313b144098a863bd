package function

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// KeyOpenAIModel is the name by which OpenAI clients call a function.
const KeyOpenAIModel = "faas-slice/openai-model"

// LongestModelName is in bytes.
const LongestModelName = 256

var modelNamePattern = regexp.MustCompile(`^[\w./:@+=-]*$`)

// ModelName is the name that a function asks OpenAI clients to call it by. The zero value asks for none.
type ModelName struct {
	Model string
	By    Ref
	// Created is when the function was.
	Created time.Time
}

// ModelNameOf goes by the annotations alone, so that a function which has become invalid in another way keeps its callers.
func ModelNameOf(ref Ref, annotations *map[string]string, created time.Time) ModelName {
	if annotations == nil {
		return ModelName{}
	}
	model, _ := readModelName(*annotations) // Parse reports a bad one.
	if model == "" {
		return ModelName{}
	}
	return ModelName{Model: model, By: ref, Created: created}
}

// Compare puts first the one that holds the name: the older function's. Every provider comes to the same order.
func (n ModelName) Compare(other ModelName) int {
	return cmp.Or(n.Created.Compare(other.Created), n.By.Compare(other.By))
}

// Taken is the refusal for another function that asks for the name.
func (n ModelName) Taken() error {
	return refusal.Invalid("%s: %q is taken by the function %s; choose another name, or take it off that function first", KeyOpenAIModel, n.Model, n.By)
}

func (f *Function) readOpenAIModel() (err error) {
	f.OpenAIModel, err = readModelName(*f.Deployment.Annotations)
	return err
}

func readModelName(annotations map[string]string) (string, error) {
	name := strings.TrimSpace(annotations[KeyOpenAIModel])
	if name != "" && (len(name) > LongestModelName || !modelNamePattern.MatchString(name)) {
		return "", refusal.Invalid("%s: %.80q is not a model's name; write one name of at most %d letters, digits and ./:@+=_-, like meta-llama/Llama-3.1-8B",
			KeyOpenAIModel, name, LongestModelName)
	}
	return name, nil
}
