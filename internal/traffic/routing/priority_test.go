package routing_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// withKey returns a context for the calls of a key. The name "" stands for no key.
func withKey(ctx context.Context, name string, priority int) context.Context {
	if name == "" {
		return ctx
	}
	key := &apikey.Key{Spec: apikey.Spec{Name: name, Priority: priority}, Hash: sha256.Sum256([]byte(name))}
	return calltrace.With(ctx, &calltrace.Trace{Key: key})
}

// client is a key that keeps some calls open, and makes a new one whenever one has ended.
type client struct {
	name     string
	priority int
	calls    int
	// lasts is the length of each call, and pause the time before the next one. The first calls come after from.
	lasts, pause, from time.Duration
	// via lists the routers that the calls go through, by turns. The default is the first router.
	via []int
}

// grant is a call that got a slot.
type grant struct {
	name       string
	at, waited time.Duration
}

type grants []grant

// runClients lets clients call for some time, and returns the grants in their order.
func (r *rig) runClients(tables []*routing.Table, length time.Duration, clients ...client) (all grants) {
	var (
		mu      sync.Mutex
		callers sync.WaitGroup
	)
	ctx, stop := context.WithTimeout(r.Context(), length)
	defer stop()
	began := time.Now()
	for _, c := range clients {
		for i := range c.calls {
			table, ctx := tables[0], withKey(ctx, c.name, c.priority)
			if len(c.via) > 0 {
				table = tables[c.via[i%len(c.via)]%len(tables)]
			}
			callers.Go(func() {
				for time.Sleep(c.from + time.Duration(i)*time.Microsecond); ctx.Err() == nil; time.Sleep(c.pause) {
					lease, err := table.Lease(ctx, ref)
					if err != nil {
						if ctx.Err() == nil {
							r.Errorf("%q: %v", c.name, err)
						}
						return
					}
					mu.Lock()
					all = append(all, grant{name: c.name, at: time.Since(began), waited: lease.Queued()})
					mu.Unlock()
					time.Sleep(c.lasts)
					lease.End(routing.Answered)
				}
			})
		}
	}
	callers.Wait()
	return all
}

func (g grants) of(name string) grants {
	return slices.DeleteFunc(slices.Clone(g), func(one grant) bool { return one.name != name })
}

func (g grants) between(from, to time.Duration) grants {
	return slices.DeleteFunc(slices.Clone(g), func(one grant) bool { return one.at < from || one.at >= to })
}

func (g grants) longestWait() (longest time.Duration) {
	for _, one := range g {
		longest = max(longest, one.waited)
	}
	return longest
}

// inEachLayout runs a test with one router, with two clients at a router each, and with both clients at both routers.
func inEachLayout(t *testing.T, slots int, test func(r *rig, tables []*routing.Table, first, second []int)) {
	t.Helper()
	for name, layout := range map[string]struct {
		routers       int
		first, second []int
	}{"one router": {1, nil, nil}, "a router each": {2, []int{0}, []int{1}}, "both at both": {2, []int{0, 1}, []int{1, 0}}} {
		t.Run(fmt.Sprintf("%s, %d slots", name, slots), func(t *testing.T) {
			inRouters(t, layout.routers, slots, "a", oneMillisecond, func(r *rig, tables []*routing.Table) {
				test(r, tables, layout.first, layout.second)
			})
		})
	}
}

func TestChatWaitsForOneCallAtMostBesideABacklog(t *testing.T) {
	const call = 500 * ms
	for _, slots := range []int{1, 4} {
		for _, batch := range []client{{name: "batch", priority: -1}, {name: "batch"}, {name: ""}} {
			inEachLayout(t, slots, func(r *rig, tables []*routing.Table, first, second []int) {
				batch.calls, batch.lasts, batch.via = 200, call, first
				chat := client{name: "chat", calls: 1, lasts: call, pause: 1300 * ms, from: 1100 * ms, via: second}
				got := r.runClients(tables, 2*time.Minute/time.Duration(slots), batch, chat)
				if waited := got.of("chat").longestWait(); waited > call+10*ms || len(got.of("chat")) < 12 {
					r.Errorf("beside %+v, the chat made %d calls, and waited up to %s", batch, len(got.of("chat")), waited)
				}
				if len(got) < 230 {
					r.Errorf("beside %+v, slots lay idle: only %d of 240 calls were served", batch, len(got))
				}
			})
		}
	}
}

