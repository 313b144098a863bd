package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
)

// This file parks replicas whose room no call needs yet. Nothing is stopped and no connection is closed for that.

const (
	// parkAheadMargin is how many times more waiting a parking ahead must be expected to spare than to cause.
	parkAheadMargin = 2
	// recentWake is how long after a wake a GPU's models count as taking turns.
	recentWake = 30 * time.Second
)

// parkIdleReplicas parks each replica that has been idle for its function's park-after time, unless a function that
// depends on it has had a call in that time.
func (t turns) parkIdleReplicas() {
	for _, uuid := range t.unloader.gpus {
		for _, o := range t.unloader.byGPU[uuid] {
			if !t.mayParkUnasked(o) {
				continue
			}
			f, parkAfter := o.owner, o.owner.spec.Slice.ParkAfter
			switch {
			case o.idleFor() < parkAfter || f.member.callerQuietFor < max(parkAfter, group.RecentCallWindow):
			case t.unloader.host.hasRoom(o):
				t.unloader.park(o)
			default:
				f.lacksHostMemory = true
			}
		}
	}
}

// mayParkUnasked tells whether a replica may be parked although no call needs its room, if there is host memory for it.
func (t turns) mayParkUnasked(o *occupant) bool {
	f := o.owner
	return f.parks() && o.canPark() && !o.Booking.Parked && !o.isGone() && !t.room.Now.GPU(o.firstGPU()).NoAgent &&
		f.demand.silent == 0 && o.mayLoseRoom(f, takeIdle)
}

// parkAhead parks a little-used replica of a full GPU before any call needs its room, where parked models are called so
// often that this pays. The next of those calls then waits only for its wake, and not for a parking as well.
func (t turns) parkAhead() {
	for _, uuid := range t.unloader.gpus {
		occupants := t.unloader.byGPU[uuid]
		blocked := t.rateOfBlockedWakes(occupants)
		if blocked == 0 {
			continue
		}
		for _, o := range occupants {
			if !t.mayParkAhead(o) || !anotherWokeRecently(o, occupants) {
				continue
			}
			parked := asParked(o.Booking)
			t.room.Later.Swap(*o.Booking, parked)
			unblocked := blocked - t.rateOfBlockedWakes(occupants)
			t.room.Later.Swap(parked, *o.Booking)
			if parkTime := cmp.Or(o.Parking.ParkTook, o.wakeTime()); unblocked*parkTime.Seconds() > parkAheadMargin*o.loss {
				t.unloader.park(o)
				break
			}
		}
	}
}

func (t turns) mayParkAhead(o *occupant) bool {
	return o.activity == idle && !o.claimed && !o.owner.member.expectsCall && t.mayParkUnasked(o) && t.unloader.host.hasRoom(o)
}

// anotherWokeRecently keeps call rates from an earlier rush from parking the one model that is still called.
func anotherWokeRecently(o *occupant, occupants []*occupant) bool {
	return slices.ContainsFunc(occupants, func(other *occupant) bool {
		return other != o && (other.Parking.State == model.Waking || o.owner.now.Sub(other.Parking.Woke) < recentWake)
	})
}

// rateOfBlockedWakes adds up the call rates of the parked replicas that could not wake unless another gave way. A burst of
// calls needs only one wake, so no replica counts for more than one recent call does.
func (t turns) rateOfBlockedWakes(occupants []*occupant) (rate float64) {
	oneCall := demand{popularity: model.Popularity{}.WithCall()}
	for _, o := range occupants {
		isParked := o.Parking.State == model.Parked && o.Booking.Parked && !o.isGone()
		if isParked && !t.room.Later.AllowsChange(*o.Booking, asAwake(o.Booking)) {
			rate += min(o.owner.demand.callRate(), oneCall.callRate())
		}
	}
	return rate
}
