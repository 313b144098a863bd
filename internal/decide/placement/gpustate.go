package placement

import (
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// gpuState is one GPU in a ledger, with its bookings and their sums.
type gpuState struct {
	// Usage.Booked adds up the bookings that are not parked now.
	model.Usage
	bookings []model.Booking
	// exclusionTag is a copy of the first booking's exclusion tag. Reading the tag from bookings would slow a scan of
	// all GPUs.
	exclusionTag string
	// neverParked adds up the bookings that cannot be parked.
	neverParked slice.Size
	// allAwake adds up all bookings, as if none were parked.
	allAwake slice.Size
	// largestParked is the most compute and the most memory that any one parked booking needs to wake.
	largestParked slice.Size
	// nodeHostMemory adds up the host memory that is set aside for parking on the GPU's node. The node's GPUs share it.
	nodeHostMemory *slice.Bytes
	// nodeIndex numbers the GPU's node among the ledger's nodes, from 0.
	nodeIndex int
	bucket    *gpuBucket
	// later is the same GPU in the Later ledger. It is set only in the Now ledger of a Room.
	later *gpuState
}

// recount computes the sums anew after the bookings have changed.
func (g *gpuState) recount() {
	g.bucket.bookingsChanged(g.Replicas, len(g.bookings))
	g.Replicas = len(g.bookings)
	g.Mode, g.exclusionTag = "", ""
	if g.Replicas > 0 {
		g.exclusionTag = g.bookings[0].Tags.Exclusion
	}
	var booked, neverParked, allAwake, largestParked slice.Size
	for i := range g.bookings {
		b := &g.bookings[i]
		g.Mode = b.Mode
		allAwake = plus(allAwake, b.Size)
		if b.Parked {
			largestParked.Compute = max(largestParked.Compute, b.Compute)
			largestParked.Memory = max(largestParked.Memory, b.Memory)
			continue
		}
		booked = plus(booked, b.Size)
		if !b.Parkable {
			neverParked = plus(neverParked, b.Size)
		}
	}
	g.Booked = booked
	g.neverParked = neverParked
	g.allAwake = allAwake
	g.largestParked = largestParked
}

func plus(a, b slice.Size) slice.Size {
	return slice.Size{Compute: a.Compute + b.Compute, Memory: a.Memory + b.Memory}
}

// freeMemory gives the memory that is neither booked nor used by other programs. It is negative if other programs use
// memory that is booked.
func (g *gpuState) freeMemory() slice.Bytes { return g.Memory - g.UsedByOthers - g.Booked.Memory }

// fitTogether tells whether the sum of two sizes is within the GPU's compute and memory.
func (g *gpuState) fitTogether(a, b slice.Size) bool {
	return a.Compute+b.Compute <= slice.Whole && a.Memory+b.Memory <= g.Memory
}

// mustTakeTurns tells whether one more booking of that size could not be awake together with all the others.
func (g *gpuState) mustTakeTurns(size slice.Size) bool {
	return !g.fitTogether(plus(g.allAwake, slice.Size{Memory: g.UsedByOthers}), size)
}

// leavesRoomToWake tells whether, with one more booking of that size, each parked replica could still wake beside the
// replicas that never park. The parks argument says whether the new booking can itself be parked.
func (g *gpuState) leavesRoomToWake(size slice.Size, parks bool) bool {
	if parks {
		return g.fitTogether(g.neverParked, size)
	}
	return g.fitTogether(plus(g.neverParked, g.largestParked), size)
}

func (g *gpuState) hasAffinityTag(tag string) bool {
	return slices.ContainsFunc(g.bookings, func(b model.Booking) bool { return b.Tags.Affinity == tag })
}

func (g *gpuState) hasAntiAffinityTag(tag string) bool {
	return slices.ContainsFunc(g.bookings, func(b model.Booking) bool { return b.Tags.AntiAffinity == tag })
}
