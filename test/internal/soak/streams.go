package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// batcher is the model whose servers batch their calls. It is called through /v1, and streams for up to half a minute.
const batcher = "batcher"

// errCut is the error of a stream that began well, and did not bring all of its events in order.
var errCut = errors.New("the stream is not whole")

// stream sends Poisson arrivals, whose lengths differ a hundredfold.
func (r *run) stream(ctx context.Context, m model, random *rand.Rand) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for pause.For(ctx, time.Duration(random.ExpFloat64()*float64(m.between))) {
		tokens := []int{2, 10, 50, 200}[random.IntN(4)]
		calls.Go(func() {
			from := time.Now()
			err := r.readStream(m.name, tokens)
			r.ledger.record(call{function: m.name, streamed: true, from: from, to: time.Now(), err: err})
		})
	}
}

func (r *run) readStream(name string, tokens int) error {
	body := fmt.Sprintf(`{"model": %q, "stream": true, "max_tokens": %d}`, name, tokens)
	response, err := harness.Send(r.Request(r.t, http.MethodPost, "/v1/soak", body))
	switch {
	case err != nil && response.Status == 0:
		return err
	case response.Status != http.StatusOK:
		message := cmp.Or(gjson.Get(response.Body, "error.message").Str, response.Body)
		return fmt.Errorf("calling %s: %d %s", name, response.Status, message)
	}
	var want strings.Builder
	for i := range tokens {
		fmt.Fprintf(&want, "data: %d\n\n", i)
	}
	if err != nil || response.Body != want.String()+"data: [DONE]\n\n" {
		end := response.Body[max(len(response.Body)-200, 0):]
		return errors.Join(fmt.Errorf("%w: one of %d events ended with %q", errCut, tokens, end), err)
	}
	return nil
}
