package fleet_test

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestYoungerFunctionWithAModelsNameIsToldEvenAtZero(t *testing.T) {
	w := newWorld()
	for _, name := range []string{"older", "late", "plain"} {
		w.deploy(name, nil, 0)
		if f := w.functions[name]; name != "plain" {
			f.ModelNames = function.ModelNamesOf(f.Ref,
				&map[string]string{function.KeyOpenAIModel: name, function.KeyOpenAIAliases: "m"}, f.Created)
			w.functions[name] = f
		}
	}
	w.step()
	for name := range w.functions {
		message := w.plan.Statuses[function.Ref{Name: name}].Message()
		if strings.Contains(message, "model") != (name == "late") || name == "late" && !strings.Contains(message, `calls for the model "m" go to older`) {
			t.Errorf("the status of %s is %q", name, message)
		}
	}
}
