package activity

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Heard is all that could be learnt just now.
type Heard struct {
	// Reports has this provider's first.
	Reports []Report
	Unheard []string
	Use     []overview.Use
}

// sum is one function over all providers.
type sum struct {
	waiting  int
	replicas map[string]Replica
	points   [steps + 1]Point
}

// AddTo gives a sorted fleet its live parts.
func (h Heard) AddTo(fleet *overview.Fleet) {
	fleet.Live = &overview.Live{Time: time.Now().UTC(), StepSeconds: int(step.Seconds()), AskEverySeconds: int(fleet.AskEvery().Seconds()), Unheard: h.Unheard}
	sums := make(map[function.Ref]*sum, len(fleet.Functions))
	for i := range fleet.Functions {
		sums[fleet.Functions[i].Ref()] = &sum{replicas: map[string]Replica{}}
	}
	for _, report := range h.Reports {
		for i := range report.Functions {
			if f := &report.Functions[i]; sums[f.Ref] != nil {
				sums[f.Ref].add(f, int(h.Reports[0].Step-report.Step))
			}
		}
		for _, decision := range report.Decisions {
			if sums[decision.Ref()] != nil {
				fleet.Live.Decisions = append(fleet.Live.Decisions, decision)
			}
		}
	}
	slices.SortStableFunc(fleet.Live.Decisions, func(a, b overview.Decision) int { return b.Time.Compare(a.Time) })
	fleet.Live.Decisions = fleet.Live.Decisions[:min(len(fleet.Live.Decisions), decisionsKept)]
	for i := range fleet.Functions {
		f := &fleet.Functions[i]
		f.Calls = sums[f.Ref()].calls()
		f.Trouble = trouble(f)
	}
	rank(fleet.Replicas, sums)
	h.addUse(fleet)
}

func trouble(f *overview.Function) string {
	switch {
	case f.State != function.Ready && f.State != function.ScaledToZero:
		return f.Message
	case f.Calls.Failed > 0:
		return fmt.Sprintf("%d of its calls failed in the last minute; faas-cli logs may say why", f.Calls.Failed)
	}
	return ""
}

// add takes a function of a provider whose clock is so many steps behind.
func (s *sum) add(f *Function, behind int) {
	s.waiting += f.Waiting
	for i, point := range f.Points {
		if at := min(steps+1-len(f.Points)+i-behind, steps); at >= 0 {
			ours := &s.points[at]
			ours.Failed += point.Failed
			ours.Calls, ours.FirstByte, ours.Ready = ours.Calls+point.Calls, ours.FirstByte.Plus(point.FirstByte), max(ours.Ready, point.Ready)
		}
	}
	for _, theirs := range f.Replicas {
		ours := s.replicas[theirs.Name]
		// The router that sends it the most calls knows its rate best.
		if ours.Rate == 0 || theirs.PerSecond > ours.PerSecond {
			ours.Rate, ours.Trend = theirs.Rate, theirs.Trend
		}
		ours.Flag, ours.PerSecond, ours.Inflight = max(ours.Flag, theirs.Flag), ours.PerSecond+theirs.PerSecond, ours.Inflight+theirs.Inflight
		s.replicas[theirs.Name] = ours
	}
}

func (s *sum) calls() *overview.Calls {
	c := &overview.Calls{Waiting: s.waiting, Past: overview.Past{Ready: make([]int, 0, steps)}}
	for _, r := range s.replicas {
		c.PerSecond, c.Inflight = c.PerSecond+r.PerSecond, c.Inflight+r.Inflight
	}
	var minute routing.Spread
	for _, point := range s.points[steps-time.Minute/step:] {
		minute, c.Failed = minute.Plus(point.FirstByte), c.Failed+point.Failed
	}
	c.PerSecond, c.P50Seconds, c.P99Seconds = rounded(c.PerSecond, 2), rounded(minute.Quantile(0.5), 4), rounded(minute.Quantile(0.99), 4)
	called := slices.ContainsFunc(s.points[:steps], func(p Point) bool { return p.Calls > 0 })
	for _, point := range s.points[:steps] {
		if c.Past.Ready = append(c.Past.Ready, point.Ready); called {
			c.Past.PerSecond = append(c.Past.PerSecond, float64(point.Calls)/step.Seconds())
			c.Past.P99Seconds = append(c.Past.P99Seconds, rounded(point.FirstByte.Quantile(0.99), 4))
		}
	}
	return c
}

// rounded keeps the reply short.
func rounded(value float64, places int) float64 {
	return math.Round(value*math.Pow10(places)) / math.Pow10(places)
}

func rank(replicas []overview.Replica, sums map[function.Ref]*sum) {
	ready := map[function.Ref][]*overview.Replica{}
	for i := range replicas {
		r := &replicas[i]
		if sums[r.Ref()] == nil {
			continue
		}
		if seen, known := sums[r.Ref()].replicas[r.Name]; known {
			r.Standing = &overview.Standing{
				Flag: seen.Flag.String(), Rate: rounded(seen.Rate, 2), Trend: seen.Trend.String(), PerSecond: rounded(seen.PerSecond, 2), Inflight: seen.Inflight,
			}
			if r.State == overview.Ready {
				ready[r.Ref()] = append(ready[r.Ref()], r)
			}
		}
	}
	for ref, ofFunction := range ready {
		seen := sums[ref].replicas
		slices.SortStableFunc(ofFunction, func(a, b *overview.Replica) int {
			return cmp.Or(cmp.Compare(seen[a.Name].Flag, seen[b.Name].Flag), cmp.Compare(b.Standing.Rate, a.Standing.Rate))
		})
		for i, r := range ofFunction {
			r.Standing.Rank = i + 1
		}
	}
}

func (h Heard) addUse(fleet *overview.Fleet) {
	memory := map[string]slice.Bytes{}
	fleet.Live.Used = map[string]slice.Size{}
	for _, use := range h.Use {
		maps.Copy(fleet.Live.Used, use.GPUs)
		maps.Copy(memory, use.Replicas)
	}
	for i := range fleet.Replicas {
		fleet.Replicas[i].UsedMemory = memory[overview.UseKey(fleet.Replicas[i].Namespace, fleet.Replicas[i].Name)]
	}
}
