package server

import (
	"context"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/openfiles"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

const (
	// spareFiles is how many descriptors are held open only to be given up. If the limit is lowered below what is open
	// already, they are all that the process has to work with until calls end.
	spareFiles = 32
	// watchInterval is how often the limit is read while no request arrives.
	watchInterval = 250 * time.Millisecond
)

// FileBudget keeps calls from using up the process's limit of open files. It leaves a reserve for starting and stopping
// replicas, for storing files, and for requests that are not calls. All servers of a process share one.
//
// Connections and calls are counted as they come and go. All other descriptors, such as those of replicas and of idle
// connections to them, are measured now and then.
type FileBudget struct {
	// IsCall reports whether a request may last long and need a second descriptor. Only such requests are refused.
	IsCall func(*http.Request) bool
	// Forwarded, if set, returns how many calls have their connection to a replica already. Without it, each of those
	// connections is counted twice.
	Forwarded func() int

	conns, calls, others atomic.Int64
	refused              atomic.Uint64

	measuring  sync.Mutex // guards the fields below
	measuredAt time.Time
	// measuringTook is how long the last measurement took.
	measuringTook time.Duration
}

// Refused returns how many calls and connections have been refused for lack of descriptors.
func (f *FileBudget) Refused() uint64 { return f.refused.Load() }

// reserveOf returns how many descriptors calls must leave free under a limit.
func reserveOf(limit int) int { return min(max(limit/8, 64), 512, limit/2) }

// free returns the limit, and how many descriptors would be left under it if every call had its second one.
func (f *FileBudget) free() (free, limit int) {
	limit = openfiles.Limit()
	if f.measuring.TryLock() {
		f.measureIfStale(limit)
		f.measuring.Unlock()
	}
	return limit - f.used(), limit
}

func (f *FileBudget) used() int { return int(f.others.Load() + f.conns.Load() + f.calls.Load()) }

// measureIfStale counts the other descriptors, more often once half of the limit is in use.
func (f *FileBudget) measureIfStale(limit int) {
	maxAge := time.Second
	if f.used() > limit/2 {
		maxAge = 10 * time.Millisecond
	}
	start := time.Now()
	// Measuring is slow where many descriptors have to be listed, and must not take much of a core.
	if start.Sub(f.measuredAt) < max(maxAge, min(20*f.measuringTook, time.Second)) {
		return
	}
	conns := int(f.conns.Load())
	open, err := openfiles.Count()
	if openfiles.Exhausted(err) {
		open = max(limit, f.used())
	} // After any other error, as where there is no /proc, only connections and calls are counted.
	others := open - conns
	if f.Forwarded != nil && open+int(f.calls.Load()) > limit/2 {
		others -= f.Forwarded()
	}
	f.others.Store(int64(max(others, 0)))
	f.measuredAt, f.measuringTook = time.Now(), time.Since(start)
}

// Watch holds the spare descriptors until the context ends. It gives them up while calls are near their limit.
func (f *FileBudget) Watch(ctx context.Context) {
	var spares []*os.File
	release := func() {
		for _, spare := range spares {
			_ = spare.Close() // Nothing was written to it.
		}
		spares = nil
	}
	defer release()
	for more := true; more; more = pause.For(ctx, watchInterval) {
		switch free, limit := f.free(); {
		case free < reserveOf(limit)+spareFiles:
			release()
		case free > limit/2+spareFiles:
			for len(spares) < spareFiles {
				spare, err := os.Open(os.DevNull)
				if err != nil {
					break // The next round tries again.
				}
				spares = append(spares, spare)
			}
		}
	}
}
