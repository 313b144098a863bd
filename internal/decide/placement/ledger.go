// Package placement decides which GPU a replica runs on, and keeps the sum of what is booked.
// It is pure, and imports only pkg/slice.
package placement

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// MaxReplicas is how many clients one MPS server takes.
const MaxReplicas = 48

// account is one GPU's page of the ledger.
type account struct {
	model.Usage
	bookings []model.Booking
	// fixed adds up the bookings that never park, and all every one. Parked is the most that any parked one needs to wake.
	fixed, all, parked slice.Size
	// host adds up the memory of all its node's bookings that park.
	host *slice.Bytes
	// node numbers its node among the ledger's.
	node  int
	shelf *shelf
	// later, where set, is the same GPU in a Room's other ledger.
	later *account
}

// Ledger holds the bookings of a fleet of GPUs.
type Ledger struct {
	accounts []*account
	byUUID   map[string]*account
	nodes    int
	shelves  []*shelf
}

// NewLedger makes a ledger with nothing booked.
func NewLedger(gpus []model.GPU) *Ledger {
	l := &Ledger{byUUID: make(map[string]*account, len(gpus))}
	for _, gpu := range gpus {
		if l.byUUID[gpu.UUID] == nil {
			l.byUUID[gpu.UUID] = &account{Usage: model.Usage{GPU: gpu}}
			l.accounts = append(l.accounts, l.byUUID[gpu.UUID])
		}
	}
	// Ties go to the first GPU, so the order must not depend on how a cache lists its nodes.
	slices.SortStableFunc(l.accounts, func(a, b *account) int { return cmp.Compare(a.Node, b.Node) })
	for i, a := range l.accounts {
		if i == 0 || a.Node != l.accounts[i-1].Node {
			l.nodes, a.host = l.nodes+1, new(slice.Bytes)
		} else {
			a.host = l.accounts[i-1].host
		}
		a.node = l.nodes - 1
		l.shelve(a)
	}
	return l
}

// Book records a booking on each of its GPUs. It takes no room on a GPU that the ledger does not know.
func (l *Ledger) Book(b model.Booking) {
	for _, uuid := range b.GPUs {
		if a := l.byUUID[uuid]; a != nil {
			a.bookings = append(a.bookings, b)
			*a.host += hostMemoryPerGPU(b)
			a.sum()
		}
	}
}

// Release takes back one booking equal to b.
func (l *Ledger) Release(b model.Booking) {
	for _, uuid := range b.GPUs {
		a := l.byUUID[uuid]
		if a == nil {
			continue
		}
		if i := slices.IndexFunc(a.bookings, b.Equal); i >= 0 {
			a.bookings = slices.Delete(a.bookings, i, i+1)
			*a.host -= hostMemoryPerGPU(b)
			a.sum()
		}
	}
}

func hostMemoryPerGPU(b model.Booking) slice.Bytes { return b.HostMemory() / slice.Bytes(len(b.GPUs)) }

// Swap puts one booking in another's place.
func (l *Ledger) Swap(from, to model.Booking) {
	l.Release(from)
	l.Book(to)
}

// Allows tells whether a replica's booking may change its size, or be woken, on the GPUs where it is.
func (l *Ledger) Allows(from, to model.Booking) bool {
	l.Release(from)
	defer l.Book(from)
	// A replica that is awake has its memory already, so what others hold is no reason to move it.
	needsMemory := from.Parked && !to.Parked
	for _, uuid := range to.GPUs {
		a := l.byUUID[uuid]
		switch {
		case a == nil, needsMemory && to.Memory > a.freeMemory():
			return false
		case !to.Parked && !a.holds(a.Booked, to.Size), !a.letsWake(to):
			return false
		}
	}
	return true
}

// Shared tells whether a new booking would have to take turns with parked replicas.
func (l *Ledger) Shared(b model.Booking) bool {
	return slices.ContainsFunc(b.GPUs, func(uuid string) bool { return l.byUUID[uuid].shared(b.Size) })
}

func (a *account) shared(size slice.Size) bool {
	return !a.holds(plus(a.all, slice.Size{Memory: a.HeldByOthers}), size)
}

// freeMemory is what is neither booked nor held by others. It is negative where others hold memory that is booked.
func (a *account) freeMemory() slice.Bytes { return a.Memory - a.HeldByOthers - a.Booked.Memory }

func (a *account) sum() {
	a.shelf.changed(a.Replicas, len(a.bookings))
	a.Usage, a.fixed, a.all, a.parked = model.Usage{GPU: a.GPU, Replicas: len(a.bookings)}, slice.Size{}, slice.Size{}, slice.Size{}
	for _, b := range a.bookings {
		if a.Mode, a.all = b.Mode, plus(a.all, b.Size); b.Parked {
			a.parked = slice.Size{Compute: max(a.parked.Compute, b.Compute), Memory: max(a.parked.Memory, b.Memory)}
			continue
		}
		if a.Booked = plus(a.Booked, b.Size); !b.Parks {
			a.fixed = plus(a.fixed, b.Size)
		}
	}
}

func plus(a, b slice.Size) slice.Size {
	return slice.Size{Compute: a.Compute + b.Compute, Memory: a.Memory + b.Memory}
}

func (a *account) holds(one, other slice.Size) bool {
	return one.Compute+other.Compute <= slice.Whole && one.Memory+other.Memory <= a.Memory
}

// letsWake tells whether, with one more booking, each parked replica still fits beside those that never park.
func (a *account) letsWake(b model.Booking) bool {
	if b.Parks {
		return a.holds(a.fixed, b.Size)
	}
	return a.holds(plus(a.fixed, a.parked), b.Size)
}

// GPU finds a card by its UUID, and gives the zero value for an unknown one.
func (l *Ledger) GPU(uuid string) model.GPU {
	if a := l.byUUID[uuid]; a != nil {
		return a.GPU
	}
	return model.GPU{}
}

// Overrun tells whether other programs hold memory of a GPU that is booked.
func (l *Ledger) Overrun(uuid string) bool {
	a := l.byUUID[uuid]
	return a != nil && a.HeldByOthers > 0 && a.freeMemory() < 0
}

// Usage lists every GPU with what is booked on it.
func (l *Ledger) Usage() []model.Usage {
	usage := make([]model.Usage, len(l.accounts))
	for i, a := range l.accounts {
		usage[i] = a.Usage
	}
	return usage
}
