package local_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/cli/plan"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestPlanAgreesWithDeploying(t *testing.T) {
	t.Parallel()
	const gpus = "1x8Gi,2x16Gi"
	p, waits := start(t, t.TempDir(), "--simulate-gpus", gpus), 0
	for seed := range uint64(8) {
		random, functions := rand.New(rand.NewPCG(seed, 7)), map[string]any{}
		pick := func(values ...string) string { return values[random.IntN(len(values))] }
		var deployments []types.FunctionDeployment
		for i := range 6 {
			d := p.Function(fmt.Sprint("f", i+2), "com.openfaas.scale.min="+pick("1", "2", "3"), "kubeshare/gpu_request="+pick("0.1", "25%", "0.4", "0.6"),
				pick("A=b", "kubeshare/gpu_mem=1Gi", "kubeshare/gpu_mem=5Gi", "kubeshare/gpu_mem=10G"),
				pick("A=b", fmt.Sprint("faas-slice/calls=f", i+1), fmt.Sprint("faas-slice/calls=f", i)),
				pick("A=b", "A=b", "A=b", "kubeshare/gpu_limit=1", "kubeshare/sched_anti-affinity=x", "kubeshare/sched_affinity=y", "kubeshare/sched_exclusion=z"))
			deployments, functions[d.Service] = append(deployments, d), map[string]any{"image": d.Image, "fprocess": d.EnvProcess, "labels": d.Labels, "annotations": d.Annotations}
		}
		stack, _ := json.Marshal(map[string]any{"provider": map[string]string{"name": "openfaas"}, "functions": functions})
		file := filepath.Join(t.TempDir(), "my stack.yml")
		harness.Must(t, os.WriteFile(file, stack, 0o600))

		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var imagined, live plan.Report
			output, failed := p.Run(t, "", "plan", "--json", "--gpus", gpus, "-f", file)
			harness.Must(t, json.Unmarshal([]byte(output), &imagined))
			output, _ = p.Run(t, "", "plan", "--json", "-f", file)
			harness.Must(t, json.Unmarshal([]byte(output), &live))
			for _, d := range deployments {
				p.MustDeploy(t, d)
			}
			fleet, waiting := suite.Fleet(t, p.Provider), 0
			for _, f := range slices.Concat(imagined.Functions, live.Functions) {
				var planned, deployed []int
				for _, r := range f.Replicas {
					planned = append(planned, *r.GPU)
				}
				for _, r := range fleet.ReplicasOf(function.Ref{Name: f.Name, Namespace: f.Namespace}) {
					deployed = append(deployed, slices.IndexFunc(fleet.GPUs, func(gpu model.Usage) bool { return gpu.UUID == r.Booking.GPUs.First() }))
				}
				if waiting += f.Waiting; !slices.Equal(planned, deployed) {
					t.Errorf("%s was planned on %v, and runs on %v", f.Name, planned, deployed)
				}
				p.AwaitStatus(t, f.Name, fmt.Sprintf("%d of %d replicas ready", len(f.Replicas), len(f.Replicas)+f.Waiting), f.Reason)
			}
			if waits += min(waiting, 1); len(imagined.Functions)+len(live.Functions) != 12 || (failed != nil) != (waiting > 0) {
				t.Errorf("with %d waiting it gave %v", waiting, failed)
			}
		})
		p.AwaitEmpty(t)
	}
	if waits == 0 {
		t.Error("no stack had a replica that waits")
	}
}

func TestPlanGivesFreedRoomToAFunctionThatWaitsAlready(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), "--simulate-gpus", "1x16Gi")
	p.MustDeploy(t, p.Function("big", "kubeshare/gpu_request=0.8"))
	p.AwaitReady(t, "big", 1)
	p.MustDeploy(t, p.Function("old", "kubeshare/gpu_request=0.5"))
	output, err := p.Run(t, `{provider: {name: openfaas}, functions: {
big: {image: f, annotations: {kubeshare/gpu_request: 0.3}}, new: {image: f, annotations: {kubeshare/gpu_request: 0.6}}}}`, "plan", "-f", "-")
	if err == nil || harness.Contains(output, "new: 1 replica would wait", "] 0.80") != nil {
		t.Errorf("%s%v", output, err)
	}
	p.MustUpdate(t, p.Function("big", "kubeshare/gpu_request=0.3"))
	p.MustDeploy(t, p.Function("new", "kubeshare/gpu_request=0.6"))
	p.AwaitReady(t, "old", 1)
	p.AwaitStatus(t, "new", "waiting")
}

func TestPlanCountsAFunctionAtZeroAndWarnsOfAnotherGateway(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("a", "kubeshare/gpu_request=1"))
	harness.Must(t, p.ScaleFunction(t.Context(), "a", "", 0))
	_, err := p.Run(t, `{provider: {name: openfaas, gateway: "http://elsewhere.invalid"}, functions: {
a: {image: f, labels: {com.openfaas.scale.min: 5}, annotations: {kubeshare/gpu_request: 1}}}}`, "plan", "-f", "-")
	harness.Must(t, harness.Contains(fmt.Sprint(err), "3 replicas would wait", "faas-cli deploys to http://elsewhere.invalid"))
}
