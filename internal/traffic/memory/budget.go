// Package memory bounds the memory that calls take. Bodies share one Budget, and large request heads another. A Guard
// watches the whole process, and has calls refused before the kernel would kill it.
package memory

import (
	"net/http"
	"sync/atomic"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// These are the default sizes of the two budgets, in bytes.
const (
	DefaultBodies = 256 << 20
	DefaultHeads  = 32 << 20
)

// Share is how many eighths of a budget may be in use once a request for memory has been granted. What matters less
// gets a smaller share, and so cannot shut out what matters more.
type Share int64

const (
	// Optional is the share for bytes that a call can do without, such as a copy for a retry.
	Optional Share = 4
	// Large is the share for a body of over 1 MiB that has to be held.
	Large Share = 6
	// Medium is the share for such a body of over 64 KiB.
	Medium Share = 7
	// Small is the whole budget.
	Small Share = 8
)

// ShareFor returns the share for a body of this size that has to be held.
func ShareFor(size int64) Share {
	switch {
	case size > 1<<20:
		return Large
	case size > 64<<10:
		return Medium
	}
	return Small
}

// Budget is an amount of memory that calls take parts of. It never makes a call wait, because partly read bodies that
// waited for each other's memory would deadlock. It is safe for concurrent use.
type Budget struct {
	limit int64
	used  atomic.Int64
	guard *Guard
	// full is the refusal for a call that finds no room.
	full error
}

// NewBodyBudget returns the budget for all request bodies. flag is the name of the flag that has set its limit.
func NewBodyBudget(limit int64, flag string, guard *Guard) *Budget {
	return &Budget{limit: limit, guard: guard, full: refusal.New(http.StatusTooManyRequests,
		"the bodies of other calls leave no room for this one in %d bytes, which is the limit (--%s); try again",
		limit, flag)}
}

// Limit returns the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Used returns how many bytes are taken.
func (b *Budget) Used() int64 { return b.used.Load() }

// Guard returns the guard of the process that the budget is a part of, or nil.
func (b *Budget) Guard() *Guard { return b.guard }

// Full returns the refusal for a call that finds no room.
func (b *Budget) Full() error { return b.full }

// HasRoom reports whether so many more bytes would now fit in the share.
func (b *Budget) HasRoom(bytes int64, share Share) bool { return b.Used()+bytes <= b.ceiling(share) }

func (b *Budget) ceiling(share Share) int64 { return b.limit / 8 * int64(share) }

// Take takes memory, or returns the refusal that says why there is none.
func (b *Budget) Take(bytes int64, share Share) error {
	// Small calls cannot use up the process's memory faster than the guard stops admitting them.
	if share != Small && b.guard.isShort() {
		return b.guard.short
	}
	for {
		used := b.Used()
		if used+bytes > b.ceiling(share) {
			return b.full
		}
		if b.used.CompareAndSwap(used, used+bytes) {
			return nil
		}
	}
}

// Release gives back memory that was taken.
func (b *Budget) Release(bytes int64) { b.used.Add(-bytes) }