func TestChatDoesNotPayForTheShareOfTheLowestPriority(t *testing.T) {
	inEachLayout(t, 1, func(r *rig, tables []*routing.Table, first, second []int) {
		got := r.runClients(tables, 2*time.Minute,
			client{name: "low", priority: -2, calls: 5, lasts: 500 * ms, via: first},
			client{name: "middle", priority: -1, calls: 5, lasts: 500 * ms, via: first},
			client{name: "chat", calls: 1, lasts: 500 * ms, pause: 1700 * ms, from: 100 * ms, via: second})
		if waited := got.of("chat").longestWait(); waited > 510*ms || len(got.of("low")) < len(got)/12 {
			r.Errorf("the chat waited up to %s, and the lowest had %d of %d grants", waited, len(got.of("low")), len(got))
		}
	})
}

func TestLowerPrioritiesShareEveryTenthGrant(t *testing.T) {
	for _, lower := range []int{1, 3} {
		inEachLayout(t, 2, func(r *rig, tables []*routing.Table, first, second []int) {
			clients := []client{{name: "high", priority: 5, calls: 8, lasts: 200 * ms, via: first}}
			for i := range lower {
				clients = append(clients, client{name: fmt.Sprint("low", i), priority: -i, calls: 4, lasts: 200 * ms, from: 50 * ms, via: second})
			}
			got := r.runClients(tables, 32*time.Second, clients...)[:300]
			for _, c := range clients[1:] {
				if count := len(got.of(c.name)); count < 30/lower-2 || count > 30/lower+2 {
					r.Errorf("%s, one of %d lower priorities, had %d of 300 grants", c.name, lower, count)
				}
			}
		})
	}
}

func TestEqualKeysGetEqualTimeWhateverTheirCalls(t *testing.T) {
	for _, slots := range []int{1, 4} {
		inEachLayout(t, slots, func(r *rig, tables []*routing.Table, first, second []int) {
			long := client{name: "long", calls: 10, lasts: 10 * time.Second, via: first}
			short := client{name: "short", calls: 10, lasts: long.lasts / 100, from: ms, via: second}
			if slots > 1 {
				long.lasts, short.lasts = 3*time.Second, 300*ms
			}
			got := r.runClients(tables, 8*long.lasts, long, short).between(long.lasts-ms, 7*long.lasts)
			longTime, shortTime := long.lasts*time.Duration(len(got.of("long"))), short.lasts*time.Duration(len(got.of("short")))
			if ratio := longTime.Seconds() / shortTime.Seconds(); ratio < 0.6 || ratio > 1.4 {
				r.Errorf("the long calls had %s, and the short ones %s", longTime, shortTime)
			}
		})
	}
}

func TestKeyThatReturnsHasNeitherCreditNorDebt(t *testing.T) {
	inEachLayout(t, 1, func(r *rig, tables []*routing.Table, first, second []int) {
		const returns = 40 * time.Second
		got := r.runClients(tables, returns+10*time.Second,
			client{name: "steady", calls: 6, lasts: 250 * ms, from: ms, via: first},
			// Short calls leave the steady key more than its share, for which it must not pay later.
			client{name: "brief", calls: 1, lasts: 10 * ms, pause: 300 * ms, from: 2 * ms, via: second},
			client{name: "back", calls: 1, lasts: 10 * time.Second, pause: time.Minute, via: second},
			client{name: "back", calls: 6, lasts: 250 * ms, from: returns, via: second}).between(returns, returns+5*time.Second)
		if steady, back := len(got.of("steady")), len(got.of("back")); max(steady, back)-min(steady, back) > 3 {
			r.Errorf("in the 5 s after the return, the steady key had %d grants, and the other %d", steady, back)
		}
	})
}

