package routing_test

import (
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func TestWaitsCountEachCallOnceFromItsArrival(t *testing.T) {
	inRig(t, 0, "", func(r *rig) {
		r.set(function.Starting, "")
		time.AfterFunc(4*time.Minute, func() { r.set(function.Ready, "a b") })
		stream, err := r.lease().Retry(r.Context(), routing.Unreachable)
		if err != nil {
			r.Fatal(err)
		}
		for range 3 {
			time.Sleep(2 * time.Minute)
			stream.ChunkReceived()
			stream.AwaitNextChunk()
		}
		stream.End(routing.Answered)

		whole := r.lease()
		time.Sleep(time.Second)
		whole.End(routing.Answered)
		r.lease().End(routing.Failed)

		waits := r.Stats()[0].Waits
		if q := waits.Queue; q.Count != 3 || q.Seconds != 240 || q.Buckets()[0.001] != 2 || q.Buckets()[120] != 2 || q.Buckets()[300] != 3 {
			r.Errorf("the waits in the queue are %+v", q)
		}
		if f := waits.FirstByte; f.Count != 2 || f.Seconds != 361 || f.Buckets()[0.5] != 0 || f.Buckets()[1] != 1 || f.Buckets()[600] != 2 {
			r.Errorf("the waits for the first byte are %+v", f)
		}
	})
}
