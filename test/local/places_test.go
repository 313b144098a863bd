package local_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestEveryViewTellsWhereEachModelIs(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), "--simulate-gpus", "1x16Gi", "--park-memory", "12Gi")
	const large, temporal, zero = "kubeshare/gpu_mem=10Gi", "faas-slice/sharing=temporal", "com.openfaas.scale.zero=true"
	p.MustDeploy(t, p.Function("napper", large, "faas-slice/park-after=1h"))
	p.Call(t, "napper")
	p.MustDeploy(t, p.Function("quitter", large, temporal, zero, "faas-slice/openai-model=quitter-7b"))
	p.Call(t, "quitter")
	p.MustDeploy(t, p.Function("winner", large, temporal, zero))
	p.Call(t, "winner")

	harness.Eventually(t, func() error {
		fleet := suite.Fleet(t, p.Provider)
		var got []string
		for _, f := range fleet.Functions {
			got = append(got, fmt.Sprint(f.Place, " ", f.HostMemory, " ", f.NextCallSeconds > 0))
		}
		return harness.Contains(fmt.Sprint(got, fleet.HostMemory), "[parked 10Gi true stopped 0Mi true gpu 0Mi false] [10Gi of 12Gi]")
	})
	const quitter = "quitter." + function.DefaultNamespace
	p.AwaitSum(t, 1, "faas_slice_function_place", "function_name="+quitter, "place=stopped")
	p.AwaitSum(t, 0, "faas_slice_function_wanted_replicas", "function_name="+quitter)
	p.AwaitSum(t, 0, "faas_slice_function_waiting_replicas")
	p.AwaitSum(t, 1, "faas_slice_function_unloads_total", "how=parked")
	p.AwaitSum(t, 1, "faas_slice_function_unloads_total", "how=stopped")
	p.AwaitSum(t, float64(10*slice.GiB), "faas_slice_node_parked_memory_bytes")
	p.AwaitSum(t, float64(12*slice.GiB), "faas_slice_node_park_memory_budget_bytes")
	harness.Must(t, harness.Contains(p.Do(t, http.MethodGet, "/v1/models", "").Body, "quitter-7b"))

	top, err := p.Run(t, "", "top", "--once")
	harness.Must(t, err)
	if !regexp.MustCompile(`(?s)napper +Parked .*wake [\d.]+m?s +10Gi.*quitter +Stopped +0/0 .*load [\d.]+m?s`).MatchString(top) ||
		strings.Contains(top, "WAITING OR WRONG") {
		t.Errorf("top shows\n%s", top)
	}

	stack := filepath.Join(t.TempDir(), "stack.yml")
	harness.Must(t, os.WriteFile(stack, []byte(`{provider: {name: openfaas}, functions: {
  rock: {image: f, annotations: {kubeshare/gpu_mem: 4Gi, faas-slice/sharing: temporal}}}}`), 0o600))
	plan, err := p.Run(t, "", "plan", "-f", stack, "--park-memory", "8Gi")
	harness.Must(t, err)
	harness.Must(t, harness.Contains(plan, "14Gi of 16Gi", "napper would be stopped in place of parking; --park-memory 10Gi"))
}
