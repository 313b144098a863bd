package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file chooses whom to unload or preempt for a replica on several GPUs. Each search first finds what every single
// GPU would cost, and then takes the cheapest set that can be freed as a whole. If there is none, nobody is harmed.

// findVictimsOn is findVictims for a new replica on those GPUs.
func (u *unloader) findVictimsOn(gpus model.GPUList, f *functionState, want placement.Want, how reach) ([]victim, bool) {
	fits := func() bool { return u.room.Later.FitsAll(gpus, want) }
	return u.findVictims(search{requester: f, gpus: gpus, how: how, size: slice.Size{Compute: slice.Whole}, fits: fits})
}

// bestSet gives the set of GPUs on which unloading does the least harm.
func (u *unloader) bestSet(f *functionState, want placement.Want, how reach) (site, bool) {
	byGPU := map[string][]victim{}
	sets := placement.SetSearch[[]victim]{
		Want: want,
		Usable: func(uuid string) (enough bool) {
			byGPU[uuid], enough = u.findVictimsOn(model.GPUList{uuid}, f, want, how)
			return enough
		},
		Cost: func(gpus model.GPUList) []victim {
			return union(gpus, byGPU, func(v victim) *model.Replica { return v.Replica })
		},
		Compare: compareHarm,
	}
	if how == takeAll {
		// The set is one to wait for, so each step must choose the same. No replica comes onto a claimed set, so the set
		// whose last replica came earliest remains so.
		sets.Compare = func(a, b []victim) int { return lastArrival(a).Compare(lastArrival(b)) }
	}
	for booking := range sets.Ranked(u.room.Later) {
		if victims, enough := u.findVictimsOn(booking.GPUs, f, want, how); enough {
			return site{booking: booking, victims: victims}, true
		}
	}
	return site{}, false
}

// lastArrival gives the latest time at which one of the victims was started or woken.
func lastArrival(victims []victim) (last time.Time) {
	for _, v := range victims {
		woke := v.Parking.Woke
		if v.Parking.State == model.Waking {
			woke = v.Parking.Since
		}
		last = slices.MaxFunc([]time.Time{last, v.Created, woke}, time.Time.Compare)
	}
	return last
}

// union joins the lists of some GPUs. A replica that is on several of them is listed once.
func union[T any](gpus model.GPUList, byGPU map[string][]T, replicaOf func(T) *model.Replica) (all []T) {
	for _, uuid := range gpus {
		for _, item := range byGPU[uuid] {
			replica := replicaOf(item)
			isSame := func(other T) bool { return replicaOf(other) == replica }
			if !replica.Booking.OnSeveralGPUs() || !slices.ContainsFunc(all, isSame) {
				all = append(all, item)
			}
		}
	}
	return all
}

// findInPlaceOf finds room in the Later ledger, from which some old replicas have been released. A replica on several
// GPUs gets the set that takes the room of the fewest of them, so that the others go on serving.
func (r *room) findInPlaceOf(old []model.Replica, want placement.Want) (model.Booking, bool) {
	if want.Count < 2 {
		return r.Later.Find(want)
	}
	sets := placement.SetSearch[int]{
		Want:   want,
		Usable: func(uuid string) bool { return r.Later.Fits(uuid, want) },
		Cost: func(gpus model.GPUList) (inTheWay int) {
			for i := range old {
				if old[i].Booking.GPUs.Overlaps(gpus) {
					inTheWay++
				}
			}
			return inTheWay
		},
		Compare: cmp.Compare[int],
	}
	return sets.Best(r.Later)
}

// clearance is what it takes to free some GPUs by preemption: extra replicas to stop, and unused ones to unload.
type clearance struct {
	preempted []candidate
	unloaded  []victim
}

