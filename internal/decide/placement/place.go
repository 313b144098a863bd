package placement

import (
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Want is a replica that needs a GPU.
type Want struct {
	slice.Ask
	// OnNode, where set, tells whether the replica may run on a node, and Mounts whether it can have its volumes there.
	OnNode, Mounts func(node string) bool
	// Unbound gives the scheduler's reason for each node that it could not bind such a replica to.
	Unbound map[string]string
	// Not, where set, is a GPU to keep off.
	Not string
	// Siblings are the GPUs of its function's other replicas, by UUID, once for each.
	Siblings []string
	// Near counts, by node, the functions there that it calls or is called by.
	Near map[string]int
}

// fit is how well a GPU suits a replica. Less is better, field by field.
type fit struct {
	// shared says that the room is that of parked replicas.
	shared bool
	// far counts the functions on the GPU's node that it calls or is called by, as a negative number.
	far int
	// opens is the size of a GPU that is empty, and 0 for one that is in use.
	opens slice.Bytes
	// siblings counts the function's replicas on the GPU's node.
	siblings int
	// left is the room that would remain: the free parts of compute and of memory, added up.
	left float64
}

func (f fit) beats(other fit) bool {
	if f.shared != other.shared {
		return other.shared
	}
	if f.far != other.far {
		return f.far < other.far
	}
	if f.opens != other.opens {
		return f.opens < other.opens
	}
	return f.siblings < other.siblings || f.siblings == other.siblings && f.left < other.left
}

// Place picks a GPU where the replica need not take turns, and then the node with the most of its group's neighbours.
// There it picks a GPU that is in use over an empty one, so that whole GPUs stay free for large slices. Among those,
// it picks the node with the fewest of the function's replicas, and then the GPU that the slice fills best.
// It books nothing. Its error says, in words for the user, why no GPU will do.
func (l *Ledger) Place(want Want) (model.Booking, error) {
	booking, found := l.Find(want)
	if !found {
		return booking, l.explain(&want)
	}
	return booking, nil
}

// Fits tells whether one GPU would take the replica.
func (l *Ledger) Fits(uuid string, want Want) bool {
	a := l.byUUID[uuid]
	return a != nil && a.refuses(&want, l.tagTaken(&want)) == accepted
}

// Booking gives what the replica would hold of a GPU.
func (w *Want) Booking(gpu model.GPU) model.Booking {
	b := model.Booking{GPUs: model.GPUList{gpu.UUID}, Size: w.On(gpu.Memory), Mode: w.Mode, Tags: w.Tags, Parks: w.ParkAfter > 0 && gpu.CanPark()}
	if w.Mode == slice.Temporal {
		b.Limit = w.Limit
	}
	return b
}

// tagTaken tells whether the replica's affinity tag has a GPU already. A cordon or an agent's restart frees no tag,
// or its replicas would stay apart for good.
func (l *Ledger) tagTaken(want *Want) bool {
	return want.Tags.Affinity != "" && slices.ContainsFunc(l.accounts, func(a *account) bool {
		return a.Fault == "" && !a.Lost && a.holdsAffinity(want.Tags.Affinity)
	})
}

// Find is Place without the words.
func (l *Ledger) Find(want Want) (model.Booking, bool) {
	var (
		best     *account
		bestFit  fit
		siblings = make([]int, l.nodes)
		tagTaken = l.tagTaken(&want)
	)
	for _, uuid := range want.Siblings {
		if a := l.byUUID[uuid]; a != nil {
			siblings[a.node]++
		}
	}
	// The rules cost far more than the sums, so only a GPU that would be the best so far is held against them.
	var size slice.Size
	for i, shelf := range l.shelves {
		first := shelf.accounts[0]
		if i == 0 || first.Memory != l.shelves[i-1].accounts[0].Memory {
			size = want.On(first.Memory)
		}
		ofNode := fit{siblings: siblings[first.node], far: -want.Near[first.Node]}
		opening := ofNode
		opening.opens = first.Memory
		if !shelf.hasGap(size) && (shelf.empty == 0 || best != nil && !opening.beats(bestFit)) {
			continue
		}
		for _, a := range shelf.accounts {
			if a.lacks(size) != accepted {
				continue
			}
			if f := a.fit(size, ofNode); (best == nil || f.beats(bestFit)) && a.refuses(&want, tagTaken) == accepted {
				best, bestFit = a, f
			}
		}
	}
	if best == nil {
		return model.Booking{}, false
	}
	return want.Booking(best.GPU), true
}

// CouldHold refuses a slice that none of these GPUs could take even when empty and healthy.
// With no GPU known there is nothing to judge by, and it refuses nothing.
func CouldHold(gpus []model.GPU, ask slice.Ask) error {
	if len(gpus) == 0 {
		return nil
	}
	ledger := NewLedger(gpus)
	for _, a := range ledger.accounts {
		a.Fault, a.Unavailable, a.HeldByOthers = "", "", 0
	}
	_, err := ledger.Place(Want{Ask: ask})
	return err
}

// refuses gives the most lasting reason for which the GPU cannot take the replica.
func (a *account) refuses(want *Want, tagTaken bool) reason {
	size := want.On(a.Memory)
	switch {
	case want.UUID != "" && want.UUID != a.UUID:
		return otherUUID
	case want.Model != "" && !strings.Contains(strings.ToLower(a.Model), strings.ToLower(want.Model)):
		return otherModel
	case size.Memory > a.Memory:
		return tooSmall
	case want.Mode == slice.Spatial && a.NoMPS:
		return noMPS
	case !a.Available():
		return unavailable
	case want.OnNode != nil && !want.OnNode(a.Node):
		return otherNode
	case want.Mounts != nil && !want.Mounts(a.Node):
		return noVolume
	case want.Unbound[a.Node] != "":
		return unbound
	case want.Not == a.UUID:
		return kept
	case tagTaken && !a.holdsAffinity(want.Tags.Affinity):
		return affinityElsewhere
	}
	why := a.crowds(want, size)
	if why == accepted && a.later != nil && a.later.crowds(want, size) != accepted {
		return kept
	}
	return why
}

// crowds gives the reason for which the GPU's other replicas leave no place for this one.
func (a *account) crowds(want *Want, size slice.Size) reason {
	switch {
	case a.Replicas > 0 && a.bookings[0].Tags.Exclusion != want.Tags.Exclusion:
		return excluded
	case want.Tags.AntiAffinity != "" && a.holdsAntiAffinity(want.Tags.AntiAffinity):
		return antiAffinity
	case a.ParkMemory > 0 && *a.host+want.Booking(a.GPU).HostMemory() > a.ParkMemory:
		return littleHostMemory
	case a.lacks(size) != accepted:
		return a.lacks(size)
	case a.Replicas > 0 && a.Mode != want.Mode:
		return otherMode
	case !a.letsWake(want.Booking(a.GPU)):
		return keptForParked
	}
	return accepted
}

func (a *account) lacks(size slice.Size) reason {
	switch {
	case a.Booked.Compute+size.Compute > slice.Whole:
		return littleCompute
	case a.Booked.Memory+size.Memory > a.Memory:
		return littleMemory
	case size.Memory > a.freeMemory():
		return heldByOthers
	case a.Replicas >= MaxReplicas:
		return manyReplicas
	}
	return accepted
}

func (a *account) holdsAffinity(tag string) bool {
	return slices.ContainsFunc(a.bookings, func(b model.Booking) bool { return b.Tags.Affinity == tag })
}

func (a *account) holdsAntiAffinity(tag string) bool {
	return slices.ContainsFunc(a.bookings, func(b model.Booking) bool { return b.Tags.AntiAffinity == tag })
}

// fit completes what is known of the GPU's node.
func (a *account) fit(size slice.Size, f fit) fit {
	if a.Replicas == 0 {
		f.opens = a.Memory
		return f
	}
	f.shared = a.shared(size)
	f.left = (slice.Whole - a.Booked.Compute - size.Compute).Fraction() + float64(a.freeMemory()-size.Memory)/float64(a.Memory)
	return f
}
