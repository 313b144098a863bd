package suite

import (
	"fmt"
	"slices"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// awaitRestarts waits until a function's restarts are counted, and requires that all have that reason.
func awaitRestarts(t *testing.T, p *harness.Provider, name, reason string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if all := p.Metric(t, "faas_slice_function_restarts_total", "function_name="+name+".openfaas-fn"); len(all) != 1 || all[0].Labels["reason"] != reason {
			return fmt.Errorf("the restarts of %s are %v", name, all)
		}
		return nil
	})
}

func eachFailureHasItsOwnMessage(t *testing.T, p *harness.Provider) {
	type failure struct {
		name, reason, message string
		settings              []string
	}
	const soon = "faas-slice/start-timeout=8s"
	failures := []failure{
		{"exiting", "exit", `exited with code 3 after printing "the weights are missing"`, []string{"-crash"}},
		{"endless", "start_timeout", "it was not ready within 8s: nothing listened on", []string{"-start-after=1h", soon}},
		{"unready", "start_timeout", "it was not ready within 8s: /ready answers 503", []string{"-ready-after=1h", "ready_path=/ready", soon}},
		{"too-large", "gpu_memory", "it ran out of GPU memory: its peak was 1.75Gi, and its cap is 2Gi", []string{
			quarter, twoGi, "-start-after=3s", "-gpu-full", "FAAS_SLICE_SIMULATED_MEMORY=1.75Gi",
		}},
	}
	if p.Image == "host" {
		Refused(t, p, p.Function("absent", "faas-slice/command=no-such-server"), "faas-slice/command", "no-such-server", "cannot be run")
		failures = append(failures, failure{"elsewhere", "port", "and not on $port", []string{"-listen=127.83.76.67:28123", soon}})
	} else {
		failures = append(failures,
			failure{"elsewhere", "port", "within 8s, as it listens on port 8000 and not on 8080; set faas-slice/port", []string{"-listen=:8000", soon}},
			failure{"inward", "port", "within 8s, as it listens on 127.0.0.1:8080, which nothing outside", []string{"-listen=127.0.0.1:8080", soon}},
			failure{"absent", "command", "its command is missing or cannot be run", []string{"faas-slice/command=no-such-server"}},
		)
	}
	if p.Image != "host" && !p.NoLimits {
		failures = append(failures, failure{"greedy", "host_memory", "it ran out of host memory, and was killed; raise limits.memory, which is 48Mi", []string{"-hog"}})
	}
	for _, f := range failures {
		d := p.Function(f.name, f.settings...)
		if f.reason == "host_memory" {
			d.Limits = &types.FunctionResources{Memory: "48Mi"}
		}
		p.MustDeploy(t, d)
	}
	for _, f := range failures {
		p.AwaitStatus(t, f.name, f.message)
		awaitRestarts(t, p, f.name, f.reason)
	}

	p.AwaitSum(t, 0, "faas_slice_function_start_seconds", "function_name=absent.openfaas-fn")

	// Its last lines outlive it, and its series go with its function.
	harness.Must(t, p.ScaleFunction(t.Context(), "too-large", "", 0))
	p.AwaitSum(t, 0, "faas_slice_gpu_replicas")
	if lines := texts(p.Logs(t, "name=too-large")); !slices.Contains(lines, "Engine process failed to start.") {
		t.Errorf("its lines are %q", lines)
	}
	harness.Must(t, p.DeleteFunction(t.Context(), "exiting", ""))
	p.AwaitSum(t, 0, "faas_slice_function_restarts_total", "function_name=exiting.openfaas-fn")
}
