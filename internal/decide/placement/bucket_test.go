package placement

import (
	"flag"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestBucketsFindWhatALookAtEveryGPUWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			gpus   []model.GPU
			booked []model.Booking
			node   = rapid.SampledFrom([]string{"a", "b", "c"})
		)
		for range rapid.IntRange(1, 4).Draw(t, "runs") {
			gpu := model.GPU{Node: node.Draw(t, "node"), Memory: rapid.SampledFrom([]slice.Bytes{8, 16}).Draw(t, "size") * slice.GiB}
			for range rapid.SampledFrom([]int{1, 2, maxGPUsPerBucket + 1}).Draw(t, "count") {
				gpu.UUID = fmt.Sprint(len(gpus))
				gpus = append(gpus, gpu)
			}
		}
		l := NewLedger(gpus)
		for range 80 {
			share := rapid.SampledFrom([]slice.Share{100, 300, 600}).Draw(t, "share")
			want := Want{Neighbours: map[string]int{node.Draw(t, "near"): rapid.IntRange(0, 1).Draw(t, "neighbours")}, Ask: slice.Ask{
				Request: share, Limit: share, Partition: slice.Whole, Memory: rapid.SampledFrom([]slice.Bytes{0, 1, 7}).Draw(t, "memory") * slice.GiB,
				Mode: rapid.SampledFrom([]slice.Mode{slice.Spatial, slice.Temporal}).Draw(t, "mode"),
			}}
			var (
				best      string
				bestScore score
			)
			for _, a := range l.gpus {
				if f := a.score(want.On(a.Memory), score{neighbours: want.Neighbours[a.Node]}); a.check(&want, false) == accepted && (best == "" || f.betterThan(bestScore)) {
					best, bestScore = a.UUID, f
				}
			}
			booking, found := l.Find(want)
			if booking.GPUs.First() != best {
				t.Fatalf("it found %q, and not %q", booking.GPUs.First(), best)
			}
			if found {
				l.Book(booking)
				booked = append(booked, booking)
			}
			if i := rapid.IntRange(0, 4*len(booked)).Draw(t, "release"); i < len(booked) {
				l.Release(booked[i])
			}
		}
	})
}
