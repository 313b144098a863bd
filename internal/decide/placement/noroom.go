package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// noRoomError is the error of a placement that no GPU accepts. It counts the GPUs by their reason for rejecting the
// replica, and keeps the figures that the user needs to find a way out.
type noRoomError struct {
	want      slice.Ask
	totalGPUs int
	byVerdict [verdictCount]int
	// unavailable counts the unavailable GPUs by the words for their state, such as "unhealthy".
	unavailable map[string]int
	// mostFree has the most free compute among the GPUs that lack compute, and likewise for memory.
	mostFree slice.Size
	// largestGPU is the most memory among the GPUs that are too small.
	largestGPU slice.Bytes
	// leftByOthers is the most free memory among the GPUs on which other programs are in the way.
	// usedByOthers is what those programs use on the same GPU.
	leftByOthers, usedByOthers slice.Bytes
	// schedulerReason is why Kubernetes' scheduler refused one of the nodes.
	schedulerReason string
	// gpuReturning says that an unavailable GPU on which the replica may run is about to be available again.
	gpuReturning bool
	// keptFor names a function for which GPUs are kept.
	keptFor string
	// mostAccepting is, for a replica on several GPUs, the most GPUs of one model on one node that would accept it.
	mostAccepting int
}

// AwaitsGPU tells whether an error of Place may go away in a moment, because a GPU is about to be available again.
func AwaitsGPU(err error) bool {
	e, ok := errors.AsType[*noRoomError](err)
	return ok && e.gpuReturning
}

// KeptForWake tells whether an error of Place names room that is kept free for parked replicas. Such an error also says
// how to take turns with those replicas.
func KeptForWake(err error) bool {
	e, ok := errors.AsType[*noRoomError](err)
	return ok && e.byVerdict[reservedForWake] > 0
}

func (l *Ledger) explainNoRoom(want *Want) error {
	e := &noRoomError{want: want.Ask, totalGPUs: len(l.gpus)}
	tagInUse := l.affinityTagInUse(want)
	if want.Count > 1 {
		for _, p := range l.allPools() {
			e.addPool(p, want, tagInUse)
		}
		return e
	}
	for _, g := range l.gpus {
		e.add(g.check(want, tagInUse), g, want)
	}
	return e
}

// addPool records the verdicts of a pool's GPUs on a replica that takes several.
func (e *noRoomError) addPool(p *pool, want *Want, tagInUse bool) {
	accepting := 0
	for _, g := range p.gpus {
		why := g.check(want, tagInUse)
		if why == accepted {
			accepting++
		}
		if len(p.gpus) < want.Count && why != otherModel && why != gpuTooSmall {
			why = tooFewOfModel
		}
		e.add(why, g, want)
	}
	e.mostAccepting = max(e.mostAccepting, accepting)
}

// add records one GPU's verdict.
func (e *noRoomError) add(why verdict, g *gpuState, want *Want) {
	e.byVerdict[why]++
	switch why {
	case littleCompute:
		e.mostFree.Compute = max(e.mostFree.Compute, slice.Whole-g.Booked.Compute)
	case littleMemory:
		e.mostFree.Memory = max(e.mostFree.Memory, g.freeMemory())
	case memoryUsedByOthers:
		if left := max(g.freeMemory(), 0); left >= e.leftByOthers {
			e.leftByOthers, e.usedByOthers = left, g.UsedByOthers
		}
	case keptForSet:
		e.keptFor = want.KeptFor(g.UUID)
	case schedulerRefused:
		e.schedulerReason = want.SchedulerRefusals[g.Node]
	case gpuTooSmall:
		e.largestGPU = max(e.largestGPU, g.Memory)
	case unavailable:
		if e.unavailable == nil {
			e.unavailable = map[string]int{}
		}
		if g.Fault != "" {
			e.unavailable["unhealthy"]++
		} else {
			e.unavailable[g.Unavailable]++
		}
		if g.Returning && (want.OnNode == nil || want.OnNode(g.Node)) {
			e.gpuReturning = true
		}
	}
}

// Error gives a phrase that follows the replica's name, such as "needs 0.50 of a GPU and 8Gi; of 2 GPUs, 2 have …".
func (e *noRoomError) Error() string {
	if e.totalGPUs == 0 {
		return "needs " + e.describeSlice() + ", and no GPU is known yet"
	}
	var clauses []string
	for why := accepted + 1; why < unavailable; why++ {
		if n := e.byVerdict[why]; n > 0 {
			clauses = append(clauses, fmt.Sprintf("%d %s", n, e.describeVerdict(why, n)))
		}
	}
	for _, state := range slices.Sorted(maps.Keys(e.unavailable)) {
		n := e.unavailable[state]
		clauses = append(clauses, fmt.Sprintf("%d %s %s", n, plural(n, "is", "are"), state))
	}
	list := clauses[len(clauses)-1]
	if len(clauses) > 1 {
		list = strings.Join(clauses[:len(clauses)-1], ", ") + " and " + list
	}
	return fmt.Sprintf("needs %s; of %d %s, %s", e.describeSlice(), e.totalGPUs, plural(e.totalGPUs, "GPU", "GPUs"), list)
}

