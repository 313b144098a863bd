package autoscale_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/testing/llm"
)

var seeds = flag.Uint64("seeds", 1, "how many times each case of a server that batches is run")

// lastStretch is the end of a run, in which a fixed set of callers makes no new call and the count is not judged.
const lastStretch = 60 * sec

// server returns a model server whose first token takes 20 ms plus 2 ms for each open call, and each later token 20 ms.
func server(slots int, crowding float64) *llm.Config {
	return &llm.Config{
		Slots: slots, FirstToken: 20 * ms, FirstTokenPerCall: 2 * ms, Token: 20 * ms, Crowding: crowding, TokensPerStep: 100,
	}
}

// reply returns a call that takes 1 to 20 s when it runs alone.
func reply(random *rand.Rand) llm.Call { return llm.Call{OutputTokens: 50 + random.IntN(951)} }

// traffic gives a case its calls for one seed.
type traffic func(s *setup)

// poisson sends calls at a rate that may change over time, and is at most 40 a second.
func poisson(rate func(float64) float64) traffic {
	const highest = 40
	return func(s *setup) {
		random := rand.New(rand.NewPCG(s.seed, 7))
		s.trace = slices.DeleteFunc(llm.Poisson(s.seed, highest, s.length, reply), func(call llm.Call) bool {
			return random.Float64()*highest >= rate(call.At.Seconds())
		})
	}
}

func conversations(s *setup) { s.trace = llm.Conversations(s.seed, s.length) }

// callers is a fixed set of callers, each of which calls again as soon as it has its reply.
func callers(count int) traffic {
	return func(s *setup) {
		s.each = once(func(w *world) {
			for i := range count {
				go func() {
					random := rand.New(rand.NewPCG(w.seed, uint64(i)))
					for w.elapsed() < w.length-lastStretch {
						w.generate(context.Background(), w.tables[i%len(w.tables)], reply(random))
					}
				}()
			}
		})
	}
}

// batchCase is a server with its traffic, and what the scaler must make of them.
type batchCase struct {
	server  *llm.Config
	traffic traffic
	// whole, labels, maxInflight, start and length are as in setup. A start takes 5 s and a run 6 minutes by default.
	whole         bool
	labels        string
	maxInflight   int
	start, length time.Duration

	// From the time by on, the count is at least least. It ends at most or below, and never exceeds both most and peak.
	least, most, peak int
	by                time.Duration
	// reason is a part of the reason of some change.
	reason string
	// p95, where set, bounds the time until a reply begins in the last third of the run.
	p95 time.Duration
	// unreachable says that the status must tell of a target that no count can reach.
	unreachable bool
}

// check runs the cases. Runs take turns at having one router, and two routers that share their calls.
func check(t *testing.T, cases map[string]batchCase) {
	for i, name := range slices.Sorted(maps.Keys(cases)) {
		for seed := range *seeds {
			t.Run(fmt.Sprintf("%s/seed %d", name, seed), func(t *testing.T) { cases[name].check(t, seed, 1+(i+int(seed))%2) })
		}
	}
}

func (c batchCase) check(t *testing.T, seed uint64, routers int) {
	s := setup{
		server: c.server, whole: c.whole, labels: c.labels, maxInflight: c.maxInflight,
		start: cmp.Or(c.start, 5*sec), length: cmp.Or(c.length, 360*sec), seed: seed, routers: routers, linked: true,
	}
	c.traffic(&s)
	w := run(t, s)
	p95 := w.quantile(0.95, s.length*2/3)
	t.Logf("p95 is %s, and the note %q, after %v", p95.Round(ms), w.last.Note, w.changes)

	counts := w.counts[:(s.length-lastStretch)/autoscale.Tick]
	if slices.Min(counts[c.by/autoscale.Tick:]) < c.least {
		t.Errorf("it has fewer than %d replicas after %s", c.least, c.by)
	}
	if peak := max(c.peak, c.most); slices.Max(counts) > peak || counts[len(counts)-1] > c.most {
		t.Errorf("it should have %d replicas at most, and end with %d at most", peak, c.most)
	}
	if dips(counts) > 1 {
		t.Error("it flaps")
	}
	hasReason := func(change change) bool { return strings.Contains(change.reason, c.reason) }
	if c.reason != "" && !slices.ContainsFunc(w.changes, hasReason) {
		t.Errorf("no reason has %q: the last is %q", c.reason, w.count.Reason)
	}
	if c.p95 > 0 && p95 > c.p95 {
		t.Errorf("p95 should be %s at most", c.p95)
	}
	if unreachable := strings.Contains(w.last.Note, "no count can keep p95 under"); unreachable != c.unreachable {
		t.Error("the note is wrong")
	}
}

