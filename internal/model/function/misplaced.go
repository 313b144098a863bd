package function

import (
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// stackFields are the fields that a function has in a stack.yml.
var stackFields = []string{
	"annotations", "build_args", "build_options", "build_secrets", "constraints", "environment", "environment_file",
	"fprocess", "handler", "image", "labels", "lang", "limits", "namespace", "platforms", "readonly_root_filesystem",
	"requests", "secrets", "skip_build",
}

// IsStackField tells whether a function in a stack.yml has a field of that name.
func IsStackField(name string) bool { return slices.Contains(stackFields, name) }

// Misplaced is the refusal for a field of a stack.yml that stands where a function's name belongs.
func Misplaced(field string) error {
	return refusal.Invalid("%s is a field of a function, but is indented as if it were a function itself; "+
		"indent it further than the name of the function that it belongs to", field)
}

// checkNotMisplaced refuses what faas-cli sends for such a field: a function of the field's name that has nothing to run.
func checkNotMisplaced(d types.FunctionDeployment) error {
	if IsStackField(d.Service) && strings.TrimSuffix(strings.TrimSpace(d.Image), ":latest") == "" && !TakesDefaults(d) {
		return Misplaced(d.Service)
	}
	return nil
}