func (e *noRoomError) describeSlice() string {
	share := e.want.Request * e.want.Partition / slice.Whole
	switch {
	case e.want.Count > 1:
		return e.describeSet()
	case e.want.ByMemory:
		return fmt.Sprintf("%s of a GPU", e.want.Memory)
	case e.want.Memory == 0:
		return fmt.Sprintf("%s of a GPU and that share of its memory", share)
	}
	return fmt.Sprintf("%s of a GPU and %s", share, e.want.Memory)
}

func (e *noRoomError) describeSet() string {
	text := fmt.Sprintf("%d whole GPUs of one model on one node", e.want.Count)
	if e.want.Memory > 0 {
		text += fmt.Sprintf(", with %s on each", e.want.Memory)
	}
	if e.mostAccepting > 0 {
		text += fmt.Sprintf(", and finds at most %d", e.mostAccepting)
	}
	return text
}

// describeVerdict words why n GPUs reject the replica, and what the user can do. The words follow the number n.
func (e *noRoomError) describeVerdict(why verdict, n int) string {
	has, is := plural(n, "has", "have"), plural(n, "is", "are")
	switch why {
	case littleCompute:
		if e.want.Count > 1 {
			return is + " in use"
		}
		return fmt.Sprintf("%s too little compute (most free: %s)", has, e.mostFree.Compute)
	case littleMemory:
		return fmt.Sprintf("%s too little memory (most free: %s)", has, e.mostFree.Memory)
	case memoryUsedByOthers:
		if e.leftByOthers < slice.MinMemory {
			return fmt.Sprintf("%s too little memory, as other programs hold %s (end those that nvidia-smi lists)",
				has, e.usedByOthers)
		}
		return fmt.Sprintf("%s too little memory, as other programs hold %s "+
			"(end those that nvidia-smi lists, or set %s to %s or less)", has, e.usedByOthers, slice.KeyMemory, e.leftByOthers)
	case tooManyReplicas:
		return fmt.Sprintf("%s the most replicas that a GPU takes (%d spatial, which is MPS's limit, or %d temporal)",
			has, MaxMPSClients, MaxReplicas)
	case otherMode:
		return is + " in " + e.describeOtherMode()
	case reservedForStart:
		return is + " kept for a replica that is about to start"
	case reservedForWake:
		return fmt.Sprintf("%s kept free for parked replicas to wake (to take turns with them, set %s)", is, slice.KeyParkAfter)
	case keptForSet:
		return fmt.Sprintf("%s kept for %s, which has waited longer for several GPUs (to go first, scale that to 0)", is, e.keptFor)
	case tooFewOfModel:
		return fmt.Sprintf("%s on a node with fewer than %d of that model", is, e.want.Count)
	case sameAntiAffinityTag:
		return fmt.Sprintf("%s a replica with the same %s", has, slice.KeyAntiAffinity)
	case otherExclusionTag:
		return fmt.Sprintf("%s replicas with another %s", has, slice.KeyExclusion)
	case affinityTagElsewhere:
		return fmt.Sprintf("%s not where %s %q is", is, slice.KeyAffinity, e.want.Tags.Affinity)
	case schedulerRefused:
		return fmt.Sprintf("%s on a node where the scheduler could not bind it (%s)", is, e.schedulerReason)
	case cannotMountVolume:
		return is + " on a node that cannot mount its claim (the volume is local to another, or ReadWriteOnce and in use there)"
	case nodeRuledOut:
		return is + " on a node that the pod's selector, affinity or tolerations rule out"
	case noMPS:
		return fmt.Sprintf("%s no MPS (install nvidia-cuda-mps-control and nvidia-cuda-mps-server, or %s)", has, e.howToBeTemporal())
	case gpuTooSmall:
		return fmt.Sprintf("%s too small (the largest has %s to book; lower %s)", is, e.largestGPU, slice.KeyMemory)
	case otherModel:
		return fmt.Sprintf("%s no %q in the name (change %s)", has, e.want.Model, slice.KeyModel)
	default:
		return fmt.Sprintf("%s another UUID (change %s)", has, slice.KeyGPUID)
	}
}

// describeOtherMode names the mode that the replica did not ask for, with a change that a deploy would accept.
func (e *noRoomError) describeOtherMode() string {
	switch {
	case e.want.Count > 1:
		return "spatial mode, which parked replicas keep"
	case e.want.Mode == slice.Spatial:
		return fmt.Sprintf("temporal mode (to join, %s)", e.howToBeTemporal())
	case e.want.ParksByCheckpoint():
		return fmt.Sprintf("spatial mode, in which the driver cannot park (give the functions there %s: temporal)", slice.KeySharing)
	case !e.want.ByMemory && e.want.Request < slice.MinSpatial:
		return fmt.Sprintf("spatial mode (to join, set %s: spatial, and raise %s to %s)",
			slice.KeySharing, slice.KeyRequest, slice.MinSpatial)
	}
	return fmt.Sprintf("spatial mode (to join, set %s: spatial)", slice.KeySharing)
}

func (e *noRoomError) howToBeTemporal() string {
	if e.want.Partition < slice.Whole {
		return fmt.Sprintf("set %s: temporal and remove %s", slice.KeySharing, slice.KeyPartition)
	}
	return fmt.Sprintf("set %s: temporal", slice.KeySharing)
}

func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
