package function

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

const (
	// KeyOpenAIModel is the annotation that lists the model names which a function's server knows. OpenAI clients call the
	// function by any of them.
	KeyOpenAIModel = "faas-slice/openai-model"
	// KeyOpenAIAliases is the annotation that lists further names, which the server gets as its first name.
	KeyOpenAIAliases = "faas-slice/openai-aliases"
)

// MaxModelNameBytes is the maximum length of a model name, in bytes.
const MaxModelNameBytes = 256

// maxModelNames is how many names each of the two annotations may list.
const maxModelNames = 500

var modelNamePattern = regexp.MustCompile(`^[\w./:@+=-]*$`)

// ModelName is one function's claim to one model name in the OpenAI-compatible API.
type ModelName struct {
	Model string
	// Alias says that the function's server does not know the name.
	Alias bool
	// First is the first name that the server knows. It stands for the model that serves a call which names none.
	First string
	// By is the function that claims the name.
	By Ref
	// Created is when that function was created. Of several functions that claim one name, the oldest gets it.
	Created time.Time
}

// ModelNamesOf returns a function's claims: the names that its server knows, and then its aliases. It reads only the two
// annotations, so that a function which has become invalid in another way stays reachable under its names.
func ModelNamesOf(ref Ref, annotations *map[string]string, created time.Time) (claims []ModelName) {
	if annotations == nil {
		return nil
	}
	names, aliases, _ := readModelNames(*annotations) // An invalid list claims nothing, and Parse reports it.
	for i, name := range slices.Concat(names, aliases) {
		claims = append(claims, ModelName{Model: name, Alias: i >= len(names), First: names[0], By: ref, Created: created})
	}
	return claims
}

// ModelNames returns the claims that a deploy of the function makes.
func (f *Function) ModelNames() []ModelName {
	return ModelNamesOf(f.Ref, f.Deployment.Annotations, time.Time{})
}

// Served returns the name that the function's server gets for a call by this name.
func (n ModelName) Served() string {
	if n.Alias {
		return n.First
	}
	return n.Model
}

// Compare orders competing claims so that the winner, the oldest function, comes first. Ties are broken by the
// functions' names, so every provider instance picks the same winner.
func (n ModelName) Compare(other ModelName) int {
	return cmp.Or(n.Created.Compare(other.Created), n.By.Compare(other.By))
}

// TakenBy returns the refusal of this claim, for a name that another function owns.
func (n ModelName) TakenBy(owner Ref) error {
	key := KeyOpenAIModel
	if n.Alias {
		key = KeyOpenAIAliases
	}
	return refusal.Invalid("%s: %q is taken by the function %s; choose another name, or take it off that function first",
		key, n.Model, owner)
}

// SetModelNames writes some of a function's claims into its annotations, in the place of all that it has. Aliases are left
// out if the name that they stand for is not among the claims.
func SetModelNames(annotations map[string]string, claims []ModelName) {
	var names, aliases []string
	for _, claim := range claims {
		switch {
		case !claim.Alias:
			names = append(names, claim.Model)
		case slices.Contains(names, claim.First):
			aliases = append(aliases, claim.Model)
		}
	}
	// An empty list is written too, since an engine would fill in a missing one.
	annotations[KeyOpenAIModel] = strings.Join(names, ",")
	delete(annotations, KeyOpenAIAliases)
	if len(aliases) > 0 {
		annotations[KeyOpenAIAliases] = strings.Join(aliases, ",")
	}
}

func (f *Function) readOpenAIModel() error {
	names, _, err := readModelNames(*f.Deployment.Annotations)
	if len(names) > 0 {
		f.OpenAIModel = names[0]
	}
	return err
}

// readModelNames reads both annotations. If only the aliases are wrong, it returns the names along with the error.
func readModelNames(annotations map[string]string) (names, aliases []string, err error) {
	names, err = readNameList(annotations, KeyOpenAIModel)
	if err != nil {
		return nil, nil, err
	}
	aliases, err = readNameList(annotations, KeyOpenAIAliases)
	if len(aliases) == 0 {
		return names, nil, err
	}
	if len(names) == 0 {
		return nil, nil, refusal.Invalid("%s has no effect without %s; set that to the name which the server knows",
			KeyOpenAIAliases, KeyOpenAIModel)
	}
	for _, name := range names[1:] {
		if slices.Contains(aliases, name) {
			return names, nil, refusal.Invalid("%s: %q would stand for %q, but is also a name of its own in %s; remove it from one list",
				KeyOpenAIAliases, name, names[0], KeyOpenAIModel)
		}
	}
	return names, slices.DeleteFunc(aliases, func(alias string) bool { return alias == names[0] }), nil
}

// readNameList reads names that are parted by commas or line breaks, and leaves out the repeated ones.
func readNameList(annotations map[string]string, key string) (names []string, err error) {
	for written := range strings.FieldsFuncSeq(annotations[key], func(r rune) bool { return r == ',' || r == '\n' }) {
		switch name := strings.TrimSpace(written); {
		case name == "" || slices.Contains(names, name):
		case len(name) > MaxModelNameBytes || !modelNamePattern.MatchString(name):
			return nil, refusal.Invalid("%s: %.80q is not a model's name; write names of at most %d letters, digits and ./:@+=_-, "+
				"like meta-llama/Llama-3.1-8B, with commas between them", key, name, MaxModelNameBytes)
		case len(names) == maxModelNames:
			return nil, refusal.Invalid("%s: it has more than %d names, which is the limit; list fewer", key, maxModelNames)
		default:
			names = append(names, name)
		}
	}
	return names, nil
}
