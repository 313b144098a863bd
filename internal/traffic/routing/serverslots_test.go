package routing_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func withStoredKey(ctx context.Context, name string, priority int) context.Context {
	key := &apikey.Key{Spec: apikey.Spec{Name: name, Priority: priority}}
	copy(key.Hash[:], name)
	return calltrace.With(ctx, &calltrace.Trace{Key: key})
}

func modelServer(slots engine.Slots, replicas int) model.Target {
	target := model.Target{CallSettings: function.DefaultLimits().DefaultCallSettings()}
	target.ServesModel, target.Slots, target.CallTimeout = true, slots, time.Hour
	for i := range replicas {
		target.Endpoints = append(target.Endpoints, model.Endpoint{ID: fmt.Sprint(i), Name: fmt.Sprint(i), Address: string(rune(i))})
	}
	return target
}

// batchJob keeps modelled servers overloaded from the start, while a chat calls now and then. A call takes about a second alone.
type batchJob struct {
	// slots is what a server has at first, and laterSlots, if set, from a third of the time on.
	slots, laterSlots int
	crowding          float64
	flags             engine.Slots
	whole             bool
	// lengths draws a reply's tokens, of which 20 take a second.
	lengths           func(*rand.Rand) int
	routers, replicas int
	callers           int
	length            time.Duration
	// unlimited says that the function is not taken for a model server.
	unlimited bool
}

var replyLengths = map[string]func(*rand.Rand) int{
	"equal":   func(*rand.Rand) int { return 20 },
	"uniform": func(r *rand.Rand) int { return 6 + r.IntN(29) },
	"alike":   func(r *rand.Rand) int { return 14 + r.IntN(13) },
	"skewed":  func(r *rand.Rand) int { return 1 + int(14*math.Exp(0.8*r.NormFloat64())) },
}

// run returns the batch's tokens, and the seconds until each of the chat's first tokens.
func (j batchJob) run(t *testing.T) (tokens float64, chats []float64) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), j.length)
		defer time.Sleep(time.Second) // The routers' last messages arrive.
		defer stop()
		target := modelServer(j.flags, max(j.replicas, 1))
		target.ServesModel = !j.unlimited
		var tables []*routing.Table
		for i := range max(j.routers, 1) {
			tables = append(tables, routing.NewTable(routing.DefaultLimits()))
			tables[i].Set(ref, target)
		}
		linkTables(ctx, tables...)
		var early, late []*llm.Engine
		for range target.Endpoints {
			config := llm.Config{Slots: j.slots, FirstToken: 50 * ms, Token: 50 * ms, Crowding: j.crowding, TokensPerStep: 4}
			early = append(early, llm.NewEngine(config))
			config.Slots = j.laterSlots
			late = append(late, llm.NewEngine(config))
		}
		start := time.Now()
		var batchTokens atomic.Int64
		call := func(ctx context.Context, random *rand.Rand, length int, whole bool, onTokens func(int)) {
			lease, err := tables[random.IntN(len(tables))].LeaseFor(ctx, ref, "/v1/chat/completions")
			if err != nil {
				return // The time is over.
			}
			engines := early
			if j.laterSlots > 0 && time.Since(start) > j.length/3 {
				engines = late
			}
			// Calls that are sent together reach the server in any order.
			time.Sleep(time.Duration(random.Int64N(int64(2 * ms))))
			_, err = engines[[]rune(lease.Address)[0]].Generate(ctx, llm.Call{OutputTokens: length}, func(count int) {
				onTokens(count)
				if !whole {
					lease.TokensReceived(count)
					lease.AwaitNextChunk()
				}
			})
			time.Sleep(time.Duration(random.Int64N(int64(2 * ms))))
			if err != nil {
				lease.End(routing.Cancelled)
				return
			}
			lease.End(routing.Answered)
		}
		var callers sync.WaitGroup
		for i := range j.callers {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(i)))
				for batch := withStoredKey(ctx, "batch", 0); ctx.Err() == nil; {
					call(batch, random, j.lengths(random), j.whole, func(count int) { batchTokens.Add(int64(count)) })
				}
			})
		}
		random := rand.New(rand.NewPCG(2, 2))
		for chat := withStoredKey(ctx, "chat", 1); ctx.Err() == nil; {
			time.Sleep(2*time.Second + time.Duration(random.Int64N(int64(4*time.Second))))
			sent := time.Now()
			first := sync.OnceFunc(func() { chats = append(chats, time.Since(sent).Seconds()) })
			call(chat, random, 10, false, func(int) { first() })
		}
		callers.Wait()
		tokens = float64(batchTokens.Load())
	})
	return tokens, chats
}

