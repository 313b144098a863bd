package placement

import (
	"fmt"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Want describes a replica that needs a GPU.
type Want struct {
	slice.Ask
	// GivesWay says that the replica may be parked or stopped for others.
	GivesWay bool
	// OnNode, where set, tells whether the replica may run on a node.
	OnNode func(node string) bool
	// Mounts, where set, tells whether the replica can have its volumes on a node.
	Mounts func(node string) bool
	// SchedulerRefusals has the nodes to which Kubernetes' scheduler could not bind such a replica,
	// each with the scheduler's reason.
	SchedulerRefusals map[string]string
	// Avoid lists GPUs on which the replica must not be placed. Only, where set, lists all on which it may be.
	Avoid, Only model.GPUList
	// KeptFor, where set, names the function for which a GPU is kept from this replica, or gives "".
	KeptFor func(uuid string) string
	// Siblings has one GPU's UUID for each of the function's other replicas. Replicas are spread over nodes by it.
	Siblings []string
	// Neighbours counts, for each node, the functions there that the replica's function calls or is called by.
	Neighbours map[string]int
}

// Booking gives what the replica would book on one GPU.
func (w *Want) Booking(gpu model.GPU) model.Booking {
	b := model.Booking{
		GPUs: model.GPUList{gpu.UUID}, Size: w.On(gpu.Memory), Mode: w.Mode, Tags: w.Tags,
		Parkable: w.parksOn(&gpu), ParksByPath: w.ParkPath != "" && w.parksOn(&gpu), GivesWay: w.GivesWay,
	}
	if w.Mode == slice.Temporal {
		b.Limit = w.Limit
	}
	return b
}

// parksOn tells whether the replica asks to be parked when idle, and the GPU can do that.
func (w *Want) parksOn(gpu *model.GPU) bool {
	if w.ParksByCheckpoint() {
		return gpu.CanPark()
	}
	return w.ParkAfter > 0 && !gpu.Unified
}

// score is how well a GPU suits a replica. The fields are compared in this order.
type score struct {
	// takesTurns says that the replica would use room that parked replicas need to wake. False is better.
	takesTurns bool
	// neighbours counts the functions on the GPU's node that the replica's function calls or is called by. More is better.
	neighbours int
	// emptyGPUMemory is the GPU's memory if it has no replica, and otherwise 0. Less is better, so that whole GPUs stay
	// free for large slices, and the largest GPUs stay free longest.
	emptyGPUMemory slice.Bytes
	// siblings counts the function's other replicas on the GPU's node. Fewer is better.
	siblings int
	// roomLeft adds up the fractions of the GPU's compute and memory that would remain free. Less is better.
	roomLeft float64
}

func (s score) betterThan(other score) bool {
	switch {
	case s.takesTurns != other.takesTurns:
		return other.takesTurns
	case s.neighbours != other.neighbours:
		return s.neighbours > other.neighbours
	case s.emptyGPUMemory != other.emptyGPUMemory:
		return s.emptyGPUMemory < other.emptyGPUMemory
	case s.siblings != other.siblings:
		return s.siblings < other.siblings
	}
	return s.roomLeft < other.roomLeft
}

// score gives the GPU's score for a replica of that size. The argument ofNode has the fields that depend on the node alone.
func (g *gpuState) score(size slice.Size, ofNode score) score {
	s := ofNode
	if g.Replicas == 0 {
		s.emptyGPUMemory = g.Memory
		return s
	}
	s.takesTurns = g.mustTakeTurns(size)
	computeLeft := (slice.Whole - g.Booked.Compute - size.Compute).Fraction()
	memoryLeft := float64(g.freeMemory()-size.Memory) / float64(g.Memory)
	s.roomLeft = computeLeft + memoryLeft
	return s
}

// Place is like Find, but if no GPU accepts the replica, its error explains why in words for the user.
func (l *Ledger) Place(want Want) (model.Booking, error) {
	booking, found := l.Find(want)
	if !found {
		return booking, l.explainNoRoom(&want)
	}
	return booking, nil
}

// Find gives the booking that a replica would have on the GPU with the best score, among the GPUs that accept it.
// A replica on several GPUs gets the best set of them, or none. Find books nothing.
func (l *Ledger) Find(want Want) (model.Booking, bool) {
	if want.Count > 1 {
		return l.findSet(want)
	}
	siblingsByNode := l.countByNode(want.Siblings)
	var (
		best      *gpuState
		bestScore score
		size      slice.Size
		tagInUse  = l.affinityTagInUse(&want)
	)
	for i, bucket := range l.buckets {
		first := bucket.gpus[0]
		if i == 0 || first.Memory != l.buckets[i-1].gpus[0].Memory {
			size = want.On(first.Memory)
		}
		ofNode := score{siblings: siblingsByNode[first.nodeIndex], neighbours: want.Neighbours[first.Node]}
		ofEmptyGPU := ofNode
		ofEmptyGPU.emptyGPUMemory = first.Memory
		emptyGPUCouldWin := bucket.emptyGPUs > 0 && (best == nil || ofEmptyGPU.betterThan(bestScore))
		if !emptyGPUCouldWin && !bucket.fitsOnUsedGPU(size) {
			continue
		}
		for _, g := range bucket.gpus {
			if g.checkCapacity(size) != accepted {
				continue
			}
			// The full check costs far more than a score, so it runs only for a GPU that would be the best so far.
			s := g.score(size, ofNode)
			if (best == nil || s.betterThan(bestScore)) && g.check(&want, tagInUse) == accepted {
				best, bestScore = g, s
			}
		}
	}
	if best == nil {
		return model.Booking{}, false
	}
	return want.Booking(best.GPU), true
}

// Fits tells whether the GPU with that UUID would accept the replica.
func (l *Ledger) Fits(uuid string, want Want) bool {
	g := l.byUUID[uuid]
	return g != nil && g.check(&want, l.affinityTagInUse(&want)) == accepted
}

// FitsAlone tells whether the GPU with that UUID would accept the replica if it had no other.
func (l *Ledger) FitsAlone(uuid string, want Want) bool {
	g := l.byUUID[uuid]
	return g != nil && (&gpuState{Usage: model.Usage{GPU: g.GPU}}).check(&want, false) == accepted
}

// CouldEverFit returns an error for a slice that the GPUs would not accept even if they were empty and healthy.
// If no GPU is known, there is nothing to judge by, and it returns nil.
func CouldEverFit(gpus []model.GPU, ask slice.Ask) error {
	if len(gpus) == 0 {
		return nil
	}
	ledger := NewLedger(gpus)
	for _, g := range ledger.gpus {
		g.Fault = ""
		g.Unavailable = ""
		g.UsedByOthers = 0
	}
	if most, gpuModel := ledger.LargestPool(); ask.GPUs() > most {
		return fmt.Errorf("needs %d whole GPUs of one model on one node, and the most that a node has is %d (%s); "+
			"lower %s, or add a node with that many", ask.GPUs(), most, gpuModel, slice.KeyCount)
	}
	_, err := ledger.Place(Want{Ask: ask})
	return err
}
