package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/decide/rollout"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// preemptor is phase 6 of Step. It makes room for one missing replica by stopping other functions' extra replicas, which
// are the replicas above a function's minimum.
//
// A function may always preempt to reach its own minimum. For an extra replica of its own it may preempt only if each
// victim's function keeps at least the share that the preempting function then has. This stops two functions from
// preempting each other in a loop.
//
// The phase changes the requests, actions and shares of the functions involved, and the ledgers.
type preemptor struct {
	functions          []*functionState
	room               *room
	unloader           *unloader
	hasTemporaryCopies bool
	// candidates is built on first use, since most steps preempt nothing. Read it through candidatesByGPU.
	candidates       []gpuCandidates
	candidatesListed bool
	// defragmentable is built on first use, by gpusToDefragment.
	defragmentable []string
}

// candidate is a replica that might be preempted.
type candidate struct {
	*model.Replica
	owner *functionState
}

// gpuCandidates lists the candidates on one GPU. A replica with several GPUs is listed under each.
type gpuCandidates struct {
	uuid     string
	replicas []candidate
}

// preemption is one attempt to preempt for one replica.
type preemption struct {
	// requester is the function that needs the room, and want describes its replica.
	requester *functionState
	want      placement.Want
	// forMinimum says that the replica counts towards the requester's minimum.
	forMinimum bool
	// onlyCopies limits the victims to the replicas of temporary copies.
	onlyCopies bool
}

func newPreemptor(functions []*functionState, room *room, unloader *unloader) *preemptor {
	return &preemptor{
		functions:          functions,
		room:               room,
		unloader:           unloader,
		hasTemporaryCopies: slices.ContainsFunc(functions, (*functionState).isTemporaryCopy),
	}
}

// makeRoom promises the next waiting replica of a function the room of other functions' extra replicas. If no GPU can
// be freed by that alone, it tries to defragment one. It returns false if neither works.
func (p *preemptor) makeRoom(f *functionState) bool {
	if f.awaitsMoves() {
		p.relocate(f)
		return true
	}
	if !mayPreempt(f) {
		return false
	}
	want := p.room.want(f, f.request.version, anyGPU)
	if p.preempt(&preemption{requester: f, want: want, forMinimum: f.belowMinimum()}) {
		return true
	}
	if want.Count > 1 {
		return p.preemptBesideOwnReplicas(f)
	}
	return p.defragment(f)
}

// preemptTemporaryCopies takes room from temporary copies only. The allocate phase tries this before anything that an
// ordinary function would notice.
func (p *preemptor) preemptTemporaryCopies(f *functionState) bool {
	if !p.hasTemporaryCopies {
		return false
	}
	return p.preempt(&preemption{requester: f, want: p.room.want(f, f.request.version, anyGPU), onlyCopies: true})
}

// mayPreempt is false during an update that is under way, since the update can use its old replicas' room. It is also
// false for a version that Kubernetes' scheduler refuses, since that version would clear one node after another.
// An update to several GPUs may need more than its old replicas free, so it may preempt between two replacements.
func mayPreempt(f *functionState) bool {
	req := &f.request
	updating := req.granted > 0 && slices.ContainsFunc(req.replaceable, func(r model.Replica) bool { return !r.Lost })
	outgrowsItsRoom := req.takesSeveralGPUs() && req.mayReplace && req.promised == 0 && f.belowMinimum()
	return (!updating || outgrowsItsRoom) && len(req.version.SchedulerRefusals) == 0
}

// preempt picks the GPU that needs the fewest victims, stops those, and promises their room to the requester.
// Between GPUs that need equally many, it picks the one whose first victim's function has the larger share.
func (p *preemptor) preempt(attempt *preemption) bool {
	if attempt.want.Count > 1 {
		return p.preemptSet(attempt)
	}
	var (
		bestGPU string
		fewest  []candidate
	)
	for _, onGPU := range p.candidatesByGPU() {
		victims := p.selectVictims(attempt, onGPU)
		if len(victims) == 0 {
			continue
		}
		if fewest == nil || len(victims) < len(fewest) ||
			len(victims) == len(fewest) && victims[0].owner.share > fewest[0].owner.share {
			bestGPU, fewest = onGPU.uuid, victims
		}
	}
	if fewest == nil {
		return false
	}
	for _, victim := range fewest {
		p.room.stop(victim.owner, *victim.Replica)
	}
	p.room.promise(attempt.requester, attempt.want.Booking(p.room.Later.GPU(bestGPU)), function.WaitsForDrain)
	return true
}

// selectVictims gives the replicas of one GPU that must stop for the wanted replica to fit there, or none if stopping
// all that may be preempted is not enough. It tries its candidates in the Later ledger, and leaves that as it was.
func (p *preemptor) selectVictims(attempt *preemption, onGPU gpuCandidates) []candidate {
	later := p.room.Later
	gpuMemory := later.GPU(onGPU.uuid).Memory
	requesterShare := attempt.requester.share + dominantShare(attempt.want.On(gpuMemory), gpuMemory)
	var victims []candidate
	allowed := func(c candidate) bool { return p.mayBeVictim(attempt, requesterShare, c, victims) }
	if !slices.ContainsFunc(onGPU.replicas, allowed) {
		return nil
	}

	// The functions with the largest shares lose their replicas first.
	slices.SortStableFunc(onGPU.replicas, func(a, b candidate) int { return cmp.Compare(b.owner.share, a.owner.share) })
	fits := false
	for _, c := range onGPU.replicas {
		if !fits && allowed(c) {
			later.Release(*c.Booking)
			victims = append(victims, c)
			fits = later.Fits(onGPU.uuid, attempt.want)
		}
	}
	// A victim that was picked early may no longer be in the way once a larger one has been picked.
	needed := victims[:0]
	for _, victim := range victims {
		later.Book(*victim.Booking)
		if fits && !later.Fits(onGPU.uuid, attempt.want) {
			later.Release(*victim.Booking)
			needed = append(needed, victim)
		}
	}
	for _, victim := range needed {
		later.Book(*victim.Booking)
	}
	return needed
}