// dips counts how often the count grows again after it has shrunk.
func dips(counts []int) (dips int) {
	counts = slices.Compact(slices.Clone(counts))
	for i := 2; i < len(counts); i++ {
		if counts[i-1] < min(counts[i-2], counts[i]) {
			dips++
		}
	}
	return dips
}

// prefilling returns a server with no limit that takes this long for each token of a prompt, one prompt at a time.
func prefilling(perToken time.Duration) *llm.Config {
	config := server(0, 0)
	config.Prefill = perToken
	return config
}

// changed is some traffic with each call changed.
func changed(base traffic, change func(*llm.Call, *rand.Rand)) traffic {
	return func(s *setup) {
		base(s)
		random := rand.New(rand.NewPCG(s.seed, 9))
		for i := range s.trace {
			change(&s.trace[i], random)
		}
	}
}

// Three calls a second fill 32 slots, and ten fill 105.
var three, ten = poisson(steady(3)), poisson(steady(10))

func TestBatchingServerThatKeepsUpStaysAtOneReplica(t *testing.T) {
	unlimited, slowFirstToken := server(0, 0), server(0, 0)
	slowFirstToken.FirstToken = 2 * sec
	longPrompts := changed(poisson(steady(0.15)), func(call *llm.Call, random *rand.Rand) {
		call.InputTokens, call.OutputTokens = 2000+random.IntN(20_000), 2*call.OutputTokens
	})
	check(t, map[string]batchCase{
		"streams":              {server: unlimited, traffic: ten, most: 1, p95: 300 * ms},
		"streams, again":       {server: unlimited, traffic: ten, most: 1, p95: 300 * ms},
		"whole":                {server: unlimited, whole: true, traffic: ten, most: 1},
		"whole, after a jump":  {server: unlimited, whole: true, traffic: poisson(between(1, 20, 150, 210)), most: 1},
		"mildly slower tokens": {server: server(0, 0.003), traffic: ten, most: 1},
		"mildly slower, whole": {server: server(0, 0.002), whole: true, traffic: ten, most: 1},
		"a high max_inflight":  {server: unlimited, maxInflight: 60, traffic: three, most: 1},
		"slow first tokens":    {server: slowFirstToken, traffic: three, most: 1},
		"a fixed set":          {server: unlimited, traffic: callers(30), most: 1},
		"a fixed set, whole":   {server: unlimited, whole: true, traffic: callers(30), most: 1},
		"conversations":        {server: prefilling(10 * time.Microsecond), traffic: conversations, most: 1},
		"long prompts":         {server: prefilling(100 * time.Microsecond), traffic: longPrompts, most: 1},
	})
}

