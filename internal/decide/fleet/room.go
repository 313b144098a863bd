package fleet

import (
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// room is the free compute and memory of the GPUs, for which all functions contend. It has two ledgers: Now is what is
// booked at this moment, and Later is what will be booked once the replicas that are stopping or parking are done.
//
// Its methods start, stop, promise and rebookLater are how a phase records a decision about a function. Each updates
// the ledgers and the function's share together.
type room struct {
	placement.Room
	// attachments includes the volumes of the replicas that start in this step.
	attachments volumeAttachments
	// slowToFree are the bookings of the stopping replicas that still have long calls open.
	slowToFree []model.Booking
	// waits are the replicas that the step has left waiting for room which is being freed.
	waits []roomWait
	// reserved has the reservation of each GPU that is kept for a replica on several GPUs.
	reserved map[string]*reservation
}

// anyGPU is passed as the GPUs to avoid when every GPU will do.
var anyGPU model.GPUList

// start starts the first waiting replica of a request, if there is free room for it now on GPUs other than those to avoid.
// If there is none, it records the reason in the request and returns false.
func (r *room) start(f *functionState, req *request, avoid model.GPUList) bool {
	start := Start{Function: f.spec.Ref, Name: req.waiting[0], Revision: req.version.Revision}
	if req.version.Slice == nil {
		start.Near = f.member.neighbourNames()
	} else {
		booking, err := r.Now.Place(r.want(f, req.version, avoid))
		if err != nil {
			req.whyWaiting = err.Error()
			req.awaitsGPU, req.keptForWake = placement.AwaitsGPU(err), placement.KeptForWake(err)
			return false
		}
		if f.isTemporaryCopy() && r.Now.MustTakeTurns(booking) {
			req.whyWaiting = function.WaitsOnRoomOfParked
			return false
		}
		r.Book(booking)
		f.endReservation(&booking)
		f.share += r.weight(&booking)
		start.Booking = new(booking.Stored())
		start.GPU = r.largest(booking.GPUs)
		r.attachments.add(req.version.SingleNodeVolumes, start.GPU.Node)
	}
	f.actions.start = append(f.actions.start, start)
	req.waiting = req.waiting[1:]
	req.granted++
	req.mayReplace = false
	return true
}

// stop stops replicas of a function. Their room becomes free in the Later ledger only.
func (r *room) stop(f *functionState, replicas ...model.Replica) {
	f.actions.stop = append(f.actions.stop, replicas...)
	for i := range replicas {
		if replica := &replicas[i]; replica.Booking != nil && isActive(replica) {
			f.share -= r.weight(replica.Booking)
			r.Later.Release(*replica.Booking)
		}
	}
}

// promise sets room that is being freed aside for one of a function's waiting replicas. Without a promise, other
// functions would take that room piece by piece as it becomes free.
func (r *room) promise(f *functionState, booking model.Booking, whyWaiting string) {
	r.Later.Book(booking)
	f.endReservation(&booking)
	r.waits = append(r.waits, roomWait{booked: booking, needed: booking})
	f.share += r.weight(&booking)
	f.request.promised++
	f.request.granted++
	f.request.whyWaiting = whyWaiting
}

// promiseFreedRoom promises a function room that stopping or parking replicas are about to free, on GPUs other than
// those to avoid. It returns false if they free too little.
func (r *room) promiseFreedRoom(f *functionState, avoid model.GPUList) bool {
	booking, found := r.Later.Find(r.wantAfterStops(f, nil, avoid))
	if found {
		r.promise(f, booking, function.WaitsForDrain)
	}
	return found
}

// rebookLater changes a replica's booking in the Later ledger. It also overwrites the booking that the
// replica points to, so that every copy of the replica within the step has the new one.
func (r *room) rebookLater(f *functionState, replica *model.Replica, to model.Booking) {
	r.Later.Swap(*replica.Booking, to)
	f.share += r.weight(&to) - r.weight(replica.Booking)
	*replica.Booking = to
}

// withoutSlowDrains runs try as if the replicas that are slow to drain would keep their room.
func (r *room) withoutSlowDrains(try func() bool) bool {
	for _, booking := range r.slowToFree {
		r.Later.Book(booking)
		defer r.Later.Release(booking)
	}
	return try()
}

// weight gives what a booking adds to its function's share: the sum of its dominant share of each of its GPUs.
// A parked booking weighs nothing.
func (r *room) weight(booking *model.Booking) (sum slice.Share) {
	if booking.Parked {
		return 0
	}
	for _, uuid := range booking.GPUs {
		sum += dominantShare(booking.Size, r.Now.GPU(uuid).Memory)
	}
	return sum
}

// dominantShare gives the part of one GPU that a size takes: of its compute or of its memory, whichever is larger.
func dominantShare(size slice.Size, gpuMemory slice.Bytes) slice.Share {
	gpuMemory = max(gpuMemory, size.Memory, 1)
	return max(size.Compute, slice.Share(size.Memory*slice.Bytes(slice.Whole)/gpuMemory))
}

func (r *room) hasFaultyGPU(booking *model.Booking) bool {
	return slices.ContainsFunc(booking.GPUs, func(uuid string) bool { return r.Now.GPU(uuid).Fault != "" })
}

// nodeOf gives the node that all of a booking's GPUs are on.
func nodeOf(booking *model.Booking, ledger *placement.Ledger) string {
	return ledger.GPU(booking.GPUs.First()).Node
}

// temporalGPU gives the UUID of the GPU of a time share, which has exactly one.
func temporalGPU(booking *model.Booking) string { return booking.GPUs.First() }

func asParked(booking *model.Booking) model.Booking {
	parked := *booking
	parked.Parked = true
	return parked
}

func asAwake(booking *model.Booking) model.Booking {
	awake := *booking
	awake.Parked = false
	return awake
}

// asGone gives a booking that takes no room, for a replica that is drained in order to be stopped.
func asGone(booking *model.Booking) model.Booking {
	gone := *booking
	gone.GPUs = nil
	return gone
}
