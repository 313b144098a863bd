package autoscale_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

var ref = function.Ref{Name: "f", Namespace: "ns"}

// setup is a function, its replicas' behaviour and its traffic.
type setup struct {
	// labels are the scaling labels without their prefix, as in "max=40 type=rps".
	labels      string
	maxInflight int
	// A replica takes start to be ready, and then serves that many calls at once, each for about callTime. 0 is one.
	start, callTime time.Duration
	atOnce          int
	// sigma spreads the calls' times, and firstCall is added to each replica's first.
	sigma     float64
	firstCall time.Duration
	// patience, where set, is when a caller gives up. The replica does the work all the same.
	patience time.Duration
	routers  int
	// linked makes the routers tell each other of their calls.
	linked bool
	// refuses, where set, says whether a server that has so many calls turns the next one away.
	refuses func(calls int) bool
	seed    uint64
	// server, where set, is the model of each replica in place of the fields above. The calls then come from trace, and
	// their replies are streamed unless whole is set.
	server *llm.Config
	trace  []llm.Call
	whole  bool
	// rate gives the calls per second at a time.
	rate   func(seconds float64) float64
	length time.Duration
	// profile is what the scaler is told of a replica beforehand.
	profile function.Speed
	// rule, where set, decides in place of the shipped scaler.
	rule func(w *world) int
	// each, where set, runs before every decision.
	each func(w *world)
}

type replica struct {
	name    string
	readyAt time.Time
	// free is when each of its slots is.
	free []time.Time
	warm bool
	// engine is nil unless the setup has a server.
	engine *llm.Engine
	// open counts the calls on the engine.
	open int
}

// world runs the shipped routers and scaler over made-up replicas, in simulated time.
type world struct {
	setup
	tables  []*routing.Table
	calls   function.CallSettings
	scaling function.Scaling
	scalers *autoscale.Scalers
	count   function.Count
	last    autoscale.Decision
	began   time.Time

	mu       sync.Mutex
	replicas []*replica
	all      map[string]*replica
	result
}

type result struct {
	// counts has the count after each tick, and changes each change with its reason.
	counts         []int
	changes        []change
	answers        []answer
	replicaSeconds float64
}

type change struct {
	at     time.Duration
	to     int
	reason string
}

type answer struct{ arrived, waited, took time.Duration }

func (c change) String() string { return fmt.Sprintf("%d at %s", c.to, c.at) }

func (r result) countAt(at time.Duration) int {
	return r.counts[min(int(at/autoscale.Tick), len(r.counts)-1)]
}
func (r result) most() int { return slices.Max(r.counts) }

func (r result) changesAfter(at time.Duration) []change {
	return slices.DeleteFunc(slices.Clone(r.changes), func(c change) bool { return c.at < at })
}

// quantile is of the whole times of the calls that arrived from that time on.
func (r result) quantile(q float64, from time.Duration) time.Duration {
	var times []time.Duration
	for _, a := range r.answers {
		if a.arrived >= from {
			times = append(times, a.took)
		}
	}
	slices.Sort(times)
	return times[int(q*float64(len(times)-1))]
}

func (r result) waitedOver(limit time.Duration) (count int) {
	for _, a := range r.answers {
		if a.waited > limit {
			count++
		}
	}
	return count
}

func steady(rate float64) func(float64) float64 { return func(float64) float64 { return rate } }

// between is high from one time until another, and low outside.
func between(low, high, from, until float64) func(float64) float64 {
	return func(t float64) float64 {
		if t >= from && t < until {
			return high
		}
		return low
	}
}

func run(t *testing.T, s setup) (out *world) {
	t.Helper()
	labels := map[string]string{}
	for label := range strings.FieldsSeq(s.labels) {
		key, value, _ := strings.Cut(label, "=")
		labels["com.openfaas.scale."+key] = value
	}
	f, err := function.Parse(deployment(labels, s.maxInflight), function.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		w := &world{setup: s, calls: f.CallSettings, scaling: f.Scaling, scalers: &autoscale.Scalers{}, count: f.InitialDesired().Count, began: time.Now(), all: map[string]*replica{}}
		for range max(s.routers, 1) {
			w.tables = append(w.tables, routing.NewTable(routing.Limits{MaxWaiting: math.MaxInt, NoReplicaTimeout: time.Hour}))
		}
		if s.linked {
			w.link(t.Context())
		}
		w.resize(0)
		var callers sync.WaitGroup
		if s.server != nil {
			callers.Go(func() { w.replay(t.Context(), &callers) })
		} else {
			callers.Go(func() { w.send(t.Context(), &callers) })
		}
		for time.Since(w.began) < s.length {
			w.tick()
		}
		callers.Wait()
		out = w
	})
	return out
}

// link makes each router share its calls with every other.
func (w *world) link(ctx context.Context) {
	for i, from := range w.tables {
		for j, to := range w.tables {
			if i == j {
				continue
			}
			go from.Share(ctx, fmt.Sprint(i), fmt.Sprint(j), func(_ context.Context, report routing.Report) (routing.Report, error) {
				return to.Receive(report), nil
			})
		}
	}
}

func (w *world) elapsed() time.Duration { return time.Since(w.began) }

func (w *world) ready() (ready []model.Endpoint) {
	for _, r := range w.replicas {
		if !time.Now().Before(r.readyAt) {
			ready = append(ready, model.Endpoint{ID: r.name, Name: r.name})
		}
	}
	return ready
}

