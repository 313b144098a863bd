package autoscale

import (
	"math"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	// Replicas serve calls side by side once minOvertakes replies, and overtakeShare of all, have overtaken an older call.
	minOvertakes, overtakeShare = 2.5, 0.1
	// Calls are long if their replies stream for longStreamSeconds on average, or take longReplySeconds to begin.
	longStreamSeconds, longReplySeconds = 0.25, 1
	// recentCalls is about how many of the latest calls show whether the replicas are crowded.
	recentCalls = 20
	// crowdedShare is the share of those calls that must have found their replica past its limit.
	crowdedShare = 0.5
	// minRateCalls is how many calls crowded replicas must finish before their rate is believed.
	minRateCalls = 5
	// That rate, and the share of late calls, are averaged over about memoryCalls times the duration of a call.
	memoryCalls = 4
	// refusedShare is the share of the recent calls that full replicas must refuse in order to count as crowded.
	refusedShare = 0.02
	// keepKneeFor is the seconds for which a knee is remembered after the curve has stopped showing any.
	keepKneeFor = 300
)

// symptom is what callers feel when a replica is past its limit.
type symptom int

const (
	noSymptom symptom = iota
	queueInRouter
	queueInServer
	slowTokens
	lateFirstTokens
	refusals
)

// batches learns the limit of replicas that serve many long calls at once, as model servers do. Such a replica is busy
// all the time whatever its load, so only what callers feel shows how much it can take.
type batches struct {
	curve curve
	drift drift
	// sideBySide says that the replicas have been seen to serve several calls at once.
	sideBySide bool
	// longTerm, ended and streamSeconds are decaying sums over about longWindowCalls calls. ended counts the calls that
	// are over, and streamSeconds is the time from the start of their replies until the end.
	longTerm             model.LevelTotals
	ended, streamSeconds float64
	// awaited has the calls whose reply had not begun at the last tick, by level.
	awaited []model.LevelTotals
	// sent counts the calls that were sent to a replica, by level. The counts decay over about recentCalls calls.
	sent levelCounts
	// recent has sums of the load that decay over about one call's time.
	recent model.Totals
	// refusesAbove is the number of calls past which a replica last refused calls, or 0.
	refusesAbove float64
	// queuedShare is the share of the last few seconds in which calls waited in a router.
	queuedShare float64
	// present is the number of calls in flight, averaged over about three calls' time.
	present float64

	// queueKnee is the highest level that the curve has lately shown to be the start of queueing. kneeUnseenFor is the
	// seconds since the curve last showed that level.
	queueKnee     int
	kneeUnseenFor float64
	// kneeShows says that the curve shows some knee now. If it does not, queueKnee only keeps the count from falling.
	kneeShows bool

	// limit is how many calls a replica takes before callers feel the symptom. It is 0 while no limit is known.
	limit   float64
	symptom symptom
	// crowded says that new calls find the replicas past their limit.
	crowded bool
	// missesTarget says that too many calls have been late since the ready replicas last changed.
	missesTarget bool
	// settled has decaying sums of the load since the replicas settled after their last change.
	settled model.Totals
	// mismatch is the decaying sum, over the same time, of the squared difference between a tick's arrivals and its ends.
	mismatch float64
	// crowdedCalls and crowdedSeconds are decaying sums of the calls that crowded replicas finished, and of those
	// replicas' time.
	crowdedCalls, crowdedSeconds float64
	// rate is the calls per second that a replica finished when it was last crowded, or 0.
	rate float64
}

// recall starts from all that the routers have counted so far, so that a new leader knows the limit too.
func (b *batches) recall(loads []model.Load) {
	for _, load := range loads {
		b.curve.add(load.Levels)
	}
}

// seen reports whether the replicas have been seen to serve long calls side by side.
func (b *batches) seen() bool {
	return b.sideBySide && (b.streams() || b.curve.lightWait() >= longReplySeconds)
}

func (b *batches) streams() bool {
	return b.streamSeconds > longStreamSeconds*b.longTerm.Timed
}

// callTime returns about how many seconds a call takes when it does not queue.
func (b *batches) callTime() float64 {
	if b.streams() {
		// A stream that is under way counts as half done.
		return b.streamSeconds / max((b.longTerm.Timed+b.ended)/2, 1)
	}
	if b.rate > 0 {
		return min(b.curve.lightWait(), b.limit/b.rate)
	}
	return b.curve.lightWait()
}

// learn updates the records with one tick of load. readyFor is the seconds since the ready replicas last changed.
func (b *batches) learn(f Function, r reading, readyFor float64) {
	tick := sum(r.levels)
	sent := b.newlySent(r)
	if b.drift.shows(r.levels, b.curve.waits, b.queueKnee) {
		b.curve.waits, b.drift, b.queueKnee = nil, drift{}, 0
	}
	b.curve.add(r.levels)
	keep := math.Exp(-tick.Timed / longWindowCalls)
	b.longTerm = tick.Plus(keep, b.longTerm)
	b.streamSeconds = r.streaming*r.Seconds + keep*b.streamSeconds
	b.ended = r.Ended + keep*b.ended
	b.sideBySide = b.sideBySide || b.longTerm.Overtook > max(minOvertakes, overtakeShare*b.longTerm.Timed)
	if !b.seen() {
		return
	}
	callTime := max(b.callTime(), 1)
	// New replicas finish few calls until their batches have filled.
	settling := readyFor < callTime || f.Ready == 0 || f.Parked > 0

	b.followRecentCalls(r, sent, callTime)
	b.followQueueKnee(r, memoryCalls*callTime)

	// The calls of a backlog end late long after new calls have stopped being late. So a call counts as late by the record
	// of the level that it is sent to, or because a router's queue made it late.
	r.Late = b.curve.expectedLate(sent) + max(r.Late-tick.Late, 0)
	keep = math.Exp(-r.Seconds / (memoryCalls * callTime))
	b.settled = r.Plus(keep, b.settled)
	b.mismatch = (r.Arrived-r.Ended)*(r.Arrived-r.Ended) + keep*b.mismatch
	if settling {
		b.settled, b.mismatch = model.Totals{}, 0
	}
	allowedLate := lateShare * b.settled.Arrived
	b.missesTarget = f.Type == function.Latency && b.settled.Late > allowedLate+math.Sqrt(allowedLate+1)

	b.findLimit(f, r)
	switch {
	case b.limit == 0:
		b.crowdedCalls, b.crowdedSeconds, b.rate = 0, 0, 0
	case b.crowded && !settling:
		b.crowdedCalls = r.Served + keep*b.crowdedCalls
		b.crowdedSeconds = r.Seconds*float64(f.Ready) + keep*b.crowdedSeconds
	}
	if b.crowdedCalls >= minRateCalls && b.crowdedSeconds >= callTime/2 {
		// A rate that rests on few calls is taken at the high end, so that chance does not add replicas.
		b.rate = (b.crowdedCalls + math.Sqrt(b.crowdedCalls)) / b.crowdedSeconds
	}
}