// expect checks the throughput as a share of that with no limit, and how many calls' times the median chat waits.
func (j batchJob) expect(t *testing.T, leastShare, longestWait float64) {
	tokens, chats := j.run(t)
	j.unlimited = true
	unlimited, unlimitedChats := j.run(t)
	// The chats take slots too, and fewer of them get through where there is no limit.
	share := (tokens + 10*float64(len(chats))) / (unlimited + 10*float64(len(unlimitedChats)))
	callTime := 1 + j.crowding*float64(j.slots-1)
	slices.Sort(chats)
	median, slowest := chats[len(chats)/2]/callTime, chats[len(chats)-1]/callTime
	t.Logf("the throughput is %.2f; the median chat waits for %.2f calls' times, and the slowest for %.2f", share, median, slowest)
	if share < leastShare || median > longestWait {
		t.Errorf("the throughput should be at least %v, and the median wait at most %v", leastShare, longestWait)
	}
}

func TestSlotsAreFoundUnderABatchJob(t *testing.T) {
	for name, lengths := range replyLengths {
		for _, job := range []batchJob{
			{slots: 4}, {slots: 4, whole: true}, {slots: 4, whole: true, routers: 2}, {slots: 12, routers: 2}, {slots: 12, whole: true},
		} {
			job.lengths, job.callers, job.length = lengths, 100, time.Minute
			t.Run(fmt.Sprintf("%d slots, %s, whole %t, %d routers", job.slots, name, job.whole, max(job.routers, 1)), func(t *testing.T) {
				// With no limit, a chat waits for 8 to 25 calls' times. Calls of one moment take their turns by chance, and
				// a search among whole replies of several lengths sometimes overshoots.
				if job.whole && name != "equal" {
					job.expect(t, 0.75, 5)
				} else {
					job.expect(t, 0.9, 1.5)
				}
			})
		}
	}
}

func TestAServerThatBatchesHundredsGetsThem(t *testing.T) {
	// The minute includes the search, each of whose steps takes one call's time where replies are whole.
	for name, c := range map[string]struct {
		job   batchJob
		share float64
	}{
		"streamed":       {batchJob{lengths: replyLengths["uniform"]}, 0.95},
		"whole":          {batchJob{lengths: replyLengths["equal"], whole: true}, 0.8},
		"whole, crowded": {batchJob{lengths: replyLengths["uniform"], whole: true, crowding: 0.005}, 0.55},
	} {
		c.job.slots, c.job.callers, c.job.length = 256, 400, time.Minute
		t.Run(name, func(t *testing.T) { c.job.expect(t, c.share, 1) })
	}
}

func TestTheLimitFollowsTheServer(t *testing.T) {
	for name, c := range map[string]struct {
		job  batchJob
		wait float64
	}{
		"one slot":           {batchJob{slots: 1}, 2},
		"more slots later":   {batchJob{slots: 2, laterSlots: 16}, 1.5},
		"more slots, whole":  {batchJob{slots: 2, laterSlots: 16, whole: true}, 3},
		"fewer slots later":  {batchJob{slots: 16, laterSlots: 4}, 1.5},
		"a full KV cache":    {batchJob{slots: 8, flags: engine.Slots{Most: 32}}, 1.5},
		"as the flag, whole": {batchJob{slots: 16, flags: engine.Slots{Most: 16}, whole: true}, 1},
		"three replicas":     {batchJob{slots: 4, replicas: 3, whole: true}, 3},
	} {
		c.job.lengths, c.job.callers, c.job.length = replyLengths["uniform"], 100, 5*time.Minute
		t.Run(name, func(t *testing.T) { c.job.expect(t, 0.8, c.wait) })
	}
}

func TestKnownSlotsHoldForAllRoutersTogether(t *testing.T) {
	job := batchJob{
		slots: 4, flags: engine.Slots{Most: 4, Exact: true}, lengths: replyLengths["equal"], whole: true, routers: 2,
		callers: 200, length: time.Minute,
	}
	job.expect(t, 0.98, 1)
}

