package fleet

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/decide/rollout"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// step is the decision about one function.
type step struct {
	Function
	// seen are its replicas, with their bookings as the room has them later.
	seen   []model.Replica
	demand demand
	member membership
	room   *room
	now    time.Time
	next   rollout.Steps

	// claim is the room that it is after. Stuck, where set, is an earlier one that the status speaks of.
	claim claim
	stuck *claim
	// share is how much of the GPUs it holds or has been promised.
	share slice.Share

	start []Start
	stop  []model.Replica
	// madeWay is the problem of a failing replica that was stopped for another function.
	madeWay string
	// timed says that a new version is failing and has some time left, and justGivenUp that it has none.
	timed, justGivenUp bool
}

// claim is the missing replicas of one version.
type claim struct {
	Version
	// waiting names those that have not been started, of which the first so many have been promised room.
	waiting  []string
	promised int
	// has counts the version's replicas, started and promised ones too.
	has int
	// spare are the function's other replicas, which can make way. MayStop says that one may do so now.
	spare   []model.Replica
	mayStop bool
	// off, where set, is a GPU that it is moving off.
	off string
	// why says why they wait, and closed that nothing more is to be had.
	why    string
	closed bool
	// awaitsGPU says that one on which they may run is about to be back.
	awaitsGPU bool
}

func newStep(f Function, seen []model.Replica, room *room, now time.Time) *step {
	s := &step{Function: f, seen: slices.Clone(seen), room: room, now: now}
	s.sumLoads()
	if s.isCopy() {
		// As one that holds more than anybody, it is the last to get room and the first to lose it.
		s.Extra, s.share, room.hasCopies = s.Replicas, math.MaxInt32, true
	}
	for i, r := range s.seen {
		if r.Booking == nil {
			continue
		}
		s.seen[i].Displaced = r.Displaced || room.Now.GPU(r.Booking.GPUs.First()).Fault != "" || r.Stranded(now)
		if r.Booking.Mode == slice.Temporal {
			s.seen[i].Booking = new(laterBooking(r))
		}
		if r.Phase <= model.Ready {
			s.share += room.weight(*s.seen[i].Booking)
		}
	}
	return s
}

func (s *step) isCopy() bool { return !s.Expiry.IsZero() }

// compare holds the replicas against what is wanted, stops those that are too many, and claims room for those that are missing.
func (s *step) compare() {
	if s.Invalid != "" {
		s.dismiss(rollout.Shrink(s.Replicas, s.seen)...)
		return
	}
	s.next = rollout.Next(rollout.Goal{Function: s.Name, Revision: s.Revision, Replicas: s.Replicas, ReadyRevision: s.ReadyRevision}, s.seen)
	s.dismiss(s.next.Stop...)
	if s.givenUp() {
		s.fallBack()
	} else {
		s.watchUpdate()
		s.claim = claim{Version: s.Version, waiting: s.next.Start, has: len(s.next.Current), spare: s.next.Old, mayStop: s.next.MayReplace}
	}
}

// changes lists the replicas that stay, and are not as they were.
func (s *step) changes(before []model.Replica) (changes []Change) {
	for i, was := range before {
		if was.Booking == nil || was.Booking.Mode != slice.Temporal || was.Phase > model.Ready || s.stops(was) {
			continue
		}
		c := Change{Function: s.Ref, Name: was.Name, Booking: *s.seen[i].Booking, Parking: s.seen[i].Parking}
		c.Grows = c.Booking.Compute > was.Booking.Compute || c.Parking.State == model.Waking && was.Parking.State == model.Parked
		if c.Booking.Parked = false; c.Parking == was.Parking {
			c.Parking = was.Advance(s.now, s.DrainLimit)
		}
		if !c.Booking.Equal(*was.Booking) || c.Parking != was.Parking {
			changes = append(changes, c)
		}
	}
	return changes
}

// urgency orders the functions for their minimum, the least first. One that has run and now has no replica comes first,
// and then one that has given up replicas for its update, or each would lose the room that it has just freed.
// One that was woken ahead of its calls comes after those, so that it never takes its caller's room.
func (s *step) urgency() int {
	there := len(s.next.Current) + len(s.next.Old)
	switch {
	case s.ReadyRevision == "" || s.isCopy():
	case there == 0 && s.onSpec():
		return math.MaxInt - 1
	case there == 0 || s.ReadyRevision != s.Revision && there < s.Replicas:
		return there
	}
	return math.MaxInt
}

// dismiss stops replicas. Their room is free later.
func (s *step) dismiss(replicas ...model.Replica) {
	for _, r := range replicas {
		s.stop = append(s.stop, r)
		if r.Booking != nil && r.Phase <= model.Ready {
			s.share -= s.room.weight(*r.Booking)
			s.room.Later.Release(*r.Booking)
		}
	}
}

// wants tells whether it is after room for one more replica, and entitled whether that is within its minimum.
func (s *step) wants() bool    { return !s.claim.closed && s.claim.promised < len(s.claim.waiting) }
func (s *step) entitled() bool { return s.claim.has < s.Replicas-s.Extra || s.claim.off != "" }

