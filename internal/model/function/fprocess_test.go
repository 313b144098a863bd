package function

import (
	"slices"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"
)

func TestProcessExpandsVariablesAndLeavesAShellItsOwn(t *testing.T) {
	env := map[string]string{"port": "81", "DIR": "/a b", "EVIL": "$(port)"}
	for process, want := range map[string][]string{
		"llama-server --port $(port) -m $(DIR)/m": {"llama-server", "--port", "81", "-m", "/a b/m"},
		`sh -c 'echo $$ $(date) $((1+2)) $port'`:  {"sh", "-c", "echo $$ $(date) $((1+2)) $port"},
		`sh -c 'cd $(dirname "$(DIR)")'`:          {"sh", "-c", `cd $(dirname "/a b")`},
		"a $$(port) $$(date) $$$(port) $(EVIL)":   {"a", "$(port)", "$$(date)", "$$81", "$(port)"},
	} {
		f := Function{Deployment: types.FunctionDeployment{EnvProcess: process}}
		if got, err := f.Argv(env); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %q, %v", process, got, err)
		}
	}
}

// Expand has the kubelet's rules, so it stands in for one.
func FuzzProcessIsTheSameOnBothBackEnds(f *testing.F) {
	f.Add("serve --port $(port) $(A) $$(A) $$$(A) $(B) $$ $(x $(A)) $(fprocess) $")
	f.Fuzz(func(t *testing.T, process string) {
		env := map[string]string{"A": "$(A) $$"}
		fn := Function{Deployment: types.FunctionDeployment{EnvProcess: process}, Server: Server{Port: 8000}}
		want := fn.ContainerProcess(env)
		if got := Expand([]string{fn.KubeletProcess(func(name string) bool { return name == "A" })}, env)[0]; got != want {
			t.Errorf("a pod gets %q, and a container on one machine %q", got, want)
		}
		if !strings.Contains(process, "$(A)") && !strings.Contains(process, "$(port)") && want != process {
			t.Errorf("it became %q", want)
		}
	})
}

func TestFieldThatFaasCLISendsAsAFunctionIsToldSo(t *testing.T) {
	for image, misplaced := range map[string]bool{"": true, ":latest": true, "labeller:1": false} {
		_, err := Parse(types.FunctionDeployment{Service: "labels", Namespace: "ns", Image: image}, DefaultLimits())
		if (err != nil) != misplaced || misplaced && !strings.Contains(err.Error(), "indented as if it were a function") {
			t.Errorf("the image %q gives %v", image, err)
		}
	}
}
