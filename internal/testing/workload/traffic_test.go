package workload_test

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/workload"
)

var traffic = workload.Traffic{Models: 4, Rate: 5, Length: 2 * time.Hour, Shortest: time.Second, Longest: 3 * time.Second}

func near(got, want float64) bool { return math.Abs(got/want-1) < 0.1 }

func callsByModel(calls []workload.Call, models int) []float64 {
	counts := make([]float64, models)
	for _, call := range calls {
		counts[call.Model]++
	}
	return counts
}

func TestTrafficKeepsItsRateAndItsBoundsAndFollowsItsSeed(t *testing.T) {
	for name, draw := range map[string]func(uint64) []workload.Call{
		"steady": traffic.Steady, "sessions": traffic.Sessions, "drifting": traffic.Drifting,
	} {
		calls := draw(1)
		if !slices.Equal(calls, draw(1)) || slices.Equal(calls, draw(2)) {
			t.Errorf("%s: the seed does not decide the calls", name)
		}
		if !slices.IsSortedFunc(calls, func(a, b workload.Call) int { return cmp.Compare(a.At, b.At) }) {
			t.Errorf("%s: the calls are out of order", name)
		}
		if rate := float64(len(calls)) / traffic.Length.Seconds(); !near(rate, traffic.Rate) {
			t.Errorf("%s: %.2f calls a second", name, rate)
		}
		for _, call := range calls {
			if call.At >= traffic.Length || call.Lasts < traffic.Shortest || call.Lasts > traffic.Longest {
				t.Fatalf("%s: %+v", name, call)
			}
		}
	}
}

func TestSteadyTrafficFollowsZipfsLaw(t *testing.T) {
	counts := callsByModel(traffic.Steady(1), traffic.Models)
	for rank, count := range counts {
		if !near(count, counts[0]/float64(rank+1)) {
			t.Errorf("the models get %v calls", counts)
		}
	}
}

func TestCallsOfASessionGoToOneModel(t *testing.T) {
	// Sessions that begin hours apart seldom overlap, so seven of eight calls follow one to the same model.
	sparse := workload.Traffic{Models: 1000, Rate: 0.001, Length: 1000 * time.Hour}
	calls, repeats := sparse.Sessions(1), 0.0
	for i := range calls[1:] {
		if calls[i].Model == calls[i+1].Model {
			repeats++
		}
	}
	if share := repeats / float64(len(calls)); !near(share, 7.0/8) {
		t.Errorf("%.2f of the calls follow one to the same model", share)
	}
}

func TestDriftChangesTheFavourite(t *testing.T) {
	byPeriod := map[time.Duration][]workload.Call{}
	for _, call := range traffic.Drifting(1) {
		period := call.At.Truncate(15 * time.Minute)
		byPeriod[period] = append(byPeriod[period], call)
	}
	favourites := map[int]bool{}
	for period, calls := range byPeriod {
		counts := callsByModel(calls, traffic.Models)
		most := slices.Max(counts)
		favourites[slices.Index(counts, most)] = true
		if !near(most/float64(len(calls)), 12.0/25) {
			t.Errorf("from %s the models get %v calls", period, counts)
		}
	}
	if len(favourites) < 2 {
		t.Error("one model is the favourite throughout")
	}
}