// take starts one more replica, or has room promised to it, or closes the claim.
func (s *step) take() {
	c := &s.claim
	switch {
	case c.Backoff.Reason != "":
		c.why, c.closed = c.Backoff.Reason, true
		s.reserve()
	case c.why == "" && s.startOne():
	case s.isCopy():
		c.closed = true
	case s.awaitRoom(), s.evictCopies():
	case s.parkOthers(ifIdle) != "":
	case s.makeRoom():
		c.closed = true
	case s.evict(), s.moveAside():
	default:
		c.closed = true
		s.standIn()
	}
}

func (s *step) startOne() bool {
	c := &s.claim
	start := Start{Function: s.Ref, Name: c.waiting[0], Revision: c.Revision}
	if c.Slice != nil {
		booking, err := s.room.Now.Place(s.want())
		if err != nil {
			c.why, c.awaitsGPU = err.Error(), placement.AwaitsGPU(err)
			return false
		}
		if s.isCopy() && s.room.Now.Shared(booking) {
			c.why = "needs room that parked replicas wake into"
			return false
		}
		s.room.Book(booking)
		s.share += s.room.weight(booking)
		start.Booking, start.GPU = &booking, s.room.Now.GPU(booking.GPUs.First())
		s.room.attach(c.Attaches, start.GPU.Node)
	} else {
		start.Near = s.neighbourNames()
	}
	s.start, c.waiting, c.has, c.mayStop = append(s.start, start), c.waiting[1:], c.has+1, false
	return true
}

func (s *step) want() placement.Want {
	c := &s.claim
	want := placement.Want{Ask: *c.Slice, OnNode: c.OnNode, Mounts: s.mounts(nil), Unbound: c.Unbound, Not: c.off, Near: s.near()}
	for _, r := range s.seen {
		if r.Revision == c.Revision && r.Booking != nil && r.Phase <= model.Ready {
			want.Siblings = append(want.Siblings, r.Booking.GPUs.First())
		}
	}
	for _, start := range s.start {
		if start.Revision == c.Revision {
			want.Siblings = append(want.Siblings, start.Booking.GPUs.First())
		}
	}
	return want
}

// wantWithout is the want once these replicas, and those of other versions that are leaving, have gone.
// The scheduler may have lacked just what they hold of their nodes.
func (s *step) wantWithout(gone []model.Replica) placement.Want {
	want := s.want()
	want.Unbound = maps.Clone(want.Unbound)
	for _, r := range s.seen {
		if r.Phase == model.Stopping && !r.Lost && r.Booking != nil && r.Revision != s.claim.Revision {
			gone = append(slices.Clip(gone), r)
		}
	}
	for _, r := range gone {
		delete(want.Unbound, s.room.Now.GPU(r.Booking.GPUs.First()).Node)
	}
	want.Mounts = s.mounts(gone)
	return want
}

// reserve keeps the room of replicas that are held back. An update keeps the one that it may have freed.
func (s *step) reserve() {
	count := 0
	if s.claim.Backoff.KeepsRoom {
		count = len(s.claim.waiting)
	} else if s.Previous != nil {
		count = 1
	}
	for ; s.claim.Slice != nil && count > 0; count-- {
		booking, err := s.room.Now.Place(s.want())
		if err != nil {
			return
		}
		s.room.Later.Book(booking)
	}
}

// promise keeps room that is being freed from other functions, which would take it piece by piece.
func (s *step) promise(booking model.Booking) {
	c := &s.claim
	s.room.Later.Book(booking)
	s.share += s.room.weight(booking)
	c.promised, c.has, c.why = c.promised+1, c.has+1, "another replica is being drained to make room"
}

// awaitRoom finds room among what the replicas that are leaving hold.
func (s *step) awaitRoom() bool {
	booking, found := s.room.Later.Find(s.wantWithout(nil))
	if found {
		s.promise(booking)
	}
	return found
}

// makeRoom stops one of the function's spare replicas for a waiting one, but only where that fits once they are all gone.
func (s *step) makeRoom() bool {
	c := &s.claim
	spare := slices.DeleteFunc(slices.Clone(c.spare), func(r model.Replica) bool { return r.Booking == nil || r.Lost || s.stops(r) })
	underWay := len(s.stop) > 0 || slices.ContainsFunc(s.seen, func(r model.Replica) bool { return r.Phase == model.Stopping && !r.Lost })
	if len(spare) == 0 || !c.mayStop && !underWay {
		return false
	}
	for _, r := range spare {
		s.room.Later.Release(*r.Booking)
	}
	booking, found := s.room.Later.Find(s.wantWithout(spare))
	for _, r := range spare {
		s.room.Later.Book(*r.Booking)
	}
	if !found {
		return false
	}
	if c.mayStop && c.promised == 0 {
		// One that is neither on that GPU nor on its node is in the way by its affinity tag.
		distance := func(r model.Replica) int {
			if r.Booking.GPUs.First() == booking.GPUs.First() {
				return 0
			} else if s.room.Now.GPU(r.Booking.GPUs.First()).Node == s.room.Now.GPU(booking.GPUs.First()).Node {
				return 1
			}
			return 2
		}
		slices.Reverse(spare)
		s.dismiss(slices.MinFunc(spare, func(a, b model.Replica) int { return distance(a) - distance(b) }))
	}
	s.promise(booking)
	return true
}

func (s *step) stops(r model.Replica) bool {
	return slices.ContainsFunc(s.stop, func(stopped model.Replica) bool { return stopped.Name == r.Name })
}
