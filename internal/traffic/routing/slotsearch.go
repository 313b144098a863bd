package routing

import (
	"cmp"
	"time"
)

// Where a model server's flags do not tell its slots, the routers search for the number, much as TCP searches for a window.
// This file has the phases of that search, and slotevidence.go what a call shows. Their callers hold the pool's lock.

// SlotPhase is what a search for a server's slots is doing.
type SlotPhase string

const (
	// timingCalls sends a replica no more calls than it surely has slots for, to learn how long a short call takes.
	timingCalls SlotPhase = "timing"
	// probingSlots sends almost twice the calls that a replica has been shown to serve at once, until it shows no more.
	probingSlots SlotPhase = "probing"
	// holdingSlots keeps to the result for a while. Then the search begins anew from below, so that its result can fall too.
	holdingSlots SlotPhase = "holding"
)

const (
	// firstSlotGuess is where a search begins, and mostSearchedSlots bounds it.
	firstSlotGuess, mostSearchedSlots = 2, 1 << 16
	// wideBatch is the number of slots beyond which a server is likely to have hundreds.
	wideBatch = 32
	// timedCalls is how many whole replies the timing phase measures. The shortest and the longest may be odd, and do not count.
	timedCalls = 8
	// shortCallShare is the share of a short call's time that is relied on. The rest allows for a server whose speed varies.
	shortCallShare = 0.8
	// sendingOrderGap is how long before another a call must have been sent, to have surely reached the server first.
	sendingOrderGap = 10 * time.Millisecond
	// A phase lasts for some rounds, in each of which every replica ends as many calls as its limit. The search for whole replies
	// is repeated less often, since its timing phase leaves slots empty, and least often while the server's flag seems right.
	probeRounds, holdRoundsOfStreams, holdRounds, holdRoundsAtTheFlag = 2, 8, 32, 128
	// leastRound, leastProbe and leastHold are the fewest calls of a round, a probe and a hold, where a server has few slots.
	leastRound, leastProbe, leastHold = 8, 16, 64
	// clearGain is the gain after which the search goes on. Calls are then timed again, since a larger batch makes each longer.
	clearGain = 1.15
	// shortestStall is how long calls must wait with no sign of progress, before the limit is doubled on suspicion.
	shortestStall = 5 * time.Second
)

// SlotSearch is the state of a search, which all routers share. Any of them may move it on, and the latest Step wins.
type SlotSearch struct {
	// Revision is the version of the function that is searched. Step is 0 until the search begins.
	Revision string    `json:"revision,omitempty"`
	Step     int64     `json:"step"`
	Phase    SlotPhase `json:"phase"`
	// Base is the number of slots that the phase assumes, and Shown the most calls that a replica has been shown to serve
	// at once since the search last began anew.
	Base  int `json:"base"`
	Shown int `json:"shown,omitempty"`
	// Found is the last result, or 0 until there is one.
	Found int `json:"found,omitempty"`
}

// slotSearch adds what only this router knows.
type slotSearch struct {
	SlotSearch
	// phaseCount counts the phases. ended counts the calls that were sent in this phase, and ended under load.
	phaseCount, ended int
	// sawWholeReply says that not all of those were streams.
	sawWholeReply bool
	// timed has the times of the timing phase's whole replies, and shortCall is how long a call takes at least, or 0.
	timed     []time.Duration
	shortCall time.Duration
	// unconfirmed is the most that one whole reply has shown in this round, and witnesses counts the round's whole replies.
	unconfirmed, witnesses int
	// lastProgress is when a call last ended or got a token, or none waited. lastCall is how long the latest call took.
	lastProgress time.Time
	lastCall     time.Duration
	// stalls counts the doublings of the limit since then.
	stalls int
}

// limit returns how many calls a replica is given. It is under twice the slots from two slots up, so that a call which is sent
// begins within one call's time.
func (s *SlotSearch) limit() int {
	slots := max(s.Base, s.Shown)
	switch s.Phase {
	case probingSlots:
		return max(2*slots-1, 2)
	case holdingSlots:
		return slots + (slots+2)/4 // What is shown may fall a little short of the truth.
	default:
		return slots
	}
}

// widenedLimit is the limit with this router's doublings for a stall. Whole replies take a call's time for each step, so their
// first search takes larger steps once the server has shown that it batches widely.
func (s *slotSearch) widenedLimit() int {
	limit := s.limit()
	if s.Found == 0 && s.Phase == probingSlots && s.shortCall > 0 && s.Shown > wideBatch {
		limit = 3 * s.Shown
	}
	return limit << s.stalls
}

func (s *slotSearch) timesToKeep() int { return 2 * max(s.widenedLimit(), leastRound) }

func (s *slotSearch) noteProgress(now time.Time) { s.lastProgress, s.stalls = now, 0 }

func (p *pool) searchesSlots() bool {
	return p.serverSlots.search.Step > 0 && p.keepsServerSlots() && !p.settings.Slots.Exact
}

// beginSlotSearch starts a search unless there is one. Where the flags give an upper bound, that is the first result.
func (p *pool) beginSlotSearch() {
	s := &p.serverSlots.search
	if s.Step > 0 || p.settings.Slots.Exact {
		return
	}
	s.Revision, s.lastProgress = p.modelRevision, time.Now()
	if s.Found = p.settings.Slots.Most; s.Found > 0 {
		p.enterSlotPhase(holdingSlots, s.Found)
	} else {
		p.enterSlotPhase(timingCalls, firstSlotGuess)
	}
}

