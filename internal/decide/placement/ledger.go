// Package placement decides which GPU a replica runs on. A Ledger adds up what is booked on each GPU, finds the best GPU
// for a new replica, and explains to the user why no GPU has room. The package does no I/O.
package placement

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// MaxReplicas is the most replicas that one GPU takes, parked ones included.
	MaxReplicas = 256
	// MaxMPSClients is the most spatial replicas that one GPU takes, which is how many clients one MPS server accepts.
	// A spatial replica stays a client while it is parked.
	MaxMPSClients = 48
)

// Ledger keeps the bookings of a fleet of GPUs.
type Ledger struct {
	// gpus is sorted by node.
	gpus      []*gpuState
	byUUID    map[string]*gpuState
	nodeCount int
	buckets   []*gpuBucket
	// pools is built by allPools.
	pools []*pool
}

// NewLedger makes a ledger with nothing booked. A GPU that is listed twice counts once.
func NewLedger(gpus []model.GPU) *Ledger {
	l := &Ledger{byUUID: make(map[string]*gpuState, len(gpus))}
	for _, gpu := range gpus {
		if l.byUUID[gpu.UUID] == nil {
			g := &gpuState{Usage: model.Usage{GPU: gpu}}
			l.byUUID[gpu.UUID] = g
			l.gpus = append(l.gpus, g)
		}
	}
	// A tie in placement goes to the first GPU, so the order must not depend on how a cache lists its nodes.
	slices.SortStableFunc(l.gpus, func(a, b *gpuState) int { return cmp.Compare(a.Node, b.Node) })
	for i, g := range l.gpus {
		if i == 0 || g.Node != l.gpus[i-1].Node {
			l.nodeCount++
		}
		g.position, g.nodeIndex = i, l.nodeCount-1
		l.addToBucket(g)
	}
	return l
}

// Book records a booking on each of its GPUs. It takes no room on a GPU that the ledger does not know.
func (l *Ledger) Book(b model.Booking) {
	for _, uuid := range b.GPUs {
		if g := l.byUUID[uuid]; g != nil {
			g.bookings = append(g.bookings, b)
			g.recount()
		}
	}
}

// Release removes one booking that is equal to b from each of b's GPUs.
func (l *Ledger) Release(b model.Booking) {
	for _, uuid := range b.GPUs {
		g := l.byUUID[uuid]
		if g == nil {
			continue
		}
		if i := slices.IndexFunc(g.bookings, b.Equal); i >= 0 {
			g.bookings = slices.Delete(g.bookings, i, i+1)
			g.recount()
		}
	}
}

// Free gives the compute and memory of a GPU that a new replica could take. It is zero for an unknown GPU.
func (l *Ledger) Free(uuid string) slice.Size {
	if g := l.byUUID[uuid]; g != nil {
		return g.free()
	}
	return slice.Size{}
}

// SetAside keeps replicas out of a GPU's free room, or out of that much of it.
func (l *Ledger) SetAside(uuid string, size slice.Size) {
	if g := l.byUUID[uuid]; g != nil {
		free := g.free()
		g.setAside.Compute += max(min(size.Compute, free.Compute), 0)
		g.setAside.Memory += max(min(size.Memory, free.Memory), 0)
		g.recount()
	}
}

// Swap replaces one booking with another.
func (l *Ledger) Swap(from, to model.Booking) {
	l.Release(from)
	l.Book(to)
}

// AllowsChange tells whether there is room for an existing booking to change its size, or to be woken, on the GPUs where
// it is. The booking from must be in the ledger, and stays there.
func (l *Ledger) AllowsChange(from, to model.Booking) bool {
	l.Release(from)
	defer l.Book(from)
	// Memory that other programs use matters only for a wake. A replica that is awake has its memory already.
	wakes := from.Parked && !to.Parked
	for _, uuid := range to.GPUs {
		g := l.byUUID[uuid]
		switch {
		case g == nil:
			return false
		case wakes && to.Memory > g.freeMemory():
			return false
		case !to.Parked && (!g.fitTogether(g.Booked, to.Size) || g.awake.excludes(to.OnSeveralGPUs())):
			return false
		case !g.leavesRoomToWake(to.Size, to.Parkable || to.GivesWay):
			return false
		}
	}
	return true
}

// Overbooked tells whether one of a booking's GPUs has more memory or more replicas booked than it can take.
func (l *Ledger) Overbooked(b model.Booking) bool {
	return slices.ContainsFunc(b.GPUs, func(uuid string) bool {
		g := l.byUUID[uuid]
		return g != nil && (g.freeMemory() < 0 || g.Replicas > MaxReplicas || g.Replicas > MaxMPSClients && g.Mode == slice.Spatial)
	})
}

// MustTakeTurns tells whether a new booking would use room that parked replicas need when they wake.
func (l *Ledger) MustTakeTurns(b model.Booking) bool {
	return slices.ContainsFunc(b.GPUs, func(uuid string) bool {
		g := l.byUUID[uuid]
		return g.mustTakeTurns(b.Size) || g.parked.excludes(b.OnSeveralGPUs())
	})
}

// HasRoomFor tells whether the room that a booking takes while it is awake is free on each of its GPUs.
func (l *Ledger) HasRoomFor(b model.Booking) bool {
	return !slices.ContainsFunc(b.GPUs, func(uuid string) bool {
		g := l.byUUID[uuid]
		return g == nil || b.Compute > g.free().Compute || b.Memory > g.freeMemory() || g.awake.excludes(b.OnSeveralGPUs())
	})
}

// countByNode counts how many of the GPUs each node has, by the nodes' indexes. A GPU counts as often as it is listed.
func (l *Ledger) countByNode(uuids []string) []int {
	counts := make([]int, l.nodeCount)
	for _, uuid := range uuids {
		if g := l.byUUID[uuid]; g != nil {
			counts[g.nodeIndex]++
		}
	}
	return counts
}

// GPU finds a GPU by its UUID, and gives the zero value for an unknown one.
func (l *Ledger) GPU(uuid string) model.GPU {
	if g := l.byUUID[uuid]; g != nil {
		return g.GPU
	}
	return model.GPU{}
}

// OthersUseBookedMemory tells whether programs other than the replicas use so much of a GPU's memory that too little is
// left for its bookings.
func (l *Ledger) OthersUseBookedMemory(uuid string) bool {
	g := l.byUUID[uuid]
	return g != nil && g.UsedByOthers > 0 && g.freeMemory() < 0
}

// Usage lists every GPU with what is booked on it.
func (l *Ledger) Usage() []model.Usage {
	usage := make([]model.Usage, len(l.gpus))
	for i, g := range l.gpus {
		usage[i] = g.Usage
	}
	return usage
}
