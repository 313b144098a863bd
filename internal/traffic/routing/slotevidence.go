package routing

import (
	"slices"
	"sort"
	"time"
)

// The search for a server's slots rests on calls that were served together, which it knows in three ways:
//
//   - A server starts calls in the order of their arrival. So when a call is served, so is each earlier call that is still open.
//   - Streams that have begun are all being served.
//   - A whole reply does not show when it began. But if no call takes under a second, the calls that end within one second were
//     all being served at that second's start.

// slotCallSent notes which calls are ahead of one that is not yet among its replica's calls.
func (p *pool) slotCallSent(l *Lease, now time.Time) {
	if !p.searchesSlots() {
		return
	}
	s, use := &p.serverSlots.search, &l.replica.occupancy
	l.slot.phase, l.slot.endsBefore = s.phaseCount, use.ends
	l.slot.earlier = l.replica.slotsTaken() - use.sent.since(now.Add(-max(sendingOrderGap, s.shortCall/8)))
	use.sent.add(now, 1, s.timesToKeep())
}

// earlierStillOpen returns the least number of calls that reached the replica before this one, and have not ended.
func (l *Lease) earlierStillOpen() int {
	return max(l.slot.earlier-int(l.replica.occupancy.ends-l.slot.endsBefore), 0)
}

// begunTogether returns the least number of replies that were under way at this one's first token. That is known only a moment
// later, when the end of the call that had the slot before has been seen too. A short stream has no other time to show it.
func (l *Lease) begunTogether(now time.Time) int {
	slot, use := &l.slot, &l.replica.occupancy
	if slot.firstToken.IsZero() {
		slot.firstToken, slot.begunBefore, slot.endsAtFirstToken = now, use.begun, use.ends
		use.begun++
	}
	if now.Sub(slot.firstToken) < sendingOrderGap {
		return 0
	}
	return 1 + max(slot.begunBefore-int(use.ends-slot.endsAtFirstToken), 0)
}

// slotShowedTokens takes the evidence of a stream's first few tokens.
func (p *pool) slotShowedTokens(l *Lease, tokens int, now time.Time) {
	if !l.slot.counted || l.ended || tokens == 0 || !p.searchesSlots() {
		return
	}
	s, r := &p.serverSlots.search, l.replica
	s.noteProgress(now)
	if l.slot.streaming {
		return
	}
	limit := p.serverSlots.limit
	shown := l.begunTogether(now)
	if l.kind() == tokenStream {
		l.slot.streaming = true
		r.occupancy.streaming++
		shown = max(shown, r.occupancy.streaming, 1+l.earlierStillOpen())
	}
	p.showSlots(shown)
	// Streams need no timing. One stream may be a chat beside another router's whole replies.
	allStream := r.occupancy.streaming == len(r.calls)-r.occupancy.exempt && r.occupancy.streaming > r.remote.count/2
	if s.Phase == timingCalls && allStream && r.slotsTaken() >= limit {
		p.enterSlotPhase(probingSlots, s.Shown)
	}
	if p.serverSlots.limit > limit {
		p.serveQueue(now)
	}
}

