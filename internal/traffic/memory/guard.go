package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

const (
	// collectAt is the part of the limit that the garbage collector keeps the process within. The rest is for the
	// program's code, and for what the kernel keeps for each socket.
	collectAt = 0.8
	// refuseAt is the part of the limit that may be in use before calls are refused. The gap to collectAt is the
	// collector's room to work in, and lets the calls that are open already grow.
	refuseAt = 0.65
	// alwaysAdmitted is how many calls may be open however short memory is. So few calls are not the cause, and a
	// provider whose fleet takes most of its memory must still serve.
	alwaysAdmitted = 100
	// sampleEvery is how old the guard's last look at the memory may be.
	sampleEvery = 20 * time.Millisecond
)

// Guard has calls refused while the process is near its memory limit, as Envoy's overload manager does. It bounds the
// sum of all that has no budget: goroutines, the buffers of each connection, and the kernel's socket buffers.
//
// A nil Guard refuses nothing. A Guard looks at the memory only when it is asked, so it costs an idle provider nothing.
type Guard struct {
	limit int64
	// socketBytes returns how much of the limit the kernel's socket buffers take.
	socketBytes func() int64
	// short is the refusal for a call while memory is short.
	short error
	// started is the origin of nextSample.
	started time.Time

	open     atomic.Int64
	wasShort atomic.Bool
	// nextSample is the time.Duration after which wasShort is out of date.
	nextSample atomic.Int64
	// softLimitLowered says that the soft limit now leaves room for socket buffers.
	softLimitLowered atomic.Bool

	mu sync.Mutex // guards the fields below
	// ownSoftLimit is the soft limit that the process started with, from GOMEMLIMIT.
	ownSoftLimit int64
	// collected is when the guard last started a garbage collection.
	collected time.Time
}

// NewGuard returns a guard for a limit in bytes, and from then on keeps Go's soft memory limit below that limit.
func NewGuard(limit int64, socketBytes func() int64) *Guard {
	g := &Guard{
		limit: limit, socketBytes: socketBytes, started: time.Now(), ownSoftLimit: debug.SetMemoryLimit(-1),
		short: refusal.Unavailable(
			"the provider's memory is near %d bytes, which is its limit (--memory-limit); try again", limit),
	}
	g.setSoftLimit(0)
	return g
}

// Admit counts a call as open until Leave, or returns its refusal.
func (g *Guard) Admit() error {
	if g == nil {
		return nil
	}
	g.open.Add(1)
	if g.isShort() {
		g.Leave()
		return g.short
	}
	return nil
}

// Leave ends a call that was admitted.
func (g *Guard) Leave() {
	if g == nil {
		return
	}
	// No sample is taken while few calls are open, so a soft limit that a crowd has lowered would stay low for good.
	if open := g.open.Add(-1); open < alwaysAdmitted/2 && g.softLimitLowered.Load() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.setSoftLimit(0)
	}
}

// isShort reports whether calls should take no more memory.
func (g *Guard) isShort() bool {
	if g == nil || g.open.Load() <= alwaysAdmitted {
		return false
	}
	now := time.Since(g.started)
	// The turn to sample is claimed by the clock and not by a lock. On busy cores, a goroutine that held a lock might not
	// run again until thousands of calls had been admitted.
	if due := g.nextSample.Load(); int64(now) >= due && g.nextSample.CompareAndSwap(due, int64(now+sampleEvery)) {
		g.sample()
	}
	return g.wasShort.Load()
}

func (g *Guard) sample() {
	sockets := g.socketBytes()
	short := float64(liveBytes()+sockets) > refuseAt*float64(g.limit)
	g.wasShort.Store(short)
	if !g.mu.TryLock() {
		return // Another sample is doing the rest.
	}
	defer g.mu.Unlock()
	g.setSoftLimit(sockets)
	// Only a collection shows that calls have ended, and refusals allocate too little to start one soon.
	if short && time.Since(g.collected) > 2*time.Second {
		g.collected = time.Now()
		go runtime.GC()
	}
}

// setSoftLimit leaves the socket buffers their part of the limit. It keeps a quarter for Go in any case, so that the
// collector does not run without a pause.
func (g *Guard) setSoftLimit(sockets int64) {
	debug.SetMemoryLimit(min(g.ownSoftLimit, max(int64(collectAt*float64(g.limit))-sockets, g.limit/4)))
	g.softLimitLowered.Store(sockets > 0)
}

// liveBytes returns the memory that a garbage collection would not free, as of the last collection.
func liveBytes() (sum int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/metadata/other:bytes"},
	}
	metrics.Read(samples)
	for _, sample := range samples {
		sum += int64(sample.Value.Uint64())
	}
	return sum
}
