package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	// idleAfter is how long a replica must be without a call to count as idle. It is longer than the gap between two
	// consecutive calls of one caller.
	idleAfter = 200 * time.Millisecond
	// A busy replica keeps its room for one turn before it is parked for another. A turn lasts wakesPerTurn times as
	// long as the replica's last wake took, so that most of the GPU's time goes to calls although parking takes twice
	// as long as waking.
	wakesPerTurn = 8
	shortestTurn = time.Second
	// longestFirstTurn limits the turn of a replica that has never been woken, which lasts as long as its start took.
	longestFirstTurn = time.Minute
)

// parker frees room on a GPU by parking replicas, which moves their GPU memory to the host's. Several phases use it.
// Parking a replica changes that replica's booking and parking state, its function's share, and the Later ledger.
type parker struct {
	room *room
	// byGPU lists each GPU's parkable replicas, the least recently used first.
	byGPU map[string][]parkable
	// reserved marks the GPUs whose next turn belongs to a function that already waits for it. No other function gets
	// a turn on such a GPU in this step.
	reserved map[string]bool
}

// parkable is a replica whose booking allows parking. It may be awake or parked.
type parkable struct {
	*model.Replica
	owner *functionState
}

// parkPolicy says which replicas may be parked to free room. Each policy allows more than the one before.
type parkPolicy int

const (
	// parkNone parks no replica, so only free room can be used.
	parkNone parkPolicy = iota
	// parkIdle parks idle replicas.
	parkIdle
	// parkAfterTurn also parks busy replicas that have had their turn, and stops replicas that fail to start.
	parkAfterTurn
	// parkAll is never carried out. It serves to ask whether waiting for a turn could ever free enough room.
	parkAll
)

func newParker(functions []*functionState, room *room) *parker {
	p := &parker{room: room, byGPU: map[string][]parkable{}, reserved: map[string]bool{}}
	for _, f := range functions {
		for i := range f.replicas.all {
			replica := &f.replicas.all[i]
			if replica.Booking != nil && replica.Booking.Parkable && isActive(replica) && !replica.Lost {
				uuid := temporalGPU(replica.Booking)
				p.byGPU[uuid] = append(p.byGPU[uuid], parkable{Replica: replica, owner: f})
			}
		}
	}
	for _, onGPU := range p.byGPU {
		slices.SortStableFunc(onGPU, func(a, b parkable) int {
			return cmp.Or(cmp.Compare(b.idleFor(), a.idleFor()), cmp.Compare(b.awakeFor(), a.awakeFor()))
		})
	}
	return p
}

func (r parkable) idleFor() time.Duration  { return r.owner.idleFor(r.Replica) }
func (r parkable) awakeFor() time.Duration { return r.owner.awakeFor(r.Replica) }
func (r parkable) isStarting() bool        { return r.Phase == model.Starting }

// whyParkingFails says why the replica's node or driver cannot park it after all, or gives "" if they can.
// Such a replica is stopped instead, once calls wait for its room.
func (r parkable) whyParkingFails() string { return cmp.Or(r.Applied.Unenforced, r.Parking.Refusal) }

// mayVacate tells whether the policy allows the replica's room to be taken now.
func (p *parker) mayVacate(r parkable, policy parkPolicy) bool {
	switch {
	case policy == parkNone || r.Booking.Parked || r.owner.actions.stops(r.Replica):
		return false
	case policy == parkAll:
		return true
	case r.Phase != model.Ready:
		return policy == parkAfterTurn && r.Problem != ""
	case r.Parking.State != model.Awake || r.owner.demand.routerSilent || p.lacksAgent(r.Booking):
		return false
	case r.whyParkingFails() != "" && policy != parkAfterTurn:
		return false
	case r.idleFor() >= idleAfter:
		return true
	}
	turn := max(cmp.Or(wakesPerTurn*r.Parking.WakeTook, min(r.StartTook, longestFirstTurn)), shortestTurn)
	awakeFor := r.awakeFor()
	// A turn also lasts until all the calls that were waiting when the replica woke have been served.
	return policy == parkAfterTurn && awakeFor >= turn && r.owner.demand.oldestWait < awakeFor
}

// lacksAgent tells whether the node of a temporal booking has no agent running that could park or wake the replica.
func (p *parker) lacksAgent(booking *model.Booking) bool {
	return p.room.Now.GPU(temporalGPU(booking)).NoAgent
}

