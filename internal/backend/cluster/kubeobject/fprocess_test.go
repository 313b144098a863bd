package kubeobject

import (
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

func TestKubeletExpandsTheVariablesInProcess(t *testing.T) {
	// The variable sorts after fprocess, and a kubelet knows only those that come earlier.
	d := types.FunctionDeployment{
		Service: "f", Namespace: "ns", Image: "f:1", EnvProcess: "serve $(port) $(zone) $(OPENFAAS_NAME) $$ $(date)",
		EnvVars: map[string]string{"zone": "$(port)"},
	}
	f, err := function.Parse(d, function.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	object := &v1.SharePod{}
	if err := Store(object, f, f.InitialDesired()); err != nil {
		t.Fatal(err)
	}
	stored, err := Parse(object, function.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	env := map[string]string{}
	for _, v := range stored.NewPod(fleet.Start{}, PodOptions{}, PodDependencies{}).Spec.Containers[0].Env {
		env[v.Name] = function.Expand([]string{v.Value}, env)[0]
	}
	if got := env["fprocess"]; got != "serve 8080 $(port) f $$ $(date)" {
		t.Errorf("it is %q", got)
	}
}
