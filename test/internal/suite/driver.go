package suite

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func statusOf(t *testing.T, p *harness.Provider, name string) string {
	t.Helper()
	return (*p.AwaitStatus(t, name).Annotations)["faas-slice/status"]
}

func mpsFaultRestartsAnIdleNeighbour(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("bystander", quarter))
	before := p.Call(t, "bystander")
	here := "kubeshare/GPUID=" + before.Env["CUDA_VISIBLE_DEVICES"]
	p.MustDeploy(t, p.Function("faulty", quarter, here, "FAAS_SLICE_SIMULATED_MPS_FAULT=1"))
	p.AwaitStatus(t, "bystander", "caused a fatal GPU fault")
	harness.Must(t, p.DeleteFunction(t.Context(), "faulty", ""))

	p.MustDeploy(t, p.Function("newcomer", quarter, here))
	p.AwaitReady(t, "newcomer", 1)
	p.AwaitReady(t, "bystander", 1)
	if after := p.Call(t, "bystander"); !after.Began.After(before.Began) {
		t.Errorf("the bystander's process is still that of %s", after.Began)
	}
}

func refusalByMPSIsNoCrash(t *testing.T, p *harness.Provider) {
	// It needs a folder that outlasts its process: a cache on one machine, and a pod's /dev/shm in a cluster.
	settings := []string{quarter, "-refused=/dev/shm/refused"}
	if p.Agents == nil {
		settings = []string{quarter, "-refused=refused", "faas-slice/cache=true"}
	}
	p.MustDeploy(t, p.Function("refused", settings...))
	p.Call(t, "refused")
	p.AwaitReady(t, "refused", 1)
	harness.Eventually(t, func() error {
		return harness.Contains(strings.Join(texts(p.Logs(t, "name=refused")), "\n"), "Error 807")
	})
	if status := statusOf(t, p, "refused"); strings.Contains(status, "restart") {
		t.Errorf("its status is %q", status)
	}
	p.AwaitSum(t, 0, "faas_slice_function_restarts_total", "function_name=refused.openfaas-fn")
}

func replicaThatServesOffItsGPUIsFlagged(t *testing.T, p *harness.Provider) {
	const flag, off = "no process on the GPU", "FAAS_SLICE_SIMULATED_FAIL=context"
	p.MustDeploy(t, p.Function("uncalled", quarter, off))
	p.MustDeploy(t, p.Function("sound", quarter))
	p.MustDeploy(t, p.Function("on-cpu", quarter, off))
	p.AwaitReady(t, "uncalled", 1)
	p.Call(t, "sound")
	p.Call(t, "on-cpu")
	p.AwaitStatus(t, "on-cpu", "1 of 1 replicas ready", flag)
	for _, name := range []string{"uncalled", "sound"} {
		if status := statusOf(t, p, name); strings.Contains(status, flag) {
			t.Errorf("the status of %s is %q", name, status)
		}
	}
}
