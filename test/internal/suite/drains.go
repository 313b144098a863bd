package suite

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// drainLimit is the exec_timeout of the functions in this file.
const drainLimit = 3 * time.Second

// streamOnBothReplicas keeps one endless stream open on each of a function's two replicas. The channel gets the time at
// which each stream ends.
func streamOnBothReplicas(t *testing.T, p *harness.Provider, name string) <-chan time.Time {
	ended, streaming := make(chan time.Time, 2), map[string]bool{}
	// The streams that land on a replica which has one stay open meanwhile, so that each router turns to the other replica.
	var spare []context.CancelFunc
	harness.Eventually(t, func() error {
		ctx, cancel := context.WithCancel(t.Context())
		t.Cleanup(cancel)
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL+"/function/"+name+"/stream?seconds=3600", nil)
		harness.Must(t, err)
		response, err := http.DefaultClient.Do(request) //nolint:bodyclose // The context closes it.
		harness.Must(t, err)
		if response.StatusCode != http.StatusOK {
			t.Fatalf("a stream got %s", response.Status)
		}
		if instance := response.Header.Get("X-Instance"); streaming[instance] {
			spare = append(spare, cancel)
		} else {
			streaming[instance] = true
			go func() {
				_, _ = io.Copy(io.Discard, response.Body) // The stream is endless, so any end is a cut.
				ended <- time.Now()
			}()
		}
		if len(streaming) < 2 {
			return fmt.Errorf("only %v has a stream", streaming)
		}
		return nil
	})
	for _, cancel := range spare {
		cancel()
	}
	return ended
}

// requireOneCut waits for a stream to end, which must not be before the drain's limit has passed since a given time.
func requireOneCut(t *testing.T, ended <-chan time.Time, since time.Time) {
	t.Helper()
	select {
	case at := <-ended:
		if lasted := at.Sub(since); lasted < drainLimit {
			t.Errorf("the stream was cut after %s", lasted)
		}
	case <-time.After(harness.Patience):
		t.Fatal("no stream was cut")
	}
	if len(ended) > 0 {
		t.Error("the stream on the replica that stays was cut too")
	}
}

func scaleDownCutsAStreamOnlyOnceItsRoomIsNeeded(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("ebbing", whole, "exec_timeout="+drainLimit.String(), "faas-slice/routing=least-inflight",
		scale+"max=2", scale+"type=rps", scale+"target=5", scale+"down.window=2s"))
	p.AwaitReady(t, "ebbing", 1)
	stop := p.Load(t, "ebbing?sleep=50ms", 2)
	p.AwaitReady(t, "ebbing", 2)
	ended := streamOnBothReplicas(t, p, "ebbing")
	stop()

	p.AwaitStatus(t, "ebbing", "1 of 1 replicas ready", "scaled to 1: it has needed no more")
	select {
	case <-ended:
		t.Fatal("a stream was cut although nothing waits for its room")
	case <-time.After(4 * drainLimit):
	}
	p.AwaitSum(t, 2, "faas_slice_gpu_replicas")

	needed := time.Now()
	p.MustDeploy(t, p.Function("newcomer", whole))
	requireOneCut(t, ended, needed)
	p.AwaitReady(t, "newcomer", 1)
}

func countLoweredByHandCutsAStreamAtTheLimit(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("curtailed", "exec_timeout="+drainLimit.String(), "faas-slice/routing=least-inflight"))
	harness.Must(t, p.ScaleFunction(t.Context(), "curtailed", "", 2))
	p.AwaitReady(t, "curtailed", 2)
	ended := streamOnBothReplicas(t, p, "curtailed")
	lowered := time.Now()
	harness.Must(t, p.ScaleFunction(t.Context(), "curtailed", "", 1))
	requireOneCut(t, ended, lowered)
}
