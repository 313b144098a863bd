package demo

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// traffic generates the demo's calls, and counts how many were answered and how many failed.
type traffic struct {
	client           *http.Client
	answered, failed atomic.Int64
	// calls tracks the goroutines of the senders and of the calls in flight.
	calls sync.WaitGroup

	mu sync.Mutex // guards times
	// times has how long each of the last answered calls took.
	times []time.Duration
}

// timesKept is how many of the last calls' times are kept.
const timesKept = 200

// start calls url at that mean rate in the background, until ctx ends.
func (t *traffic) start(ctx context.Context, url string, perSecond float64) {
	t.calls.Go(func() { t.send(ctx, url, perSecond) })
}

func (t *traffic) recordAnswer(took time.Duration) {
	t.answered.Add(1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.times = append(t.times[max(len(t.times)+1-timesKept, 0):], took)
}

// recentTimes returns how long each of the last answered calls took.
func (t *traffic) recentTimes() []time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.times)
}

// send calls url at random moments (a Poisson process) until ctx ends. It does not wait for earlier calls to be
// answered.
func (t *traffic) send(ctx context.Context, url string, perSecond float64) {
	for due := time.Now(); ; {
		due = due.Add(time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)))
		if !pause.For(ctx, time.Until(due)) {
			return
		}
		t.calls.Go(func() {
			began := time.Now()
			if t.post(ctx, url) {
				t.recordAnswer(time.Since(began))
			} else if ctx.Err() == nil {
				t.failed.Add(1)
			}
		})
	}
}

// post makes one call, and reports whether a complete reply with status 200 came back.
func (t *traffic) post(ctx context.Context, url string) (ok bool) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return false
	}
	response, err := t.client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}
