package local

import (
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestProcessWithASecretStaysOffTheEnginesCommandLine(t *testing.T) {
	for process, want := range map[string][2]string{"serve $(port)": {"serve 80", ""}, "serve $(port) $(KEY)": {"", "serve 80 swordfish"}} {
		f := &function.Function{Deployment: types.FunctionDeployment{EnvProcess: process}, Server: function.Server{Port: 80}}
		env := map[string]string{}
		secretEnv := withProcess(f, env, map[string]string{"KEY": "swordfish"})
		if got := [2]string{env["fprocess"], secretEnv["fprocess"]}; got != want {
			t.Errorf("%s gives %q", process, got)
		}
	}
}