func TestKeysWithOneCallEachDoNotStarveABacklog(t *testing.T) {
	inEachLayout(t, 1, func(r *rig, tables []*routing.Table, first, second []int) {
		clients := []client{{name: "backlog", calls: 20, lasts: 200 * ms, via: first}}
		for i := range 4 {
			clients = append(clients, client{name: fmt.Sprint(i), calls: 1, lasts: 200 * ms, from: ms, via: second})
		}
		got := r.runClients(tables, 21*time.Second, clients...)[:100]
		for _, c := range clients {
			if count := len(got.of(c.name)); count < 14 || count > 26 {
				r.Errorf("%s, one of five keys, had %d of 100 grants", c.name, count)
			}
		}
	})
}

func TestManyKeysAtOneRouterShareWithOneAtAnother(t *testing.T) {
	inRouters(t, 2, 1, "a", oneMillisecond, func(r *rig, tables []*routing.Table) {
		clients := []client{{name: "alone", calls: 10, lasts: 100 * ms, via: []int{1}}}
		for i := range 149 {
			clients = append(clients, client{name: fmt.Sprint(i), calls: 2, lasts: 100 * ms})
		}
		got := r.runClients(tables, 93*time.Second, clients...)
		if count := len(got.of("alone")); len(got) < 890 || count < 5 || count > 7 {
			r.Errorf("one of 150 keys had %d of %d grants", count, len(got))
		}
	})
}

// inTwoRouters gives a test two routers that share one slot, and whose reports are changed on their way.
func inTwoRouters(t *testing.T, change func(from int, report *routing.FunctionReport), test func(*rig, []*routing.Table)) {
	t.Helper()
	inRig(t, 1, "a", func(r *rig) {
		tables := []*routing.Table{r.Table, routing.NewTable(routing.DefaultLimits())}
		tables[1].Set(ref, r.target)
		carry := func(from int, report routing.Report) routing.Report {
			time.Sleep(ms)
			for i := range report.Functions {
				change(from, &report.Functions[i])
			}
			return report
		}
		ctx, stop := context.WithCancel(r.Context())
		var links sync.WaitGroup
		defer links.Wait()
		defer stop()
		for from := range tables {
			var exchange routing.Exchange = func(_ context.Context, report routing.Report) (routing.Report, error) {
				return carry(1-from, tables[1-from].Receive(carry(from, report))), nil
			}
			links.Go(func() { tables[from].Share(ctx, fmt.Sprint(from), fmt.Sprint(1-from), exchange) })
		}
		synctest.Wait()
		test(r, tables)
	})
}

func TestPrioritiesHoldBetweenRoutersWhoseClocksDiffer(t *testing.T) {
	for _, ahead := range []time.Duration{3 * time.Second, -3 * time.Second} {
		shift := func(from int, report *routing.FunctionReport) {
			move := func(at *int64) {
				if *at != 0 {
					*at += int64(ahead) * int64(1-2*from)
				}
			}
			for i := range report.Grants {
				move(&report.Grants[i].At)
			}
			for i, entry := range report.Priorities {
				move(&report.Priorities[i].LastGrant)
				for _, key := range entry.Keys {
					for j := range key.Waiting {
						move(&key.Waiting[j])
					}
				}
			}
		}
		inTwoRouters(t, shift, func(r *rig, tables []*routing.Table) {
			got := r.runClients(tables, 43*time.Second,
				client{name: "high", priority: 1, calls: 4, lasts: 200 * ms},
				client{name: "low", calls: 30, lasts: 200 * ms, from: 50 * ms, via: []int{1}})[:200]
			if count := len(got.of("low")); count < 17 || count > 22 {
				r.Errorf("with the higher calls' clock %s ahead, the lower had %d of 200 grants", ahead, count)
			}
		})
	}
}