// followRecentCalls updates the moving averages of where calls are sent, how many are there, and whether they queue.
func (b *batches) followRecentCalls(r reading, sent levelCounts, callTime float64) {
	const presentCalls, queuedSeconds = 3, 4
	keep := math.Exp(-sent.from(0)/recentCalls - r.Seconds/callTime)
	for level := range sent {
		b.sent[level] = sent[level] + keep*b.sent[level]
	}
	b.recent = r.Plus(math.Exp(-r.Seconds/callTime), b.recent)
	if r.Refused > 0 {
		b.refusesAbove = math.Round(b.recent.RefusedAhead / b.recent.Refused)
	}
	b.present += (float64(r.inflight) - b.present) * min(r.Seconds/(presentCalls*callTime), 1)
	b.queuedShare += (min(float64(r.waiting), 1) - b.queuedShare) * min(r.Seconds/min(callTime, queuedSeconds), 1)
}

// newlySent counts the calls that were sent to a replica during a tick. Each of them has been timed, or is awaited.
func (b *batches) newlySent(r reading) (sent levelCounts) {
	for level, t := range addLevels(addLevels(slices.Clone(r.levels), 1, r.awaited), -1, b.awaited) {
		sent[level] = max(t.Timed, 0)
	}
	b.awaited = r.awaited
	return sent
}

// followQueueKnee lets the knee rise at once, and fall only after a delay. If whole replies have become longer, a level
// looks like a knee for as long as its record mixes old calls with new ones. Each new replica would bring the calls to
// a lower level, and so call for yet another replica.
func (b *batches) followQueueKnee(r reading, delay float64) {
	knee := b.curve.queueKnee(r.awaited)
	b.kneeShows = knee > 0
	b.kneeUnseenFor += r.Seconds
	if !b.kneeShows {
		delay = keepKneeFor
	}
	if knee >= b.queueKnee || b.kneeUnseenFor > delay {
		b.queueKnee, b.kneeUnseenFor = knee, 0
	}
}

// hasFixedCallers reports whether each call that ends is followed by a new one at once. Where calls arrive at random,
// the mismatch is about twice the number of calls.
func (b *batches) hasFixedCallers() bool {
	return b.settled.Ended >= 2*minRateCalls && b.mismatch < b.settled.Ended/4
}

// levelInUse returns the median level of the latest calls.
func (b *batches) levelInUse() int {
	for level := range b.sent {
		if b.sent.from(level+1) <= b.sent.from(0)/2 {
			return level
		}
	}
	return 0
}

// findLimit takes the lowest of the limits that are known, and judges whether the replicas are past that limit.
func (b *batches) findLimit(f Function, r reading) {
	b.limit, b.symptom = 0, noSymptom
	if r.slots > 0 {
		b.limit, b.symptom = float64(r.slots), queueInRouter
	}
	knees := [...]int{queueInServer: b.queueKnee, slowTokens: b.curve.tokenKnee(), lateFirstTokens: 0}
	if f.Type == function.Latency {
		knees[lateFirstTokens] = b.curve.lateKnee()
	}
	if b.refusesAbove > 0 && (b.limit == 0 || b.refusesAbove < b.limit) {
		b.limit, b.symptom = b.refusesAbove, refusals
	}
	pastLimit := b.recent.Refused > refusedShare*b.recent.Arrived+1
	for s, knee := range knees {
		if knee == 0 {
			continue
		}
		if limit := model.MostCallsAt(knee - 1); b.limit == 0 || limit < b.limit {
			b.limit, b.symptom = limit, symptom(s)
		}
		if symptom(s) != queueInServer || b.kneeShows {
			pastLimit = pastLimit || b.sent.from(knee) > crowdedShare*b.sent.from(0)+1
		}
	}
	lateForLoad := b.missesTarget && (knees[lateFirstTokens] > 0 || b.lateInRouter())
	// While one replica has room to spare, the calls are spread unevenly, and another replica would not help.
	allInUse := float64(r.fewestCalls) >= math.Floor(emptyShare*b.limit)
	queued := r.waiting > 0 && b.queuedShare > crowdedShare
	b.crowded = b.limit > 0 && (queued || allInUse && (pastLimit || lateForLoad))
}

// lateInRouter reports whether replicas begin their replies in time, so that late calls must have waited in a router.
func (b *batches) lateInRouter() bool {
	return b.longTerm.Late <= lateShare*b.longTerm.Timed
}
