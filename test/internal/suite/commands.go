package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/cli/plan"
	"github.com/faas-slice/faas-slice/internal/cli/profile"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// Fleet reads /system/fleet.
func Fleet(t *testing.T, p *harness.Provider) (fleet overview.Fleet) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(p.Do(t, http.MethodGet, "/system/fleet", "").Body), &fleet))
	return fleet
}

// Profile runs a short profile.
func Profile(t *testing.T, p *harness.Provider, words string) (report profile.Report, err error) {
	t.Helper()
	output, err := p.Run(t, "cat", strings.Fields("profile --json --body - --duration 100ms "+words)...)
	if output != "" {
		harness.Must(t, json.Unmarshal([]byte(output), &report))
	}
	return report, err
}

func awaitKept(t *testing.T, p *harness.Provider, results int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if all := Fleet(t, p).Functions; len(all) != 1 || len(all[0].Profile) != results || results > 0 && !all[0].Profile[0].Simulated {
			return fmt.Errorf("the functions are %+v", all)
		}
		return nil
	})
}

func profileIsMeasuredAppliedAndKeptUntilTheCodeChanges(t *testing.T, p *harness.Provider) {
	const ours, uses = "function_name=measured.openfaas-fn", "FAAS_SLICE_SIMULATED_MEMORY=900Mi"
	p.MustDeploy(t, p.Function("measured", "kubeshare/gpu_request=0.75", twoGi, minimum+"2", "max_inflight=1", uses))
	p.AwaitReady(t, "measured", 2)
	if _, err := Profile(t, p, "measured --sizes 0.25 --path ?status=418"); err == nil || harness.Contains(err.Error(), "418 I'm a teapot", "Instance") != nil {
		t.Errorf("a function that fails gave %v", err)
	}

	report, err := Profile(t, p, "measured --sizes 50%,0.25 --path ?sleep=100ms --latency 30s --rate 1 --apply")
	harness.Must(t, err)
	best := report.Best
	if !report.Simulated || len(report.Slices) != 1 || len(report.Skipped) != 1 || report.Replicas != 1 ||
		best.ComputeThousandths != 250 || best.PeakMemoryBytes != 900<<20 || best.P50Seconds < 0.1 || best.CallsPerSecond > 10 {
		t.Fatalf("%+v, of which the best is %+v", report, best)
	}
	p.AwaitSum(t, 0.25, "faas_slice_gpu_booked_compute_ratio")
	if f := p.AwaitStatus(t, "measured", "1 of 1 replicas ready"); (*f.Annotations)["kubeshare/gpu_mem"] != "1.25Gi" || f.InvocationCount > 0 {
		t.Errorf("it is %+v", f)
	}
	harness.Eventually(t, func() error {
		if rates := p.Metric(t, "faas_slice_replica_rate", ours); len(rates) == 0 || rates[0].Value == 0 {
			return errors.New("no replica starts from the profile's rate")
		}
		return nil
	})

	pasted := p.Function("measured", quarter, "kubeshare/gpu_mem=1.25Gi", minimum+"1", "max_inflight=1", uses)
	p.MustUpdate(t, pasted)
	awaitKept(t, p, 1)
	p.MustUpdate(t, pasted)
	awaitKept(t, p, 0)
}

func killedProfileLeavesNoCopy(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("original", quarter, "topic=cats"))
	p.AwaitReady(t, "original", 1)
	cmd := p.Cmd(t, "profile", "original", "--body", "/dev/null", "--sizes", "0.5", "--path", "?sleep=50ms", "--duration", "10m")
	harness.Must(t, cmd.Start())
	p.AwaitSum(t, 0.75, "faas_slice_gpu_booked_compute_ratio")
	if listed, err := p.GetFunctions(t.Context(), ""); err != nil || len(listed) != 1 {
		t.Errorf("the list has %+v, %v", listed, err)
	}
	harness.Must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	p.AwaitSum(t, 0.25, "faas_slice_gpu_booked_compute_ratio")
	awaitKept(t, p, 0)
}

func planCountsWhatIsDeployedAndChangesNothing(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("resident", "kubeshare/gpu_request=0.75", minimum+"2"))
	p.AwaitReady(t, "resident", 2)
	for functions, want := range map[string]string{
		"new: " + asks("0.25", 2):                                  "true new 2+0, on 2",
		"new: " + asks("0.25", 3):                                  "false new 2+1, on 3",
		"resident: " + asks("1", 2):                                "true resident 2+0, on 2",
		"new: " + asks("0.5", 2) + ", resident: " + asks("0.5", 2): "true new 2+0, resident 2+0, on 2",
	} {
		var report plan.Report
		output, err := p.Run(t, "{provider: {name: openfaas}, functions: {"+functions+"}}", "plan", "--json", "-f", "-")
		harness.Must(t, json.Unmarshal([]byte(output), &report))
		got := fmt.Sprint(err == nil, " ")
		for _, f := range report.Functions {
			got += fmt.Sprintf("%s %d+%d, ", f.Name, len(f.Replicas), f.Waiting)
		}
		if got += fmt.Sprint("on ", report.Needed.GPUs); got != want {
			t.Errorf("%s gave %s, %v", functions, got, err)
		}
	}
	awaitKept(t, p, 0)
	p.AwaitSum(t, 1.5, "faas_slice_gpu_booked_compute_ratio")
}

func asks(share string, replicas int) string {
	return fmt.Sprintf("{image: f, labels: {com.openfaas.scale.min: %d}, annotations: {kubeshare/gpu_request: %s}}", replicas, share)
}
