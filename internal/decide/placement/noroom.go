package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// reason is why one GPU does not take a replica.
type reason int

const (
	accepted reason = iota
	littleCompute
	littleMemory
	heldByOthers
	manyReplicas
	otherMode
	kept
	keptForParked
	littleHostMemory
	antiAffinity
	excluded
	affinityElsewhere
	unbound
	noVolume
	otherNode
	noMPS
	tooSmall
	otherModel
	otherUUID
	unavailable
	reasons
)

// noRoom adds up why each GPU refused, and puts that in words.
type noRoom struct {
	want        slice.Ask
	total       int
	count       [reasons]int
	unavailable map[string]int
	// mostFree is the most compute on a GPU that is short of compute, and likewise for memory.
	mostFree slice.Size
	largest  slice.Bytes
	// leftByOthers is the most memory that is free on a GPU where other programs are in the way, and held what they have there.
	leftByOthers, held slice.Bytes
	// unbound is the scheduler's reason for one of the nodes.
	unbound string
	// returning says that a GPU which it may run on is about to be back.
	returning bool
}

// AwaitsGPU tells whether an error of Place may end in a moment, when a GPU is back.
func AwaitsGPU(err error) bool {
	e, ok := errors.AsType[*noRoom](err)
	return ok && e.returning
}

func (l *Ledger) explain(want *Want) error {
	e, tagTaken := &noRoom{want: want.Ask}, l.tagTaken(want)
	for _, a := range l.accounts {
		why := a.refuses(want, tagTaken)
		if e.add(why, a); why == unbound {
			e.unbound = want.Unbound[a.Node]
		}
		e.returning = e.returning || why == unavailable && a.Returning && (want.OnNode == nil || want.OnNode(a.Node))
	}
	return e
}

func (e *noRoom) add(why reason, a *account) {
	e.total++
	e.count[why]++
	switch why {
	case littleCompute:
		e.mostFree.Compute = max(e.mostFree.Compute, slice.Whole-a.Booked.Compute)
	case littleMemory:
		e.mostFree.Memory = max(e.mostFree.Memory, a.freeMemory())
	case heldByOthers:
		if left := max(a.freeMemory(), 0); left >= e.leftByOthers {
			e.leftByOthers, e.held = left, a.HeldByOthers
		}
	case tooSmall:
		e.largest = max(e.largest, a.Memory)
	case unavailable:
		if e.unavailable == nil {
			e.unavailable = map[string]int{}
		}
		if a.Fault != "" {
			e.unavailable["unhealthy"]++
		} else {
			e.unavailable[a.Unavailable]++
		}
	}
}

func (e *noRoom) Error() string {
	if e.total == 0 {
		return "needs " + e.needs() + ", and no GPU is known yet"
	}
	var clauses []string
	for why := accepted + 1; why < unavailable; why++ {
		if n := e.count[why]; n > 0 {
			clauses = append(clauses, fmt.Sprintf("%d %s", n, e.explain(why, n)))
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
	return fmt.Sprintf("needs %s; of %d %s, %s", e.needs(), e.total, plural(e.total, "GPU", "GPUs"), list)
}

func (e *noRoom) needs() string {
	share := e.want.Request * e.want.Partition / slice.Whole
	switch {
	case e.want.ByMemory:
		return fmt.Sprintf("%s of a GPU", e.want.Memory)
	case e.want.Memory == 0:
		return fmt.Sprintf("%s of a GPU and that share of its memory", share)
	}
	return fmt.Sprintf("%s of a GPU and %s", share, e.want.Memory)
}

func (e *noRoom) explain(why reason, n int) string {
	has, is := plural(n, "has", "have"), plural(n, "is", "are")
	switch why {
	case littleCompute:
		return fmt.Sprintf("%s too little compute (most free: %s)", has, e.mostFree.Compute)
	case littleMemory:
		return fmt.Sprintf("%s too little memory (most free: %s)", has, e.mostFree.Memory)
	case heldByOthers:
		if e.leftByOthers < slice.MinMemory {
			return fmt.Sprintf("%s too little memory, as other programs hold %s (end those that nvidia-smi lists)", has, e.held)
		}
		return fmt.Sprintf("%s too little memory, as other programs hold %s (end those that nvidia-smi lists, or set %s to %s or less)",
			has, e.held, slice.KeyMemory, e.leftByOthers)
	case manyReplicas:
		return fmt.Sprintf("%s the most replicas that a GPU takes (%d)", has, MaxReplicas)
	case otherMode:
		other := slice.Spatial
		if e.want.Mode == slice.Spatial {
			other = slice.Temporal
		}
		return fmt.Sprintf("%s in %s mode (to join, set %s: %s)", is, other, slice.KeySharing, other)
	case kept:
		return is + " kept for a replica that is about to start"
	case keptForParked:
		return fmt.Sprintf("%s kept free for parked replicas to wake (to take turns with them, set %s)", is, slice.KeyParkAfter)
	case littleHostMemory:
		return has + " too little host memory left to park it in (raise --park-memory)"
	case antiAffinity:
		return fmt.Sprintf("%s a replica with the same %s", has, slice.KeyAntiAffinity)
	case excluded:
		return fmt.Sprintf("%s replicas with another %s", has, slice.KeyExclusion)
	case affinityElsewhere:
		return fmt.Sprintf("%s not where %s %q is", is, slice.KeyAffinity, e.want.Tags.Affinity)
	case unbound:
		return fmt.Sprintf("%s on a node where the scheduler could not bind it (%s)", is, e.unbound)
	case noVolume:
		return is + " on a node that cannot mount its claim (the volume is local to another, or ReadWriteOnce and in use there)"
	case otherNode:
		return is + " on a node that the pod's selector, affinity or tolerations rule out"
	case noMPS:
		return fmt.Sprintf("%s no MPS (install nvidia-cuda-mps-control and nvidia-cuda-mps-server, or set %s: temporal)", has, slice.KeySharing)
	case tooSmall:
		return fmt.Sprintf("%s too small (the largest has %s to book; lower %s)", is, e.largest, slice.KeyMemory)
	case otherModel:
		return fmt.Sprintf("%s no %q in the name (change %s)", has, e.want.Model, slice.KeyModel)
	default:
		return fmt.Sprintf("%s another UUID (change %s)", has, slice.KeyGPUID)
	}
}

func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
