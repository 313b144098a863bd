package function

import (
	"slices"
	"strings"
	"unicode"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// KeyCalls is the annotation that lists the functions which a function calls, and so depends on.
const KeyCalls = "faas-slice/calls"

const maxDependencies = 100

// readDependencies parses KeyCalls into f.Dependencies. The names may be separated by commas or spaces, or be a JSON
// list.
func (f *Function) readDependencies() error {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,[]"`, r) }
	for text := range strings.FieldsFuncSeq((*f.Deployment.Annotations)[KeyCalls], isSeparator) {
		called := ParseRef(text, f.Namespace)
		if err := CheckName(KeyCalls, called.Name); err != nil {
			return err
		}
		if called.Namespace != f.Namespace {
			return refusal.Invalid("%s: %.80q is not in namespace %q, and a group keeps to one; remove it from the list",
				KeyCalls, text, f.Namespace)
		}
		if !slices.Contains(f.Dependencies, called.Name) {
			f.Dependencies = append(f.Dependencies, called.Name)
		}
		if len(f.Dependencies) > maxDependencies {
			return refusal.Invalid("%s: it names more than the limit of %d functions; "+
				"name only those that it calls itself", KeyCalls, maxDependencies)
		}
	}
	return nil
}

// DependenciesOf names the functions that a deployment calls, without parsing the rest of it.
func DependenciesOf(d types.FunctionDeployment) ([]string, error) {
	f := Function{Ref: Ref{Name: d.Service, Namespace: d.Namespace}}
	f.Deployment.Annotations = new(cloned(d.Annotations))
	err := f.readDependencies()
	return f.Dependencies, err
}
