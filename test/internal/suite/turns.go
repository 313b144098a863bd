package suite

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const (
	givesWay  = "com.openfaas.scale.zero=true"
	parksLate = "faas-slice/park-after=1h"
)

// firstGPU gives the setting that keeps a function on one of the two GPUs.
func firstGPU(t *testing.T, p *harness.Provider) string {
	return "kubeshare/GPUID=" + p.Metric(t, "faas_slice_gpu_replicas")[0].Labels["gpu"]
}

func idleModelIsStoppedForACalledOne(t *testing.T, p *harness.Provider) {
	const size = "kubeshare/gpu_mem=10Gi"
	here := firstGPU(t, p)
	p.MustDeploy(t, p.Function("first", size, here, givesWay))
	before := p.Call(t, "first")
	p.MustDeploy(t, p.Function("second", size, here, minimum+"0"))
	p.Call(t, "second")
	status := p.AwaitStatus(t, "first", "stopped to make room for second", "its next call loads it, in about")
	if status.Replicas != 0 || status.AvailableReplicas != 0 {
		t.Errorf("a gateway would not ask for a replica, as it sees %d of %d", status.AvailableReplicas, status.Replicas)
	}
	if after := p.Call(t, "first"); !after.Began.After(before.Began) {
		t.Error("the same process answered")
	}

	// A gateway scales the function up, and holds its call back until a replica is available.
	p.AwaitStatus(t, "second", "stopped to make room for first")
	harness.Must(t, p.ScaleFunction(t.Context(), "second", "", 1))
	p.AwaitReady(t, "second", 1)
	p.Call(t, "first")
}

func callRefusedForAPinnedModelNamesItAndIsForgotten(t *testing.T, p *harness.Provider) {
	const size = "kubeshare/gpu_mem=10Gi"
	here := firstGPU(t, p)
	p.MustDeploy(t, p.Function("refused", size, here, givesWay))
	p.AwaitReady(t, "refused", 1)
	p.MustDeploy(t, p.Function("fixture", size, here))
	p.AwaitReady(t, "fixture", 1)
	response := p.Do(t, http.MethodPost, "/function/refused", "")
	err := harness.Contains(response.Body, "too little memory", "fixture is pinned", "com.openfaas.scale.zero: true")
	if response.Status != http.StatusServiceUnavailable || err != nil {
		t.Errorf("the call got %d: %v", response.Status, err)
	}
	harness.Must(t, p.DeleteFunction(t.Context(), "fixture", ""))
	p.AwaitSum(t, 0, "faas_slice_gpu_replicas")
	p.AwaitStatus(t, "refused", "0 of 1 replicas ready", "its next call loads it")
	p.Call(t, "refused")
}

func deploysLeaveAModelInUseAlone(t *testing.T, p *harness.Provider) {
	const size = "kubeshare/gpu_mem=10Gi"
	here := firstGPU(t, p)
	p.MustDeploy(t, p.Function("in-use", size, here, givesWay))
	before := p.Call(t, "in-use")
	p.MustDeploy(t, p.Function("unasked", size, here, parksLate))
	for range 4 {
		time.Sleep(time.Second)
		if reply := p.Call(t, "in-use"); !reply.Began.Equal(before.Began) {
			t.Fatal("it was stopped for a deploy")
		}
	}
	p.AwaitStatus(t, "unasked", "not loaded yet", "in use by other models")
	p.AwaitReady(t, "unasked", 1)
}

func callTakesTheRoomOfTheStreamThatEndsFirst(t *testing.T, p *harness.Provider) {
	const size = "kubeshare/gpu_mem=7Gi"
	here := firstGPU(t, p)
	for _, name := range []string{"caller", "long", "short"} {
		p.MustDeploy(t, p.Function(name, size, here, parksLate))
		p.AwaitReady(t, name, 1)
	}
	p.Call(t, "long")
	p.Call(t, "short")

	// The long call lasts until the test ends it, so the third model can only have had the short one's room.
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, endLongCall := context.WithCancel(t.Context())
	defer endLongCall()
	calls.Go(func() {
		if _, err := p.TryCall(ctx, "long?sleep=10m"); ctx.Err() == nil {
			t.Errorf("the long call ended with %v", err)
		}
	})
	calls.Go(func() {
		if _, err := p.TryCall(t.Context(), "short?sleep=3s"); err != nil {
			t.Error(err)
		}
	})
	p.AwaitSum(t, 2, "faas_slice_replica_inflight")
	p.Call(t, "caller")
	p.Call(t, "long")
	if status := statusOf(t, p, "short"); !strings.Contains(status, "parked") && !strings.Contains(status, "stopped") {
		t.Errorf("the status of short is %q", status)
	}
}
