package kubeobject_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func spatialPod(t *testing.T) (*corev1.Pod, *kubeobject.Function) {
	t.Helper()
	f, err := parse(t, `{containers: [{name: f, image: f}]}`)
	if err != nil {
		t.Fatal(err)
	}
	booking := &model.Booking{GPUs: model.GPUList{"GPU-a"}, Size: slice.Size{Compute: 250, Memory: slice.GiB}, Mode: slice.Spatial}
	start := fleet.Start{Name: "f-0", Booking: booking, GPU: model.GPU{UUID: "GPU-a", TotalMemory: 16 * slice.GiB}}
	return f.NewPod(start, kubeobject.PodOptions{}, kubeobject.PodDependencies{}), f
}

func TestFirstThreeRefusalsByMPSAreNoFailure(t *testing.T) {
	var (
		ended   = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, ContainerID: "last"}}
		waiting = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		running = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	)
	printed := func(line string, refusals int) kubeobject.Findings {
		return kubeobject.Findings{Ended: "last", Lines: []string{line}, Refusals: refusals}
	}
	const refused = "CUDA_ERROR_MPS_SERVER_NOT_READY"
	for name, c := range map[string]struct {
		state           corev1.ContainerState
		kubeletRestarts int32
		found           kubeobject.Findings
		restarts        int
		problem         string
	}{
		"its log is not read yet":   {state: ended},
		"it was refused":            {state: ended, found: printed(refused, 1)},
		"it runs again":             {state: running, kubeletRestarts: 1, found: printed(refused, 1)},
		"it was refused thrice":     {state: waiting, kubeletRestarts: 2, found: printed(refused, 3)},
		"it was refused four times": {state: waiting, kubeletRestarts: 3, found: printed(refused, 4), problem: "keeps refusing it"},
		"it crashed":                {state: ended, found: printed("no weights", 0), problem: "no weights"},
		"it was refused, crashed":   {state: waiting, kubeletRestarts: 1, found: printed("no weights", 1), problem: "no weights"},
		"and runs again":            {state: running, kubeletRestarts: 2, found: printed("no weights", 1), restarts: 1},
	} {
		pod, f := spatialPod(t)
		status := corev1.ContainerStatus{Name: "f", State: c.state, RestartCount: c.kubeletRestarts}
		if c.kubeletRestarts > 0 {
			status.LastTerminationState = ended
		}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
		r := kubeobject.ReplicaOf(pod, f, v1.PodReport{}, c.found)
		if r.Restarts != c.restarts || !strings.Contains(r.Problem, c.problem) || c.problem == "" && r.Problem != "" {
			t.Errorf("%s: it has %d restarts, and the problem %q", name, r.Restarts, r.Problem)
		}
	}
}

func TestWhatAnAgentFindsReachesTheFleet(t *testing.T) {
	pod, f := spatialPod(t)
	applied := model.Applied{Refusal: "no", NeedsRestart: true, OffGPU: true}
	if got := kubeobject.ReplicaOf(pod, f, kubeobject.WithApplied(v1.PodReport{}, "uid", applied), kubeobject.Findings{}).Applied; got != applied {
		t.Errorf("got %+v", got)
	}
	node := &v1.GPUNode{}
	node.Status.GPUs = []v1.GPU{kubeobject.ReportGPU(model.GPU{UUID: "GPU-a", WhyNoGate: "802", Unified: true, UsedByOthers: slice.GiB})}
	if got := kubeobject.UsageOf(node, &corev1.Node{})[0]; got.WhyNoGate != "802" || !got.Unified || got.UsedByOthers != slice.GiB {
		t.Errorf("got %+v", got)
	}
}
