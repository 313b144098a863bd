package demo

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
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
			if t.post(ctx, url) {
				t.answered.Add(1)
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