// startCalls sends calls that stay open until the test ends, and returns how many have a replica, and how many were refused.
func startCalls(ctx context.Context, table *routing.Table, path string, count int) (sent, refused *atomic.Int64) {
	sent, refused = new(atomic.Int64), new(atomic.Int64)
	for range count {
		go func() {
			lease, err := table.LeaseFor(ctx, ref, path)
			if err != nil {
				refused.Add(1)
				return
			}
			sent.Add(1)
			<-ctx.Done()
			lease.End(routing.Cancelled)
		}()
		synctest.Wait()
	}
	return sent, refused
}

func TestWhichCallsAServerIsSent(t *testing.T) {
	const chat, maxWaiting = "/v1/chat/completions?x=1", 20
	four := engine.Slots{Most: 4, Exact: true}
	for name, c := range map[string]struct {
		slots             engine.Slots
		notAModel, hasKey bool
		maxInflight       int
		calls             int
		after             time.Duration
		sent, refused     int64
	}{
		"known slots hold without a key":         {slots: four, calls: 10, sent: 4},
		"a full queue is let go without a key":   {slots: four, calls: 30, sent: 30},
		"so are calls that would time out":       {slots: four, calls: 10, after: 40 * time.Second, sent: 10},
		"a full queue refuses a key":             {slots: four, hasKey: true, calls: 30, sent: 4, refused: 6},
		"max_inflight wins":                      {slots: four, maxInflight: 7, hasKey: true, calls: 10, sent: 7},
		"nothing is searched without a key":      {calls: 10, sent: 10},
		"a search begins low":                    {hasKey: true, calls: 10, sent: 2},
		"and widens while the server is silent":  {hasKey: true, calls: 20, after: 16 * time.Second, sent: 16},
		"a plain function has no limit for keys": {notAModel: true, hasKey: true, calls: 30, sent: 30},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				defer time.Sleep(time.Second)
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				limits := routing.DefaultLimits()
				limits.MaxWaiting = maxWaiting
				table, target := routing.NewTable(limits), modelServer(c.slots, 1)
				target.ServesModel, target.MaxInflight, target.CallTimeout = !c.notAModel, c.maxInflight, time.Minute
				table.Set(ref, target)
				if c.hasKey {
					ctx = withStoredKey(ctx, "batch", 0)
				}
				sent, refused := startCalls(ctx, table, chat, c.calls)
				time.Sleep(c.after)
				if sent.Load() != c.sent || refused.Load() != c.refused {
					t.Errorf("%d calls were sent and %d refused, and not %d and %d", sent.Load(), refused.Load(), c.sent, c.refused)
				}
			})
		})
	}
}

func TestCallsThatRunNoModelTakeNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Second)
		ctx, stop := context.WithCancel(withStoredKey(t.Context(), "batch", 0))
		defer stop()
		table := routing.NewTable(routing.DefaultLimits())
		table.Set(ref, modelServer(engine.Slots{Most: 2, Exact: true}, 1))
		sockets, _ := startCalls(ctx, table, "/v1/realtime", 3)
		chats, _ := startCalls(ctx, table, "/v1/chat/completions", 5)
		cancels, _ := startCalls(ctx, table, "/v1/responses/resp_1/cancel", 1)
		if sockets.Load() != 3 || chats.Load() != 2 || cancels.Load() != 1 {
			t.Errorf("%d WebSockets, %d chats and %d cancels were sent", sockets.Load(), chats.Load(), cancels.Load())
		}
		for _, spelling := range []string{
			"/v1/chat/%63ompletions", "/v1/chat/completions/?a=/b", "/v1/chat/completions/.", "/v1/chat/completions;a", "/v1/chat/Completions",
			"/v1/chat/completions#/a", "/v1/chat/completions/a/..", "/v1/chat/completions%0A",
		} {
			if sent, _ := startCalls(ctx, table, spelling, 1); sent.Load() != 0 {
				t.Errorf("%s went ahead of the queue", spelling)
			}
		}
		if limit, slots := table.Stats()[0].CallLimit, table.Load(ref).Slots; limit != 2 || slots != 2 {
			t.Errorf("metrics get a limit of %d, and the autoscaler one of %d", limit, slots)
		}
	})
}
