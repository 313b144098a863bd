package placement

import (
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// gpuState is one GPU in a ledger, with its bookings and their sums.
type gpuState struct {
	// Usage.Booked adds up the bookings that are not parked now, the residuals of those that are, and setAside.
	model.Usage
	bookings []model.Booking
	// exclusionTag is a copy of the first booking's exclusion tag. Reading the tag from bookings would slow a scan of
	// all GPUs.
	exclusionTag string
	// pinned adds up the bookings that never give way.
	pinned slice.Size
	// setAside is free room that no replica may take. See Ledger.SetAside.
	setAside slice.Size
	// allAwake adds up all bookings, as if none were parked.
	allAwake slice.Size
	// largestParked is the most compute and the most memory that any one parked booking needs to wake.
	largestParked slice.Size
	// awake and parked say which kinds of booking are in each state.
	awake, parked presence
	// position numbers the GPU in the ledger, and nodeIndex its node among the ledger's nodes, both from 0.
	position, nodeIndex int
	bucket              *gpuBucket
	// links is GPU.Links in a form that is quick to read. It is filled in on first use.
	links map[string]model.Link
	// later is the same GPU in the Later ledger. It is set only in the Now ledger of a Room.
	later *gpuState
}

// presence says which kinds of booking a GPU has. Sums alone cannot keep whole GPUs to one replica, since a time share
// may ask for no guaranteed compute at all.
type presence struct{ any, onSeveralGPUs bool }

func (p *presence) add(b *model.Booking) {
	p.any, p.onSeveralGPUs = true, p.onSeveralGPUs || len(b.GPUs) > 1
}

// excludes tells whether one more booking could not be awake beside these, as it or one of them takes the GPU whole.
func (p presence) excludes(onSeveralGPUs bool) bool { return p.onSeveralGPUs || p.any && onSeveralGPUs }

// recount computes the sums anew after the bookings have changed.
func (g *gpuState) recount() {
	g.bucket.bookingsChanged(g.Replicas, len(g.bookings))
	g.Replicas = len(g.bookings)
	g.Mode, g.exclusionTag = "", ""
	if g.Replicas > 0 {
		g.exclusionTag = g.bookings[0].Tags.Exclusion
	}
	var pinned, allAwake, largestParked slice.Size
	booked := g.setAside
	g.ParkedMemory = 0
	g.awake, g.parked = presence{}, presence{}
	for i := range g.bookings {
		b := &g.bookings[i]
		g.Mode = b.Mode
		allAwake = plus(allAwake, b.Size)
		if b.Parked || b.KeepsHostMemory {
			g.ParkedMemory += b.Memory
		}
		if b.Parked {
			largestParked.Compute = max(largestParked.Compute, b.Compute)
			largestParked.Memory = max(largestParked.Memory, b.Memory)
			booked.Memory += b.Residual
			g.parked.add(b)
			continue
		}
		booked = plus(booked, b.Size)
		g.awake.add(b)
		if !b.Parkable && !b.GivesWay {
			pinned = plus(pinned, b.Size)
		}
	}
	g.Booked = booked
	g.pinned = pinned
	g.allAwake = allAwake
	g.largestParked = largestParked
}

func plus(a, b slice.Size) slice.Size {
	return slice.Size{Compute: a.Compute + b.Compute, Memory: a.Memory + b.Memory}
}

// freeMemory gives the memory that is neither booked nor used by other programs. It is negative if other programs use
// memory that is booked.
func (g *gpuState) freeMemory() slice.Bytes { return g.Memory - g.UsedByOthers - g.Booked.Memory }

func (g *gpuState) free() slice.Size {
	return slice.Size{Compute: slice.Whole - g.Booked.Compute, Memory: g.freeMemory()}
}

// fitTogether tells whether the sum of two sizes is within the GPU's compute and memory.
func (g *gpuState) fitTogether(a, b slice.Size) bool {
	return a.Compute+b.Compute <= slice.Whole && a.Memory+b.Memory <= g.Memory
}

// mustTakeTurns tells whether one more booking of that size could not be awake together with all the others.
func (g *gpuState) mustTakeTurns(size slice.Size) bool {
	return !g.fitTogether(plus(g.allAwake, slice.Size{Memory: g.UsedByOthers}), size)
}

// leavesRoomToWake tells whether, with one more booking of that size, each parked replica could still wake beside the
// pinned replicas. The givesWay argument says that the new booking is not pinned itself.
func (g *gpuState) leavesRoomToWake(size slice.Size, givesWay bool) bool {
	if givesWay {
		return g.fitTogether(g.pinned, size)
	}
	return g.fitTogether(plus(g.pinned, g.largestParked), size)
}

func (g *gpuState) hasAffinityTag(tag string) bool {
	return slices.ContainsFunc(g.bookings, func(b model.Booking) bool { return b.Tags.Affinity == tag })
}

func (g *gpuState) hasAntiAffinityTag(tag string) bool {
	return slices.ContainsFunc(g.bookings, func(b model.Booking) bool { return b.Tags.AntiAffinity == tag })
}
