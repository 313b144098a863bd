package suite

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func unhealthyReplicaIsRestarted(t *testing.T, p *harness.Provider) {
	const health = "com.openfaas.health.http."
	p.MustDeploy(t, p.Function("ailing", health+"path=/health", health+"periodSeconds=1", health+"timeoutSeconds=5", health+"failureThreshold=2"))
	p.Do(t, http.MethodGet, "/function/ailing/sicken", "")
	p.AwaitStatus(t, "ailing", "1 of 1 replicas ready", "restart 1 of", "it failed its health probe 2 times")
	awaitRestarts(t, p, "ailing", "health")
	if response := p.Do(t, http.MethodGet, "/function/ailing/health", ""); response.Status != http.StatusOK {
		t.Errorf("afterwards: %+v", response)
	}
}

func whatIsNotHonouredIsNamed(t *testing.T, p *harness.Provider) {
	d := p.Function("hopeful", "com.openfaas.profile=fast", "com.openfaas.ready.http.successThreshold=2")
	(*d.Annotations)["com.openfaas.scale.min"] = "3"
	texts := []string{"com.openfaas.profile is ignored", "successThreshold is ignored", "belongs under labels"}
	if p.Image == "host" {
		d.Constraints, d.Limits, d.ReadOnlyRootFilesystem = []string{"disk=ssd"}, &types.FunctionResources{Memory: "1Gi"}, true
		(*d.Annotations)["com.openfaas.serviceaccount"] = "reader"
		texts = append(texts, "not applied here: limits, constraints, readOnlyRootFilesystem, the service account")
	}
	p.MustDeploy(t, d)
	p.AwaitStatus(t, "hopeful", texts...)
}

func containerKeepsItsConventions(t *testing.T, p *harness.Provider) {
	if p.Image == "host" {
		t.Skip("a host process has no container")
	}
	d := p.Function("confined")
	d.EnvProcess, d.ReadOnlyRootFilesystem = "cat -", true
	d.Limits, d.Requests = &types.FunctionResources{CPU: "500m", Memory: "64Mi"}, &types.FunctionResources{CPU: "100m"}
	p.MustDeploy(t, d)
	if env := p.Call(t, "confined").Env; env["fprocess"] != "cat -" || env["OPENFAAS_NAME"] != "confined" {
		t.Errorf("its environment is %v", env)
	}
	wanted := map[string]string{"write?path=/tmp/scratch": "", "write?path=/scratch": "open /scratch: read-only file system\n"}
	if p.NoLimits {
		p.AwaitStatus(t, "confined", "not applied here: limits.cpu, limits.memory, requests.cpu", "a rootless engine needs cgroup v2")
	} else {
		wanted["read?path=/sys/fs/cgroup/memory/memory.limit_in_bytes"] = "67108864\n"
		wanted["read?path=/sys/fs/cgroup/cpu/cpu.cfs_quota_us"] = "50000\n"
		wanted["read?path=/sys/fs/cgroup/cpu/cpu.shares"] = "102\n"
	}
	for target, want := range wanted {
		if got := p.Do(t, http.MethodGet, "/function/confined/"+target, "").Body; got != want {
			t.Errorf("%s gives %q", target, got)
		}
	}
}

func usageIsMeasured(t *testing.T, p *harness.Provider) {
	d := p.Function("burner")
	d.Limits = &types.FunctionResources{CPU: "300m"} // Where it applies, it leaves the cores to the other tests.
	p.MustDeploy(t, d)
	p.AwaitReady(t, "burner", 1)
	go func() {
		for t.Context().Err() == nil {
			_, _ = p.TryCall(t.Context(), "burner?burn=100")
		}
	}()
	harness.Eventually(t, func() error {
		var status types.FunctionStatus
		harness.Must(t, json.Unmarshal([]byte(p.Do(t, http.MethodGet, "/system/function/burner?usage=1", "").Body), &status))
		if u := status.Usage; u == nil || u.CPU < 100 || u.CPU > 1500 || u.TotalMemoryBytes < 1<<20 || u.TotalMemoryBytes > 100<<20 {
			return fmt.Errorf("one busy replica uses %+v: %v", u, status.Annotations)
		}
		return nil
	})
}
