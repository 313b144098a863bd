package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// gpuNotes are the ways in which a function's running replicas do not get what their slices promise.
// Each reason is that of one replica, so that the status gives it once.
type gpuNotes struct {
	// noGate is why a temporal replica's card has no gate, and unenforced why its node does not try to gate or park it.
	noGate, unenforced string
	// unheld and unparked are why the driver's calls failed for a replica.
	unheld, unparked string
	// unified says that a replica which should park is on a card with unified memory.
	unified bool
	// heldByOthers is what other programs hold of a replica's GPU, where that reaches into what is booked.
	heldByOthers slice.Bytes
	// offGPU are the replicas that have served calls and have no process on their GPU.
	offGPU []model.Replica
}

// noteGPU adds what there is to say of one replica on its card.
func (s *step) noteGPU(n *gpuNotes, r model.Replica, card model.GPU) {
	if card.NoGate && r.Booking.Mode == slice.Temporal {
		n.noGate = max(n.noGate, cmp.Or(card.WhyNoGate, "the driver lacks the checkpoint calls; see faas-slice doctor"))
	}
	n.unified = n.unified || card.Unified && s.parks()
	if s.room.Now.Overrun(card.UUID) && r.Parking.State != model.Parked {
		n.heldByOthers = max(n.heldByOthers, card.HeldByOthers)
	}
	if r.Applied.Unenforced != "" {
		n.unenforced = max(n.unenforced, r.Applied.Unenforced)
		return
	}
	n.unheld, n.unparked = max(n.unheld, r.Applied.GateError), max(n.unparked, r.Parking.Refusal)
	if !r.Applied.OffGPU || r.Phase != model.Ready || r.Parking.State != model.Awake {
		return
	}
	if r.Served {
		n.offGPU = append(n.offGPU, r)
	} else {
		s.room.timed = true // No event tells when it comes to count as having served.
	}
}

func (n gpuNotes) gpuSentences() (out []string) {
	if len(n.offGPU) > 0 {
		first := slices.MinFunc(n.offGPU, byName)
		out = append(out, fmt.Sprintf("%s serving calls with no process on the GPU, so probably from the CPU; look in faas-cli logs "+
			"for a CUDA error, and use a CUDA build that the driver supports, or remove the slice", subject(first.Name, len(n.offGPU))))
	}
	if n.heldByOthers > 0 {
		out = append(out, fmt.Sprintf("other programs hold %s of a replica's GPU, so it may not get the memory that it has booked; "+
			"end those that nvidia-smi lists", n.heldByOthers))
	}
	if n.noGate != "" {
		out = append(out, "time shares are not enforced and nothing is parked, as "+n.noGate)
	}
	if n.unified {
		out = append(out, fmt.Sprintf("nothing is parked on a GPU whose memory is the host's, as that would free none; remove %s",
			slice.KeyParkAfter))
	}
	if n.unenforced != "" {
		out = append(out, "time shares and parking are not enforced: "+n.unenforced)
	}
	if n.unheld != "" {
		out = append(out, "time shares are not enforced, as a replica cannot be held: "+n.unheld)
	}
	if n.unparked != "" {
		out = append(out, "a replica keeps its room until calls wait for another, as it cannot be parked: "+n.unparked)
	}
	return out
}