// A router of the release before priorities neither sends nor reads them, and knows no keys.
func TestRouterOfAnEarlierReleaseSharesTheSlots(t *testing.T) {
	asEarlier := func(_ int, report *routing.FunctionReport) { report.Priorities, report.Grants = nil, nil }
	inTwoRouters(t, asEarlier, func(r *rig, tables []*routing.Table) {
		got := r.runClients(tables, 30*time.Second,
			client{name: "batch", priority: -1, calls: 5, lasts: 200 * ms},
			client{name: "chat", calls: 1, lasts: 200 * ms, pause: 300 * ms, from: 20 * ms},
			client{name: "", calls: 5, lasts: 200 * ms, from: 10 * ms, via: []int{1}})
		if len(got) < 143 || len(got.of("")) < 40 || len(got.of("batch")) < 20 || len(got.of("chat")) < 10 {
			r.Errorf("of 150 calls, %d were served: %d at the earlier release, %d of the batch and %d of the chat",
				len(got), len(got.of("")), len(got.of("batch")), len(got.of("chat")))
		}
	})
}

func TestReportNamesKeysOnlyWhileTheyHaveCalls(t *testing.T) {
	inRig(t, 1, "a", func(r *rig) {
		ask := routing.Report{From: "other", Functions: []routing.FunctionReport{{Ref: ref, Waiting: []int64{1 << 62}}}}
		reply := func() string {
			text, _ := json.Marshal(r.Receive(ask))
			return string(text)
		}
		lease, _ := r.Lease(withKey(r.Context(), "k", 3), ref)
		if got := reply(); !strings.Contains(got, `"priorities":[{"priority":3,`) {
			r.Error(got)
		}
		lease.End(routing.Answered)
		if got := reply(); strings.Contains(got, "priorities") || strings.Contains(got, "grants") {
			r.Error(got)
		}
	})
}

// queued is a call that a test has put in the queue.
type queued struct {
	name     string
	priority int
	leave    context.CancelFunc
	done     chan struct{}
	lease    *routing.Lease
	err      error
}

func (r *rig) enqueue(name string, priority int) *queued {
	ctx, leave := context.WithCancel(withKey(r.Context(), name, priority))
	q := &queued{name: name, priority: priority, leave: leave, done: make(chan struct{})}
	go func() {
		defer close(q.done)
		q.lease, q.err = r.Lease(ctx, ref)
	}()
	time.Sleep(ms)
	synctest.Wait()
	return q
}

func (q *queued) isDone() bool {
	synctest.Wait()
	select {
	case <-q.done:
		return true
	default:
		return false
	}
}

func (r *rig) limitWaiting(maxWaiting int) {
	limits := routing.DefaultLimits()
	limits.MaxWaiting = maxWaiting
	r.Table = routing.NewTable(limits)
	r.Set(ref, r.target)
}

func TestShedCallIsToldWhyAndWhenToTryAgain(t *testing.T) {
	inRig(t, 1, "a", func(r *rig) {
		r.limitWaiting(3)
		r.lease()
		calls := []*queued{r.enqueue("greedy", 0), r.enqueue("greedy", 0), r.enqueue("greedy", 0)}
		for i, c := range []struct {
			name     string
			priority int
			why      string
		}{{"equal", 0, "this key had the most waiting"}, {"higher", 1, "a higher priority"}} {
			newcomer, shed := r.enqueue(c.name, c.priority), calls[2-i]
			if newcomer.isDone() || !shed.isDone() {
				r.Fatalf("the call of %s shed nothing", c.name)
			}
			w := httptest.NewRecorder()
			refusal.Write(w, refusal.PublicPart(shed.err))
			text := w.Body.String()
			if w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") == "" ||
				!strings.Contains(text, "--max-waiting") || !strings.Contains(text, c.why) {
				r.Errorf("%d, %v: %s", w.Code, w.Header(), text)
			}
		}
	})
}

