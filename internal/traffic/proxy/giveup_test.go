package proxy_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func TestGivingUpCountsAgainstAReplicaOnlyIfItHadTheWholeBody(t *testing.T) {
	for wholeBody, want := range map[bool]routing.Flag{true: routing.Suspect, false: routing.Healthy} {
		r := newRig(t, patient, hang)
		// A lease that ends at once makes any real call overdue, however slow this machine is.
		lease, err := r.table.Lease(t.Context(), ref)
		if err != nil {
			t.Fatal(err)
		}
		lease.End(routing.Answered)

		ctx, giveUp := context.WithCancel(t.Context())
		body := io.Reader(strings.NewReader("start"))
		if !wholeBody {
			rest, writer := io.Pipe()
			context.AfterFunc(ctx, func() { _ = writer.CloseWithError(context.Canceled) })
			body = io.MultiReader(body, rest)
		}
		go func() {
			defer giveUp()
			for r.table.Load(ref).Inflight == 0 {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(500 * time.Millisecond)
		}()
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, r.url, body)
		if response, err := client.Do(request); err == nil {
			_ = response.Body.Close()
			t.Fatal("the call was answered")
		}
		r.requireOutcomes("r0:answered*1 r0:cancelled*1")
		if got := r.table.Stats()[0].Replicas[0].Flag; got != want {
			t.Errorf("with the whole body: %t, the replica is %s", wholeBody, got)
		}
	}
}
