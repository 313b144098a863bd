package fleet

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// This file has the order in which functions get room.

// Ranks order the functions that need room for their minimum, the lowest rank first. See rank.
const (
	rankEmptiedByUpdate = -1
	rankInUse           = math.MaxInt - 3
	rankUnused          = math.MaxInt - 2
	rankPrewarmed       = math.MaxInt - 1
	rankOrdinary        = math.MaxInt
)

// rank puts first the functions that have just freed room of their own, since they would otherwise lose that room.
// Their rank is the number of replicas that they have left. So a function that has run and now has no replica comes
// first, and then a function that has stopped replicas for its update. Of the functions with no replica, one whose update
// is under way goes first: it has just stopped its last replica, while the others may have been without room for long.
// A prewarmed function with no replica comes after all those, so that it never takes its caller's room.
// Functions that give way and have no replica, as after a restart, follow the pinned ones, which could not take their
// room back. Among them, those in use are first.
// The compare phase must have run.
func rank(f *functionState) int {
	spec := f.spec
	left := len(f.replicas.Current) + len(f.replicas.Old)
	switch {
	case spec.ReadyRevision == "" || f.isTemporaryCopy():
		return rankOrdinary
	case left == 0 && f.givesWay() && f.inUse:
		return rankInUse
	case left == 0 && f.prewarmedAndUnused():
		return rankPrewarmed
	case left == 0 && f.givesWay():
		return rankUnused
	case left == 0 && spec.ReadyRevision != spec.Revision && spec.FailedRevision != spec.Revision:
		return rankEmptiedByUpdate
	case left == 0, spec.ReadyRevision != spec.Revision && left < spec.Replicas:
		return left
	}
	return rankOrdinary
}

func sortByAge(functions []*functionState)      { slices.SortFunc(functions, byAge) }
func sortByPriority(functions []*functionState) { slices.SortStableFunc(functions, byPriority) }

// byAge puts the oldest function first. A group's members stay together, in the group's own order.
func byAge(a, b *functionState) int {
	m, n := &a.member, &b.member
	return cmp.Or(m.created.Compare(n.created), m.Group.Compare(n.Group), cmp.Compare(m.Index, n.Index))
}

// byPriority orders functions by rank, and functions of equal rank by age.
func byPriority(a, b *functionState) int {
	return cmp.Or(cmp.Compare(rank(a), rank(b)), byAge(a, b))
}

// byShare puts first the function with the smallest share of the GPUs.
func byShare(a, b *functionState) int {
	return cmp.Or(cmp.Compare(a.share, b.share), byPriority(a, b))
}

// allocationOrder yields a function once for each replica that it needs room for. The functions must be sorted by
// priority. First every function gets its minimum, in that order. Then each extra replica goes to the function that has
// the smallest share at that moment.
//
// For each function that is yielded, the caller must start a replica, promise one room, or close the request.
func allocationOrder(functions []*functionState) iter.Seq[*functionState] {
	return func(yield func(*functionState) bool) {
		for _, f := range functions {
			for f.request.needsRoom() && f.belowMinimum() {
				if !yield(f) {
					return
				}
			}
		}
		queue := slices.DeleteFunc(slices.Clone(functions), func(f *functionState) bool { return !f.request.needsRoom() })
		slices.SortFunc(queue, byShare)
		for len(queue) > 0 {
			f := queue[0]
			queue = queue[1:]
			if !yield(f) {
				return
			}
			if f.request.needsRoom() {
				position, _ := slices.BinarySearchFunc(queue, f, byShare)
				queue = slices.Insert(queue, position, f)
			}
		}
	}
}
