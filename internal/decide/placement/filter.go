package placement

import (
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file has the rules by which a GPU accepts or rejects a new replica.

// verdict is either accepted, or the reason for which one GPU rejects a replica.
// The error that explains a failed placement lists the reasons in this order.
type verdict int

const (
	accepted verdict = iota
	littleCompute
	littleMemory
	// memoryUsedByOthers means that the memory is not booked, but programs other than the replicas use it.
	memoryUsedByOthers
	tooManyReplicas
	// otherMode means that the GPU is shared spatially and the replica asks for a time share, or the reverse.
	otherMode
	// reservedForStart means that the GPU's room is promised to another replica, or is being cleared for one.
	reservedForStart
	// reservedForWake means that a parked replica could never wake if this replica took the room.
	reservedForWake
	// keptForSet means that the GPU is one of several that another function has waited longer for.
	keptForSet
	sameAntiAffinityTag
	otherExclusionTag
	// affinityTagElsewhere means that the replicas with the same affinity tag are on another GPU.
	affinityTagElsewhere
	// schedulerRefused means that Kubernetes' scheduler could not bind such a replica to the GPU's node.
	schedulerRefused
	cannotMountVolume
	// nodeRuledOut means that the pod's selector, affinity or tolerations do not allow the GPU's node.
	nodeRuledOut
	noMPS
	// tooFewOfModel means that the GPU's node has fewer GPUs of its model than the replica takes.
	tooFewOfModel
	// gpuTooSmall means that the GPU would have too little memory even if it were empty.
	gpuTooSmall
	otherModel
	otherUUID
	// unavailable means that the GPU is unhealthy, or that its node takes no new replicas.
	unavailable
	verdictCount
)

// affinityTagInUse tells whether a GPU already has replicas with the wanted affinity tag. Such a GPU counts even while
// its node is cordoned or its agent restarts, since replicas that were placed apart then would stay apart for good.
func (l *Ledger) affinityTagInUse(want *Want) bool {
	return want.Tags.Affinity != "" && slices.ContainsFunc(l.gpus, func(g *gpuState) bool {
		return g.Fault == "" && !g.Lost && g.hasAffinityTag(want.Tags.Affinity)
	})
}

// check applies all the rules. If the GPU breaks several, the verdict is the one that is least likely to go away.
func (g *gpuState) check(want *Want, affinityTagInUse bool) verdict {
	size := want.On(g.Memory)
	switch {
	case want.UUID != "" && want.UUID != g.UUID:
		return otherUUID
	case want.Model != "" && !strings.Contains(strings.ToLower(g.Model), strings.ToLower(want.Model)):
		return otherModel
	case size.Memory > g.Memory:
		return gpuTooSmall
	case want.Mode == slice.Spatial && g.NoMPS:
		return noMPS
	case !g.Available():
		return unavailable
	case want.OnNode != nil && !want.OnNode(g.Node):
		return nodeRuledOut
	case want.Mounts != nil && !want.Mounts(g.Node):
		return cannotMountVolume
	case want.SchedulerRefusals[g.Node] != "":
		return schedulerRefused
	case want.Avoid.Has(g.UUID), want.Only != nil && !want.Only.Has(g.UUID):
		return reservedForStart
	case affinityTagInUse && !g.hasAffinityTag(want.Tags.Affinity):
		return affinityTagElsewhere
	}
	v := g.checkOtherReplicas(want, size)
	if v == accepted && g.later != nil && g.later.checkOtherReplicas(want, size) != accepted {
		return reservedForStart
	}
	if v == accepted && want.KeptFor != nil && want.KeptFor(g.UUID) != "" {
		return keptForSet
	}
	return v
}

// checkOtherReplicas applies the rules that depend on what is already booked on the GPU.
// It runs for many GPUs in each placement, so it must not allocate.
func (g *gpuState) checkOtherReplicas(want *Want, size slice.Size) verdict {
	capacity := g.checkCapacity(size)
	switch {
	case want.Count > 1 && g.awake.any:
		return littleCompute
	case g.Replicas > 0 && g.exclusionTag != want.Tags.Exclusion:
		return otherExclusionTag
	case want.Tags.AntiAffinity != "" && g.hasAntiAffinityTag(want.Tags.AntiAffinity):
		return sameAntiAffinityTag
	case capacity == littleCompute && want.Memory > 0 && g.Booked.Memory+size.Memory > g.Memory:
		// Both are short. The user has named an amount of memory, and the compute may only follow from it.
		return littleMemory
	case capacity != accepted:
		return capacity
	case g.awake.onSeveralGPUs:
		return littleCompute
	case g.Replicas > 0 && g.Mode != want.Mode:
		return otherMode
	}
	givesWay := want.GivesWay || want.parksOn(&g.GPU)
	if !g.leavesRoomToWake(size, givesWay) || !givesWay && g.parked.excludes(want.Count > 1) {
		return reservedForWake
	}
	return accepted
}

// checkCapacity checks only that the GPU has that much free, and takes one more replica.
func (g *gpuState) checkCapacity(size slice.Size) verdict {
	switch {
	case g.Booked.Compute+size.Compute > slice.Whole:
		return littleCompute
	case g.Booked.Memory+size.Memory > g.Memory:
		return littleMemory
	case size.Memory > g.freeMemory():
		return memoryUsedByOthers
	case g.Replicas >= MaxReplicas, g.Replicas >= MaxMPSClients && g.Mode == slice.Spatial:
		return tooManyReplicas
	}
	return accepted
}