func TestRetryKeepsItsPlaceAmongKeys(t *testing.T) {
	inRig(t, 1, "a", func(r *rig) {
		held := r.lease()
		low := r.enqueue("low", -1)
		var high []*queued
		for range 12 {
			high = append(high, r.enqueue([]string{"x", "y"}[len(high)%2], 1))
		}
		// The tenth grant is the lower priority's.
		for _, next := range slices.Insert(high, 9, low) {
			time.Sleep(time.Second)
			if held.End(routing.Answered); !next.isDone() {
				r.Fatalf("it is not the turn of %s", next.name)
			}
			// The replica is replaced, so that the retry has no back-off to wait for.
			time.Sleep(time.Second)
			name := next.lease.Name + "'"
			r.set(function.Starting, "")
			time.AfterFunc(ms, func() { r.set(function.Ready, name) })
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			var err error
			held, err = next.lease.Retry(ctx, routing.Unreachable)
			if cancel(); err != nil {
				r.Fatalf("the retry of %s lost its place: %v", next.name, err)
			}
		}
	})
}

func TestTimeLimitAndLoadGoByTheOldestCallWhateverItsPriority(t *testing.T) {
	inRig(t, 1, "a", func(r *rig) {
		held := r.enqueue("held", 9)
		low := r.enqueue("low", -1)
		time.Sleep(time.Minute - ms)
		high := r.enqueue("high", 2)
		time.Sleep(time.Second - ms)
		load, want := r.Load(ref), []model.PriorityWait{{Priority: 2, OldestWait: time.Second}, {Priority: -1, OldestWait: 61 * time.Second}}
		if load.OldestWait != 61*time.Second || load.Priority != 9 || !slices.Equal(load.WaitsByPriority, want) || load.SinceServed != 0 {
			r.Errorf("%+v", load)
		}
		time.Sleep(4 * time.Minute)
		if !low.isDone() || refusal.Status(low.err) != http.StatusServiceUnavailable || high.isDone() {
			r.Fatalf("after the call timeout, the lower call has %v", low.err)
		}
		held.lease.End(routing.Answered)
		for _, want := range []int{9, 2} {
			time.Sleep(3 * time.Second)
			if load := r.Load(ref); load.Priority != want || load.SinceServed < 3*time.Second {
				r.Errorf("%s after the end of a call of priority 9, the priority is %d", load.SinceServed, load.Priority)
			}
		}
	})
}

// Calls of several keys come, leave and end at random, and each grant and refusal is checked against the rules.
func TestQueueKeepsItsRulesWhateverHappens(t *testing.T) {
	const maxWaiting = 12
	keys := []client{{name: ""}, {name: "a"}, {name: "b"}, {name: "c", priority: 1}, {name: "d", priority: 1}, {name: "e", priority: -1}, {name: "f", priority: 4}}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		slots := 1 + random.IntN(3)
		inRig(t, slots, "a", func(r *rig) {
			r.limitWaiting(maxWaiting)
			m := queueModel{rig: r, seed: seed}
			for range 400 {
				switch action := random.IntN(20); {
				case action < 10:
					key := keys[min(random.IntN(len(keys)+1+int(seed%3)*4), len(keys)-1)]
					m.waiting = append(m.waiting, r.enqueue(key.name, key.priority))
				case action == 10 && len(m.waiting) > 0:
					i := random.IntN(len(m.waiting))
					m.waiting[i].leave()
					<-m.waiting[i].done
					m.waiting = slices.Delete(m.waiting, i, i+1)
				case len(m.running) > 0:
					time.Sleep(time.Duration(random.IntN(30)) * ms)
					i := random.IntN(len(m.running))
					m.running[i].lease.End(routing.Answered)
					m.running = slices.Delete(m.running, i, i+1)
				}
				m.check(maxWaiting)
				load := r.Load(ref)
				if load.Waiting != len(m.waiting) || load.Inflight != len(m.running) || len(m.waiting) > 0 && len(m.running) != slots {
					r.Fatalf("seed %d: %d calls wait and %d run, but the load is %+v", seed, len(m.waiting), len(m.running), load)
				}
			}
			for len(m.running) > 0 {
				m.running[0].lease.End(routing.Answered)
				m.running = m.running[1:]
				m.check(maxWaiting)
			}
			if len(m.waiting) > 0 || r.KeysRemembered(ref) > 0 {
				r.Errorf("seed %d: %d calls are lost, and %d keys are remembered", seed, len(m.waiting), r.KeysRemembered(ref))
			}
		})
	}
}

