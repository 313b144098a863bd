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

// Collected is the live data that has just been collected from the providers and the GPUs.
type Collected struct {
	// Reports has one report for each provider that answered. The first is this provider's own.
	Reports []Report
	// Unreachable names the providers that did not answer.
	Unreachable []string
	// Use has each node's measurements of its GPUs and replicas.
	Use []overview.Use
}

// functionTotals is one function's activity, added up over all providers.
type functionTotals struct {
	waiting  int
	replicas map[string]Replica
	points   [pastIntervals + 1]Point
}

// AddTo fills in the live parts of a fleet overview: the calls, the replicas' ranks, the scaling decisions and the GPU
// use. The overview must be sorted already.
func (h Collected) AddTo(fleet *overview.Fleet) {
	fleet.Live = &overview.Live{
		Time: time.Now().UTC(), StepSeconds: int(interval.Seconds()),
		AskEverySeconds: int(fleet.PollInterval().Seconds()), UnreachableProviders: h.Unreachable,
	}
	totals := make(map[function.Ref]*functionTotals, len(fleet.Functions))
	for i := range fleet.Functions {
		totals[fleet.Functions[i].Ref()] = &functionTotals{replicas: map[string]Replica{}}
	}
	for _, report := range h.Reports {
		for i := range report.Functions {
			if f := &report.Functions[i]; totals[f.Ref] != nil {
				totals[f.Ref].add(f, int(h.Reports[0].Step-report.Step))
			}
		}
		for _, decision := range report.Decisions {
			if totals[decision.Ref()] != nil {
				fleet.Live.Decisions = append(fleet.Live.Decisions, decision)
			}
		}
	}
	slices.SortStableFunc(fleet.Live.Decisions, func(a, b overview.Decision) int { return b.Time.Compare(a.Time) })
	fleet.Live.Decisions = fleet.Live.Decisions[:min(len(fleet.Live.Decisions), decisionsKept)]
	for i := range fleet.Functions {
		f := &fleet.Functions[i]
		f.Calls = totals[f.Ref()].calls()
		f.Trouble = describeTrouble(f)
	}
	rankReplicas(fleet.Replicas, totals)
	h.addUse(fleet)
	h.addTokens(fleet.Live, totals)
}

// describeTrouble returns a sentence on what is wrong with a function, or "" if nothing is.
func describeTrouble(f *overview.Function) string {
	healthy := f.State == function.Ready || f.State == function.ScaledToZero || f.State == function.Stopped || f.TakingItsTurn
	switch {
	case !healthy:
		return f.Message
	case f.Calls.Failed > 0:
		return fmt.Sprintf("%d of its calls failed in the last minute; faas-cli logs may say why", f.Calls.Failed)
	}
	return ""
}

// add merges in one provider's record of the function. That provider's clock is intervalsBehind intervals behind this
// provider's clock, so its points are shifted to match.
func (s *functionTotals) add(f *Function, intervalsBehind int) {
	s.waiting += f.Waiting
	for i, point := range f.Points {
		if at := min(pastIntervals+1-len(f.Points)+i-intervalsBehind, pastIntervals); at >= 0 {
			merged := &s.points[at]
			merged.Calls += point.Calls
			merged.Failed += point.Failed
			merged.FirstByte = merged.FirstByte.Plus(point.FirstByte)
			merged.Ready = max(merged.Ready, point.Ready)
		}
	}
	for _, reported := range f.Replicas {
		merged := s.replicas[reported.Name]
		// The router that sends a replica the most calls knows the replica's rate best.
		if merged.Rate == 0 || reported.PerSecond > merged.PerSecond {
			merged.Rate, merged.Trend = reported.Rate, reported.Trend
		}
		merged.Flag = max(merged.Flag, reported.Flag)
		merged.PerSecond += reported.PerSecond
		merged.Inflight += reported.Inflight
		s.replicas[reported.Name] = merged
	}
}

// calls summarizes the function's calls: the current rate, the last minute's latency and failures, and the history.
func (s *functionTotals) calls() *overview.Calls {
	c := &overview.Calls{Waiting: s.waiting, History: overview.History{Ready: make([]int, 0, pastIntervals)}}
	for _, r := range s.replicas {
		c.PerSecond += r.PerSecond
		c.Inflight += r.Inflight
	}
	var lastMinute routing.BucketCounts
	for _, point := range s.points[pastIntervals-time.Minute/interval:] {
		lastMinute = lastMinute.Plus(point.FirstByte)
		c.Failed += point.Failed
	}
	c.PerSecond = rounded(c.PerSecond, 2)
	c.P50Seconds = rounded(lastMinute.Quantile(0.5), 4)
	c.P99Seconds = rounded(lastMinute.Quantile(0.99), 4)
	called := slices.ContainsFunc(s.points[:pastIntervals], func(p Point) bool { return p.Calls > 0 })
	for _, point := range s.points[:pastIntervals] {
		c.History.Ready = append(c.History.Ready, point.Ready)
		if called {
			c.History.PerSecond = append(c.History.PerSecond, float64(point.Calls)/interval.Seconds())
			c.History.P99Seconds = append(c.History.P99Seconds, rounded(point.FirstByte.Quantile(0.99), 4))
		}
	}
	return c
}

// rounded rounds to a number of decimal places, which keeps the JSON reply short.
func rounded(value float64, places int) float64 {
	return math.Round(value*math.Pow10(places)) / math.Pow10(places)
}

// rankReplicas adds the routers' measurements to each replica, and ranks each function's ready replicas by flag and
// then by rate.
func rankReplicas(replicas []overview.Replica, totals map[function.Ref]*functionTotals) {
	ready := map[function.Ref][]*overview.Replica{}
	for i := range replicas {
		r := &replicas[i]
		if totals[r.Ref()] == nil {
			continue
		}
		if seen, known := totals[r.Ref()].replicas[r.Name]; known {
			r.RoutingStats = &overview.RoutingStats{
				Flag: seen.Flag.String(), Rate: rounded(seen.Rate, 2), Trend: seen.Trend.String(),
				PerSecond: rounded(seen.PerSecond, 2), Inflight: seen.Inflight,
			}
			if r.State == overview.Ready {
				ready[r.Ref()] = append(ready[r.Ref()], r)
			}
		}
	}
	for ref, ofFunction := range ready {
		seen := totals[ref].replicas
		slices.SortStableFunc(ofFunction, func(a, b *overview.Replica) int {
			return cmp.Or(cmp.Compare(seen[a.Name].Flag, seen[b.Name].Flag),
				cmp.Compare(b.RoutingStats.Rate, a.RoutingStats.Rate))
		})
		for i, r := range ofFunction {
			r.RoutingStats.Rank = i + 1
		}
	}
}

// addUse fills in the measured use of each GPU, and the GPU memory that each replica uses.
func (h Collected) addUse(fleet *overview.Fleet) {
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