// slotCallEnded takes the evidence of a call that is ending, and moves the search on. The call is still among its replica's.
func (p *pool) slotCallEnded(l *Lease, outcome Outcome, now time.Time) {
	if !l.slot.counted || outcome != Answered || !p.searchesSlots() {
		return
	}
	s, use := &p.serverSlots.search, &l.replica.occupancy
	took, isWhole := now.Sub(l.granted), !l.slot.streaming
	s.noteProgress(now)
	s.lastCall = took
	counts := l.slot.phase == s.phaseCount && p.wasUnderLoad(l)
	if counts {
		s.ended++
		s.sawWholeReply = s.sawWholeReply || isWhole
	}
	if isWhole {
		if counts && s.Phase == timingCalls {
			s.time(took)
			p.raiseFirstGuess(use.answered.since(now.Add(-took/4)) > 0)
		}
		// A shorter call corrects the timing. One that is far shorter is of another kind, and says nothing of the usual calls.
		if took > s.shortCall/2 {
			s.shortCall = min(s.shortCall, time.Duration(shortCallShare*float64(took)))
		}
		endedTogether := 1
		if took >= s.shortCall {
			endedTogether += use.answered.since(now.Add(-s.shortCall))
		}
		shown := s.confirmed(endedTogether + l.earlierStillOpen())
		if s.Phase == timingCalls {
			// The phase ends with the call that completes the timing, so no other could confirm it.
			shown = max(shown, min(endedTogether, s.Base))
		}
		p.showSlots(shown)
	}
	if l.shownWorkFor(now) >= s.shortCall {
		use.answered.add(now, 1, s.timesToKeep())
	}
	if counts && l.slot.phase == s.phaseCount {
		p.endSlotPhaseIfDone()
	}
}

// raiseFirstGuess allows a third call while the first whole replies are timed, once a second slot is likely. Two calls that
// end close together are no proof of one, but a server with one slot seldom ends them so.
func (p *pool) raiseFirstGuess(endedCloseTogether bool) {
	s := &p.serverSlots.search
	if s.Found == 0 && s.Base == firstSlotGuess && (endedCloseTogether || s.Shown > 1) {
		s.Base++
		p.stepSlotSearch()
	}
}

// shownWorkFor returns how long a call may have been served: since its first token, or else since it was sent.
func (l *Lease) shownWorkFor(now time.Time) time.Duration {
	if l.slot.streaming {
		return l.laterTokensTook
	}
	return now.Sub(l.granted)
}

// confirmed returns as much of a whole reply's evidence as another reply of the same round bears out. One call that is far shorter
// than the others, and has waited in the server, shows too much.
func (s *slotSearch) confirmed(together int) int {
	confirmed := min(together, s.unconfirmed)
	s.unconfirmed = max(s.unconfirmed, together)
	s.witnesses++
	if s.witnesses >= max(s.limit(), leastRound) {
		s.unconfirmed, s.witnesses = together, 0
	}
	return confirmed
}

// wasUnderLoad reports whether a call ends under a load that puts the phase to the test. A light load shows nothing.
func (p *pool) wasUnderLoad(l *Lease) bool {
	s, calls := &p.serverSlots.search, l.replica.slotsTaken()
	switch {
	case len(p.queue) > 0 || l.queueTime > sendingOrderGap:
		return true
	case s.Phase == probingSlots:
		return calls > s.Shown+s.Shown/4
	default:
		return s.Phase == holdingSlots && calls > max(s.Base/2, 1)
	}
}

// time adds a call of the timing phase.
func (s *slotSearch) time(took time.Duration) {
	s.timed = append(s.timed, took)
	if len(s.timed) == timedCalls {
		slices.Sort(s.timed)
		// The more the times vary, the further the shortest possible call may lie below those that were seen.
		short, long := float64(s.timed[1]), float64(max(s.timed[timedCalls-2], 1))
		s.shortCall = max(time.Duration(shortCallShare*short*short/long), 1)
		// With one slot, each call but the first has waited for another, and so has seemed twice as long.
		if first := s.timed[0]; first > s.timed[1]/3 {
			s.shortCall = min(s.shortCall, time.Duration(shortCallShare*float64(first)))
		}
	}
}

// recentTimes are the times of the latest events of one kind, oldest first.
type recentTimes []time.Time

// add appends some events, and drops all but the latest.
func (t *recentTimes) add(now time.Time, events, keep int) {
	for range min(events, keep) {
		*t = append(*t, now)
	}
	*t = (*t)[max(len(*t)-keep, 0):]
}

// since counts the events after a time.
func (t recentTimes) since(start time.Time) int {
	return len(t) - sort.Search(len(t), func(i int) bool { return t[i].After(start) })
}