// mayBeVictim tells whether an attempt may preempt a candidate on top of the victims that it has picked already.
// The requesterShare is the share that the requester would have with its new replica.
func (p *preemptor) mayBeVictim(attempt *preemption, requesterShare slice.Share, c candidate, picked []candidate) bool {
	requester, owner := attempt.requester, c.owner
	switch {
	case owner == requester, attempt.onlyCopies && !owner.isTemporaryCopy(), owner.actions.stops(c.Replica):
		return false
	case requester.prewarmedAndUnused() && requester.member.inSameGroup(&owner.member):
		return false
	case owner.isTemporaryCopy():
		return true
	case owner.prewarmedAndUnused():
		return attempt.forMinimum && !requester.prewarmedAndUnused()
	}
	shareLeft := owner.share - p.room.weight(c.Booking)
	readyPicked := 0
	for _, victim := range picked {
		if victim.owner != owner {
			continue
		}
		shareLeft -= p.room.weight(victim.Booking)
		if victim.Phase == model.Ready {
			readyPicked++
		}
	}
	startingNormally := c.Phase == model.Starting && c.Problem == ""
	if !attempt.forMinimum && (startingNormally || shareLeft < requesterShare) {
		return false
	}
	if !p.room.isClearedBefore(requester, c.Booking.GPUs) {
		// The victim's function is about to lose its replicas on the set that is being freed as well.
		readyPicked += p.readyOnSetClearedBefore(requester, owner)
	}
	return keepsMinimumWithout(owner, c.Replica, readyPicked)
}

// readyOnSetClearedBefore counts f's ready replicas on the reserved sets whose owners go before the requester.
func (p *preemptor) readyOnSetClearedBefore(requester, f *functionState) (ready int) {
	if len(p.room.reserved) == 0 {
		return 0
	}
	for _, kept := range [][]model.Replica{f.replicas.Current, f.replicas.Old} {
		for i := range kept {
			replica := &kept[i]
			serves := replica.Phase == model.Ready && staysOnGPU(replica) && !f.actions.stops(replica)
			if serves && p.room.isClearedBefore(requester, replica.Booking.GPUs) {
				ready++
			}
		}
	}
	return ready
}

// keepsMinimumWithout tells whether a function still has its minimum if it loses one replica, after it has already lost
// readyLost ready replicas.
func keepsMinimumWithout(f *functionState, replica *model.Replica, readyLost int) bool {
	if replica.Phase != model.Ready {
		return slices.ContainsFunc(extraReplicas(f), func(extra model.Replica) bool { return extra.Name == replica.Name })
	}
	ready := 0
	for _, kept := range [][]model.Replica{f.replicas.Current, f.replicas.Old} {
		for i := range kept {
			if kept[i].Phase == model.Ready && !f.actions.stops(&kept[i]) {
				ready++
			}
		}
	}
	return ready-readyLost > f.minimum
}

// extraReplicas lists the replicas that a function does not need for its minimum, the most useful first.
func extraReplicas(f *functionState) []model.Replica {
	current, old := f.replicas.Current, f.replicas.Old
	if f.update.Failure != "" && !f.update.justGivenUp {
		// The wanted version has failed, so the previous version's replicas make up the minimum.
		return slices.Concat(old[min(f.minimum, len(old)):], current)
	}
	currentNeeded := min(f.minimum, len(current))
	oldNeeded := min(f.minimum-rollout.CountReady(current[:currentNeeded]), len(old))
	return slices.Concat(old[oldNeeded:], current[currentNeeded:])
}

// candidatesByGPU lists the replicas that might be preempted, for each GPU that has any, in the order of the UUIDs.
func (p *preemptor) candidatesByGPU() []gpuCandidates {
	if p.candidatesListed {
		return p.candidates
	}
	byGPU := map[string][]candidate{}
	for _, f := range p.functions {
		replicas := extraReplicas(f)
		// Outside an update, any of the function's replicas may count as the extra one, as long as enough others stay.
		if (len(replicas) > 0 || f.prewarmedAndUnused()) && len(f.replicas.Old) == 0 && f.update.Failure == "" {
			replicas = f.replicas.Current
		}
		for i := len(replicas) - 1; i >= 0; i-- {
			replica := &replicas[i]
			if replica.Booking == nil || replica.Lost {
				continue
			}
			for _, uuid := range replica.Booking.GPUs {
				byGPU[uuid] = append(byGPU[uuid], candidate{Replica: replica, owner: f})
			}
		}
	}
	for _, uuid := range slices.Sorted(maps.Keys(byGPU)) {
		p.candidates = append(p.candidates, gpuCandidates{uuid: uuid, replicas: byGPU[uuid]})
	}
	p.candidatesListed = true
	return p.candidates
}