func TestBatchingServerGrowsWhereCallsQueue(t *testing.T) {
	cases := map[string]batchCase{}
	for name, c := range map[string]batchCase{
		"8 slots":  {server: server(8, 0), traffic: three, least: 5, by: 60 * sec, most: 8, peak: 10, reason: "makes calls wait"},
		"64 slots": {server: server(64, 0), traffic: ten, least: 2, by: 20 * sec, most: 4, peak: 5, reason: "makes calls wait"},
		"max_inflight": {
			server: server(8, 0), maxInflight: 8, traffic: three, least: 5, by: 60 * sec, most: 10, peak: 12, reason: "takes 8 at once",
		},
	} {
		cases[name+", slow start"] = c.with(func(c *batchCase) { c.start = 60 * sec })
		cases[name] = c.with(func(c *batchCase) { c.p95 = 2 * sec })
		// A whole reply shows its wait only when it ends.
		c.whole, c.by, c.reason = true, c.by+120*sec, ""
		cases[name+", whole"] = c
		cases[name+", whole, slow start"] = c.with(func(c *batchCase) { c.start, c.p95 = 60*sec, 40*sec })
	}
	check(t, cases)

	minutes := changed(poisson(steady(1)), func(call *llm.Call, _ *rand.Rand) { call.OutputTokens += 3000 })
	check(t, map[string]batchCase{
		"a later jump":                   {server: server(8, 0), traffic: poisson(between(0.3, 3, 60, 360)), least: 5, by: 160 * sec, most: 8, peak: 10},
		"a max_inflight above the slots": {server: server(8, 0), maxInflight: 100, traffic: three, least: 5, by: 60 * sec, most: 8, peak: 10},
		"before any stream has ended":    {server: server(8, 0), traffic: minutes, least: 4, by: 60 * sec, most: 15},
		"a fixed set":                    {server: server(8, 0), traffic: callers(40), least: 5, by: 150 * sec, most: 8, p95: sec},
		"a fixed set, whole":             {server: server(8, 0), whole: true, traffic: callers(40), least: 3, by: 200 * sec, most: 8},
		"prefill":                        {server: prefilling(80 * time.Microsecond), traffic: conversations, least: 3, by: 240 * sec, most: 8, p95: 10 * sec},
	})
}

func TestBatchingServerGrowsWhereItRefusesCallsForBeingFull(t *testing.T) {
	refusing := func(rule func(calls int) bool) traffic {
		return func(s *setup) {
			three(s)
			s.refuses = rule
		}
	}
	full := refusing(func(calls int) bool { return calls >= 8 })
	count := 0
	everyFifth := refusing(func(int) bool { count++; return count%5 == 0 })
	check(t, map[string]batchCase{
		"refusing":        {server: server(8, 0), traffic: full, least: 4, by: 90 * sec, most: 9, peak: 10, reason: "refuses calls"},
		"refusing, whole": {server: server(8, 0), whole: true, traffic: full, least: 4, by: 120 * sec, most: 8, peak: 10},
		"a rate limit":    {server: server(0, 0), traffic: everyFifth, most: 2},
	})
}

// with returns a changed copy of a case.
func (c batchCase) with(change func(*batchCase)) batchCase {
	change(&c)
	return c
}

// Tokens take twice as long in a batch of 21, with which a replica finishes one call a second.
func TestBatchingServerGrowsWhereTokensSlowDown(t *testing.T) {
	crowding, four := server(0, 0.05), poisson(steady(4))
	check(t, map[string]batchCase{
		"streams":      {server: crowding, traffic: four, least: 4, by: 150 * sec, most: 7, reason: "tokens slow down"},
		"a slow start": {server: crowding, start: 60 * sec, traffic: four, least: 4, by: 200 * sec, most: 7, peak: 8},
		"whole":        {server: crowding, whole: true, length: 600 * sec, traffic: four, least: 2, by: 400 * sec, most: 10},
		"a fixed set":  {server: crowding, traffic: callers(80), least: 3, by: 150 * sec, most: 7},
	})
}