// adoptSlotSearch takes over another router's state of the search, if that is later than this router's.
func (p *pool) adoptSlotSearch(other SlotSearch, now time.Time) {
	s := &p.serverSlots.search
	isLater := other.Step > s.Step || other.Step == s.Step && other.limit() > s.limit()
	isSound := other.Base > 0 && max(other.Base, other.Shown) <= mostSearchedSlots
	if !isLater || !isSound || other.Revision != p.modelRevision {
		return
	}
	if other.Phase != s.Phase || other.Base != s.Base {
		s.resetPhase()
	}
	s.SlotSearch, s.ended, s.lastProgress = other, 0, now
	p.applySlotLimit()
}

func (s *slotSearch) resetPhase() {
	s.phaseCount++
	s.ended, s.sawWholeReply, s.timed = 0, false, s.timed[:0]
}

func (p *pool) enterSlotPhase(phase SlotPhase, base int) {
	s := &p.serverSlots.search
	s.resetPhase()
	s.Phase, s.Base = phase, min(max(base, 1), mostSearchedSlots)
	p.stepSlotSearch()
}

// stepSlotSearch puts a change of the search in force, here and at the other routers.
func (p *pool) stepSlotSearch() {
	p.serverSlots.search.Step++
	p.applySlotLimit()
	p.changed()
}

// showSlots notes that a replica has served so many calls at once.
func (p *pool) showSlots(calls int) {
	s := &p.serverSlots.search
	calls = min(calls, cmp.Or(p.settings.Slots.Most, mostSearchedSlots))
	if calls <= s.Shown {
		return
	}
	if s.Phase == probingSlots && calls > s.Base {
		s.ended = 0
	}
	s.Shown = calls
	if s.Phase == holdingSlots && s.hasGained() {
		p.enterSlotPhase(probingSlots, s.Base)
		return
	}
	p.stepSlotSearch()
}

// hasGained reports whether clearly more slots have been shown than the phase assumes.
func (s *SlotSearch) hasGained() bool { return float64(s.Shown) > clearGain*float64(s.Base) }

func (p *pool) endSlotPhaseIfDone() {
	s := &p.serverSlots.search
	hasLasted := func(rounds, leastCalls int) bool {
		return s.ended >= max(rounds*p.serverSlots.limit*len(p.ready), leastCalls)
	}
	probeCalls := leastProbe
	switch {
	case s.Found == 0 && s.sawWholeReply:
		// A few whole replies may show nothing by chance, which would hold a server with hundreds of slots to a handful.
		probeCalls = leastHold
	case !s.sawWholeReply && s.Shown == 1:
		// Streams soon show a second slot. Where there is none, trying for it doubles every other key's wait.
		probeCalls = 0
	}
	rounds := holdRounds
	if s.Base == p.settings.Slots.Most {
		rounds = holdRoundsAtTheFlag
	}
	switch {
	case s.Phase == timingCalls && (len(s.timed) >= timedCalls || hasLasted(probeRounds, min(probeCalls, leastProbe))):
		p.enterSlotPhase(probingSlots, p.slotsAfterTiming())
	case s.Phase == probingSlots && hasLasted(probeRounds, probeCalls):
		p.endSlotProbe()
	case s.Phase == holdingSlots && s.sawWholeReply && hasLasted(rounds, leastHold):
		s.Base, s.Shown, s.shortCall = max(s.Base, s.Shown), 0, 0
		p.enterSlotPhase(timingCalls, s.Base*2/3)
	case s.Phase == holdingSlots && !s.sawWholeReply && hasLasted(holdRoundsOfStreams, leastHold):
		s.Base, s.Shown = max(s.Base, s.Shown), 0
		p.enterSlotPhase(probingSlots, s.Base/2+1)
	}
}

// slotsAfterTiming returns the number of slots that a probe sets out from. The first guess is not relied on.
func (p *pool) slotsAfterTiming() int {
	s := &p.serverSlots.search
	if s.Found > 0 {
		return max(s.Base, s.Shown)
	}
	return max(s.Shown, 1)
}

func (p *pool) endSlotProbe() {
	s := &p.serverSlots.search
	found := max(s.Shown, 1)
	if s.sawWholeReply {
		// Whole replies may show too little by chance, so the result falls only by steps.
		found = max(found, s.Base)
	}
	mayGainMore := s.shortCall == 0 || s.hasGained()
	if s.sawWholeReply && mayGainMore && found != p.settings.Slots.Most {
		p.enterSlotPhase(timingCalls, found)
		return
	}
	s.Found = found
	p.enterSlotPhase(holdingSlots, found)
}

// widenIfStalled doubles the limit while calls wait and those on the replicas show nothing. A server's first replies may take
// minutes, and it may have slots to spare all that time.
func (p *pool) widenIfStalled(now time.Time) {
	s := &p.serverSlots.search
	stalled := min(now.Sub(s.lastProgress), now.Sub(p.usableSince))
	if stalled < max(shortestStall, 2*s.lastCall) || p.serverSlots.limit == p.settings.Slots.Most {
		return
	}
	s.lastProgress = now
	if s.widenedLimit() < mostSearchedSlots {
		s.stalls++
	}
}