func (w *world) loads() (loads []model.Load) {
	for _, table := range w.tables {
		loads = append(loads, table.Load(ref))
	}
	return loads
}

func (w *world) tick() {
	if w.each != nil {
		w.each(w)
	}
	before, ready := w.count.Replicas, len(w.ready())
	if w.rule != nil {
		w.count.Replicas = w.rule(w)
	} else {
		f := autoscale.Function{
			Ref: ref, Scaling: w.scaling, Count: w.count, LateAfter: w.calls.LateAfter, Loads: w.loads(),
			Ready: ready, Starting: len(w.replicas) - ready, StartTook: w.start, Speed: w.profile,
		}
		decisions, _ := w.scalers.Decide(time.Now(), []autoscale.Function{f})
		w.last, w.count = decisions[0], decisions[0].Count
	}
	if w.count.Replicas != before {
		w.changes = append(w.changes, change{at: w.elapsed(), to: w.count.Replicas, reason: w.count.Reason})
	}
	w.resize(w.start)
	w.counts = append(w.counts, w.count.Replicas)
	w.replicaSeconds += float64(w.count.Replicas) * autoscale.Tick.Seconds()
	time.Sleep(autoscale.Tick)
}

// resize stops the newest replicas, or starts more, and tells the routers.
func (w *world) resize(start time.Duration) {
	w.mu.Lock()
	w.replicas = w.replicas[:min(len(w.replicas), w.count.Replicas)]
	for len(w.replicas) < w.count.Replicas {
		r := &replica{name: fmt.Sprint("r", len(w.all)), readyAt: time.Now().Add(start), free: make([]time.Time, max(w.atOnce, 1))}
		if w.server != nil {
			r.engine = llm.NewEngine(*w.server)
		}
		w.replicas, w.all[r.name] = append(w.replicas, r), r
	}
	w.mu.Unlock()
	for _, table := range w.tables {
		table.Set(ref, model.Target{CallSettings: w.calls, Endpoints: w.ready(), Status: function.Status{State: function.Starting}})
	}
}

// send makes Poisson arrivals, which the seed alone decides.
func (w *world) send(ctx context.Context, callers *sync.WaitGroup) {
	random, highest := rand.New(rand.NewPCG(w.seed, 5)), 0.001
	for at := time.Duration(0); at < w.length; at += 100 * ms {
		highest = max(highest, w.rate(at.Seconds()))
	}
	for {
		time.Sleep(min(time.Duration(random.ExpFloat64()/highest*float64(sec)), w.length))
		if w.elapsed() >= w.length {
			return
		}
		if random.Float64()*highest < w.rate(w.elapsed().Seconds()) {
			table, size := w.tables[random.IntN(len(w.tables))], math.Exp(w.sigma*random.NormFloat64()-w.sigma*w.sigma/2)
			callers.Go(func() { w.call(ctx, table, time.Duration(size*float64(w.callTime))) })
		}
	}
}

func (w *world) call(ctx context.Context, table *routing.Table, work time.Duration) {
	arrived := w.elapsed()
	lease, err := table.Lease(ctx, ref)
	if err == nil {
		w.mu.Lock()
		r, begins := w.all[lease.Name], time.Now()
		if !r.warm {
			work, r.warm = work+w.firstCall, true
		}
		slot := slices.Index(r.free, slices.MinFunc(r.free, time.Time.Compare))
		if r.free[slot].After(begins) {
			begins = r.free[slot]
		}
		r.free[slot] = begins.Add(work)
		w.mu.Unlock()
		takes, outcome := time.Until(begins.Add(work)), routing.Answered
		if w.patience > 0 && takes > w.patience {
			takes, outcome = w.patience, routing.Cancelled
		}
		time.Sleep(takes)
		lease.End(outcome)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answers = append(w.answers, answer{arrived: arrived, waited: w.elapsed() - arrived - work, took: w.elapsed() - arrived})
}

// replay sends the trace's calls, each to a random router.
func (w *world) replay(ctx context.Context, callers *sync.WaitGroup) {
	random := rand.New(rand.NewPCG(w.seed, 5))
	for _, call := range w.trace {
		time.Sleep(call.At - w.elapsed())
		table := w.tables[random.IntN(len(w.tables))]
		callers.Go(func() { w.generate(ctx, table, call) })
	}
}

// generate makes one call to a model server. The answer's time is the time until the reply began.
func (w *world) generate(ctx context.Context, table *routing.Table, call llm.Call) {
	a := answer{arrived: w.elapsed()}
	if lease, err := table.Lease(ctx, ref); err == nil {
		w.mu.Lock()
		r := w.all[lease.Name]
		engine, refused := r.engine, w.refuses != nil && w.refuses(r.open)
		r.open++
		w.mu.Unlock()
		defer func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			r.open--
		}()
		if refused {
			lease.TurnedAway()
			lease.End(routing.Failed)
			return
		}
		// The context outlasts every call, so there is no error.
		_, _ = engine.Generate(ctx, call, func(tokens int) {
			if !w.whole {
				a.took = cmp.Or(a.took, w.elapsed()-a.arrived)
				lease.TokensReceived(tokens)
				lease.AwaitNextChunk()
			}
		})
		lease.End(routing.Answered)
	}
	a.took = cmp.Or(a.took, w.elapsed()-a.arrived)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answers = append(w.answers, a)
}