// queueModel follows a queue from the outside.
type queueModel struct {
	*rig
	seed             uint64
	waiting, running []*queued
	// granted has the priorities of all grants, and passedOver counts those since each waiting priority had one.
	granted    []int
	passedOver map[int]int
}

func countOf(calls []*queued, name string) (count int) {
	for _, q := range calls {
		if q.name == name {
			count++
		}
	}
	return count
}

// check finds the call that has just been served or refused, if any.
func (m *queueModel) check(maxWaiting int) {
	i := slices.IndexFunc(m.waiting, (*queued).isDone)
	if i < 0 {
		return
	}
	q := m.waiting[i]
	if q.err == nil {
		m.checkGrant(q, i)
		m.running = append(m.running, q)
	} else {
		isBetterToShed := func(other *queued) bool {
			return other.priority < q.priority || other.priority == q.priority && countOf(m.waiting, other.name) > countOf(m.waiting, q.name)
		}
		if len(m.waiting) != maxWaiting+1 || countOf(m.waiting[i:], q.name) > 1 || slices.ContainsFunc(m.waiting, isBetterToShed) {
			m.Fatalf("seed %d: the wrong call was shed, of %q: %v", m.seed, q.name, q.err)
		}
	}
	m.waiting = slices.Delete(m.waiting, i, i+1)
}

func (m *queueModel) checkGrant(q *queued, position int) {
	if countOf(m.waiting[:position], q.name) > 0 {
		m.Fatalf("seed %d: a call of %q overtook an older one", m.seed, q.name)
	}
	passedOver := map[int]int{}
	for _, other := range m.waiting {
		run := m.granted[max(len(m.granted)-9, 0):]
		switch {
		case other.priority > q.priority && (len(run) < 9 || slices.Min(run) < other.priority):
			m.Fatalf("seed %d: priority %d went before %d, after the grants %v", m.seed, q.priority, other.priority, run)
		case other.priority == q.priority && countOf(m.running, other.name) < countOf(m.running, q.name):
			m.Fatalf("seed %d: %q went before %q, which has fewer calls in flight", m.seed, q.name, other.name)
		case other.priority != q.priority:
			passedOver[other.priority] = m.passedOver[other.priority] + 1
		}
		// There are four priorities.
		if passedOver[other.priority] > 10*4 {
			m.Fatalf("seed %d: priority %d is starved", m.seed, other.priority)
		}
	}
	m.granted, m.passedOver = append(m.granted, q.priority), passedOver
}