// protectedByGroup tells whether function f must leave the replicas of another function awake. A function that has no
// call may not park a member of its own group, or of any group that is in use. Its very first start is exempt, or
// else a chain of functions that is larger than its GPU could never be loaded.
func protectedByGroup(f, other *functionState) bool {
	if other == f || !other.member.inGroup() || f.demand.hasCalls() || f.spec.ReadyRevision == "" {
		return false
	}
	return f.member.inSameGroup(&other.member) || other.member.expectsCall ||
		f.member.expectsCall && model.QuietFor(other.spec.Loads) < group.RecentCallWindow
}

// findBlockers gives the fewest replicas of one GPU that must be parked for function f, so that fits returns true.
// The fits function must consult the Later ledger. If the policy does not allow enough replicas to be parked, enough is
// false and there are no blockers. The search tries its candidates in that ledger, and leaves the ledger as it was.
func (p *parker) findBlockers(
	f *functionState, uuid string, policy parkPolicy, fits func() bool,
) (blockers []parkable, enough bool) {
	later := p.room.Later
	for _, r := range p.byGPU[uuid] {
		if fits() {
			break
		}
		ownAndReady := r.owner == f && r.Phase == model.Ready
		if p.mayVacate(r, policy) && !ownAndReady && !protectedByGroup(f, r.owner) {
			later.Swap(*r.Booking, asParked(r.Booking))
			blockers = append(blockers, r)
		}
	}
	enough = fits()
	// A replica that was picked early may no longer be in the way once a larger one has been picked.
	needed := blockers[:0]
	for _, r := range blockers {
		later.Swap(asParked(r.Booking), *r.Booking)
		if enough && !fits() {
			later.Swap(*r.Booking, asParked(r.Booking))
			needed = append(needed, r)
		}
	}
	for _, r := range needed {
		later.Swap(asParked(r.Booking), *r.Booking)
	}
	return needed, enough
}

// findBlockersOfWake is findBlockers for the wake of one of f's parked replicas.
func (p *parker) findBlockersOfWake(
	f *functionState, replica *model.Replica, policy parkPolicy,
) (blockers []parkable, enough bool) {
	from, to := *replica.Booking, asAwake(replica.Booking)
	return p.findBlockers(f, temporalGPU(&from), policy, func() bool { return p.room.Later.AllowsChange(from, to) })
}

// findGPUWithFewestBlockers gives the GPU on which the fewest replicas must be parked for the next replica of f's
// request, and those replicas. The UUID is empty if parking frees enough room on no GPU.
func (p *parker) findGPUWithFewestBlockers(f *functionState, policy parkPolicy) (best string, fewest []parkable) {
	want := p.room.want(f, f.request.version, anyGPU)
	for _, uuid := range slices.Sorted(maps.Keys(p.byGPU)) {
		if p.reserved[uuid] && policy != parkAll {
			continue
		}
		blockers, enough := p.findBlockers(f, uuid, policy, func() bool { return p.room.Later.Fits(uuid, want) })
		if enough && (best == "" || len(blockers) < len(fewest)) {
			best, fewest = uuid, blockers
		}
	}
	return best, fewest
}

// parkForNewReplica parks other replicas, and promises their room to the next replica of f's request.
// It gives the GPU on which it did so, if it found one.
func (p *parker) parkForNewReplica(f *functionState, policy parkPolicy) (uuid string, found bool) {
	uuid, blockers := p.findGPUWithFewestBlockers(f, policy)
	if uuid == "" {
		return "", false
	}
	p.vacate(blockers...)
	want := p.room.want(f, f.request.version, anyGPU)
	p.room.promise(f, want.Booking(p.room.Now.GPU(uuid)), function.WaitsForParking)
	return uuid, true
}

// vacate frees the replicas' room in the Later ledger. It begins to drain each replica for parking, or stops the
// replica if it is failing or cannot be parked.
func (p *parker) vacate(replicas ...parkable) {
	for _, r := range replicas {
		if r.Phase != model.Ready || r.whyParkingFails() != "" {
			p.room.stop(r.owner, *r.Replica)
			r.owner.actions.stoppedFor = cmp.Or(r.Problem, function.StoppedAsUnparkable(r.whyParkingFails()))
			continue
		}
		p.room.rebookLater(r.owner, r.Replica, asParked(r.Booking))
		r.Parking.Unused = r.Parking.WakeTook > 0 && r.idleFor() == r.awakeFor()
		r.Parking = r.Parking.To(model.Draining, r.owner.now)
		r.Parking.Restarts = r.Restarts
	}
}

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