func TestBatchingServerShrinksAgain(t *testing.T) {
	falls := poisson(between(0.1, 3, 0, 150))
	tooMany := func(s *setup) {
		three(s)
		s.each = once(func(w *world) { w.count.Replicas = 8 })
	}
	cases := map[string]batchCase{
		"slots":           {server: server(8, 0), traffic: falls, reason: "makes calls wait"},
		"slots, whole":    {server: server(8, 0), whole: true, traffic: falls, reason: "makes calls wait"},
		"max_inflight":    {server: server(8, 0), maxInflight: 8, traffic: falls, reason: "takes 8 at once"},
		"slow tokens":     {server: server(0, 0.05), traffic: falls, reason: "tokens slow down"},
		"too many":        {server: server(0, 0), traffic: tooMany, reason: "keep up with"},
		"too many, whole": {server: server(0, 0), whole: true, traffic: tooMany, reason: "keep up with"},
	}
	for name, c := range cases {
		c.length, c.most, c.peak = 660*sec, 1, 10
		cases[name] = c
	}
	check(t, cases)
}

func TestBatchingServerKeepsItsCountUnderANewLeader(t *testing.T) {
	newLeader := func(s *setup) {
		three(s)
		s.each = func(w *world) {
			if w.elapsed() == 120*sec {
				w.scalers = &autoscale.Scalers{}
			}
		}
	}
	check(t, map[string]batchCase{"slots": {server: server(8, 0), traffic: newLeader, least: 5, by: 90 * sec, most: 8, peak: 10}})
}

// Whole replies that become longer fill the batch and take longer, just as queueing does.
func TestBatchingServerDoesNotRunAwayWhenRepliesGetLonger(t *testing.T) {
	longer := changed(three, func(call *llm.Call, _ *rand.Rand) {
		if call.At > 120*sec {
			call.OutputTokens *= 3
		}
	})
	check(t, map[string]batchCase{
		"streams": {server: server(0, 0), traffic: longer, most: 1},
		"whole":   {server: server(0, 0), whole: true, length: 600 * sec, traffic: longer, most: 4},
	})
}

func TestBatchingServerDoesNotRunAwayWhenFirstTokensGetSlowerAtAnyLoad(t *testing.T) {
	slowerFrom := func(rate func(float64) float64) traffic {
		return func(s *setup) {
			poisson(rate)(s)
			s.each = func(w *world) {
				if w.elapsed() == 50*sec {
					slower := *s.server
					slower.FirstToken = 3 * sec
					w.mu.Lock()
					defer w.mu.Unlock()
					w.server = &slower
					w.replicas[0].engine = llm.NewEngine(slower)
				}
			}
		}
	}
	check(t, map[string]batchCase{
		"a steady rate": {server: server(0, 0), length: 480 * sec, traffic: slowerFrom(steady(3)), most: 1, peak: 2},
		"a higher rate": {server: server(0, 0), length: 480 * sec, traffic: slowerFrom(between(1, 2, 50, 480)), most: 1, peak: 3},
	})
}

// A first token takes 100 ms in a batch of 40. Three replicas miss that target by so little that a fourth can take minutes.
func TestBatchingServerMeetsALatencyTargetForItsFirstTokens(t *testing.T) {
	const target = "type=latency target="
	check(t, map[string]batchCase{
		"met": {server: server(0, 0), labels: target + "200ms", traffic: three, most: 1},
		"missed": {
			server: server(0, 0), labels: target + "100ms", traffic: ten,
			least: 3, by: 60 * sec, most: 5, p95: 105 * ms, reason: "take over 100ms to begin",
		},
		"slots": {server: server(8, 0), labels: target + "200ms", traffic: three, least: 5, by: 60 * sec, most: 9, p95: 200 * ms},
		"max_inflight": {
			server: server(8, 0), maxInflight: 8, labels: target + "200ms", traffic: three, least: 5, by: 60 * sec, most: 9, p95: 200 * ms,
		},
		"unreachable": {server: server(0, 0), labels: target + "10ms", traffic: three, most: 1, unreachable: true},
		"long prompts": {
			server: prefilling(10 * time.Microsecond), labels: target + "200ms", traffic: conversations, most: 2, unreachable: true,
		},
	})
}