func TestRoutersWithKeysLoseNoCallAndNoTimeWhateverTheNetworksDelays(t *testing.T) {
	for seed := range uint64(8) {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(seed, 0))
		slots, routers := 1+random.IntN(3), 2+random.IntN(2)
		clients := make([]client, 5)
		for i := range clients {
			clients[i] = client{
				name: strings.Repeat("k", i), priority: min(i, 1) * (random.IntN(3) - 1), calls: 1 + random.IntN(6),
				lasts: time.Duration(100+random.IntN(200)) * ms, via: random.Perm(routers)[:1+random.IntN(routers)],
			}
		}
		delay := func(int, int) (time.Duration, error) {
			mu.Lock()
			defer mu.Unlock()
			return time.Duration(random.Int64N(int64(3 * ms))), nil
		}
		inRouters(t, routers, slots, "a", delay, func(r *rig, tables []*routing.Table) {
			length := 40 * time.Second / time.Duration(slots)
			got, busy := r.runClients(tables, length, clients...), time.Duration(0)
			for _, c := range clients {
				busy += c.lasts * time.Duration(len(got.of(c.name)))
				if len(got.of(c.name)) == 0 {
					r.Errorf("seed %d: %+v is starved", seed, c)
				}
			}
			if share := busy.Seconds() / length.Seconds() / float64(slots); share < 0.93 || share > 1.03 {
				r.Errorf("seed %d: the slots were in use for %.3f of the time", seed, share)
			}
			time.Sleep(5 * time.Second)
			for _, table := range tables {
				if load := table.Load(ref); load.Inflight+load.Waiting+table.KeysRemembered(ref) != 0 {
					r.Errorf("seed %d: %d keys and %+v are left", seed, table.KeysRemembered(ref), load)
				}
			}
		})
	}
}

// FuzzReportedKeys checks that no report keeps a call from a free slot for long, or leaves a key behind.
func FuzzReportedKeys(f *testing.F) {
	f.Add(`{"priorities":[{"priority":2,"lastGrant":5,"keys":[{"id":"a","calls":1,"due":9,"waiting":[3,1]}]}],"grants":[{"at":4,"priority":2}]}`)
	f.Add(`{"priorities":[{"unlistedKeys":-4,"keys":[{"calls":-1,"due":9223372036854775807,"waiting":[-1]},{}]},{"priority":-1}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var sent routing.FunctionReport
		if json.Unmarshal([]byte(text), &sent) != nil {
			return
		}
		inRig(t, 1, "a", func(r *rig) {
			r.Receive(routing.Report{From: "other", Functions: []routing.FunctionReport{{Ref: ref, Priorities: sent.Priorities, Grants: sent.Grants}}})
			if got := r.runClients([]*routing.Table{r.Table}, time.Second, client{name: "k", calls: 2, lasts: 200 * ms}); len(got) < 3 {
				r.Errorf("%d calls were served", len(got))
			}
			if time.Sleep(5 * time.Second); r.KeysRemembered(ref) > 0 {
				r.Errorf("%d keys are left", r.KeysRemembered(ref))
			}
		})
	})
}

// BenchmarkQueueCost times a call's way through a queue of 1,000, which includes handing the slot to another goroutine.
func BenchmarkQueueCost(b *testing.B) {
	for _, keys := range []int{0, 2, 300} {
		b.Run(fmt.Sprint(keys, "-keys"), func(b *testing.B) {
			table, target := routing.NewTable(routing.DefaultLimits()), model.Target{CallSettings: function.DefaultLimits().DefaultCallSettings()}
			target.MaxInflight, target.Endpoints = 1, []model.Endpoint{{ID: "a", Name: "a"}}
			table.Set(ref, target)
			ctx, stop := context.WithCancel(b.Context())
			var callers sync.WaitGroup
			leases := make(chan *routing.Lease, 1)
			for i := range 1000 {
				ctx := ctx
				if keys > 0 {
					ctx = withKey(ctx, fmt.Sprint(i%keys), 0)
				}
				callers.Go(func() {
					for lease, err := table.Lease(ctx, ref); err == nil; lease, err = table.Lease(ctx, ref) {
						leases <- lease
					}
				})
			}
			for table.Load(ref).Waiting < 1000 {
				time.Sleep(ms)
			}
			b.ReportAllocs()
			for b.Loop() {
				(<-leases).End(routing.Answered)
			}
			stop()
			callers.Wait()
		})
	}
}