// preemptSet is preempt for a replica on several GPUs. It takes the set that needs the fewest replicas preempted, and
// among those the one that takes the least share from their functions.
func (p *preemptor) preemptSet(attempt *preemption) bool {
	onGPU := map[string][]candidate{}
	for _, listed := range p.candidatesByGPU() {
		onGPU[listed.uuid] = listed.replicas
	}
	if len(onGPU) == 0 {
		return false
	}
	preempted, unloaded := map[string][]candidate{}, map[string][]victim{}
	sets := placement.SetSearch[clearance]{
		Want: attempt.want,
		Usable: func(uuid string) bool {
			c, enough := p.clear(attempt, model.GPUList{uuid}, onGPU)
			preempted[uuid], unloaded[uuid] = c.preempted, c.unloaded
			return enough
		},
		Cost: func(gpus model.GPUList) clearance {
			return clearance{
				preempted: union(gpus, preempted, func(c candidate) *model.Replica { return c.Replica }),
				unloaded:  union(gpus, unloaded, func(v victim) *model.Replica { return v.Replica }),
			}
		},
		Compare: func(a, b clearance) int {
			return cmp.Or(
				cmp.Compare(len(a.preempted), len(b.preempted)), cmp.Compare(p.weightOf(a.preempted), p.weightOf(b.preempted)),
				compareHarm(a.unloaded, b.unloaded),
			)
		},
	}
	for booking := range sets.Ranked(p.room.Later) {
		c, enough := p.clear(attempt, booking.GPUs, onGPU)
		if !enough {
			continue
		}
		for _, victim := range c.preempted {
			p.room.stop(victim.owner, *victim.Replica)
		}
		p.unloader.unload(attempt.requester, c.unloaded)
		p.room.promise(attempt.requester, booking, function.WaitsForDrain)
		return true
	}
	return false
}

// preemptBesideOwnReplicas is for an update that needs both the room of its old replicas and that of other functions'
// extra ones. It stops only the extra ones. The next step then finds that replacing the old replicas is enough.
func (p *preemptor) preemptBesideOwnReplicas(f *functionState) bool {
	own := replaceableNow(f)
	if len(own) == 0 || !f.belowMinimum() {
		return false
	}
	for _, replica := range own {
		p.room.Later.Release(*replica.Booking)
		defer p.room.Later.Book(*replica.Booking)
	}
	if !p.preemptSet(&preemption{requester: f, want: p.room.wantAfterStops(f, own, anyGPU), forMinimum: true}) {
		return false
	}
	f.request.closed = true
	return true
}

func (p *preemptor) weightOf(candidates []candidate) (sum slice.Share) {
	for _, c := range candidates {
		sum += p.room.weight(c.Booking)
	}
	return sum
}

// clear finds what it takes to free some GPUs whole, and tells whether the attempt may do that. It tries its candidates
// in the Later ledger, and leaves that as it was.
func (p *preemptor) clear(attempt *preemption, gpus model.GPUList, onGPU map[string][]candidate) (c clearance, enough bool) {
	how := takeUnused
	if attempt.onlyCopies {
		how = takeNone
	}
	requesterShare := attempt.requester.share + slice.Whole*slice.Share(attempt.want.Count)
	for _, next := range union(gpus, onGPU, func(c candidate) *model.Replica { return c.Replica }) {
		// A function that gives way can take turns with a parked replica. The unloader judges its mode and its residual.
		inTheWay := len(next.Booking.GPUs) > 0 && (!next.Booking.Parked || !attempt.requester.givesWay())
		if inTheWay && p.mayBeVictim(attempt, requesterShare, next, c.preempted) {
			c.preempted = append(c.preempted, next)
		}
	}
	// While the stops are recorded, the unloader does not count those replicas a second time.
	for _, victim := range c.preempted {
		p.room.Later.Release(*victim.Booking)
		victim.owner.actions.stop = append(victim.owner.actions.stop, *victim.Replica)
	}
	c.unloaded, enough = p.unloader.findVictimsOn(gpus, attempt.requester, attempt.want, how)
	for _, victim := range c.preempted {
		p.room.Later.Book(*victim.Booking)
		stops := victim.owner.actions.stop
		victim.owner.actions.stop = stops[:len(stops)-1]
	}
	return c, enough
}
