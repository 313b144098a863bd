package routing

import (
	"cmp"
	"math"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

// longestStrikeSeconds bounds how long strikes count against a replica, unless its calls usually take about as long.
const longestStrikeSeconds = 10.0

// replica is an endpoint together with the router's record of its calls. The pool's lock guards every field.
type replica struct {
	model.Endpoint
	// withdrawn says that the replica gets no new calls, because it is parked or the back end no longer lists it.
	withdrawn bool
	// withdrawnAt is when the replica was last withdrawn.
	withdrawnAt time.Time
	// calls lists the calls in flight, oldest first. It leaves out the passive ones, which passiveCalls counts.
	calls        []*Lease
	passiveCalls int
	// occupancy is kept only for a model server.
	occupancy occupancy
	// remote are the other routers' calls in flight.
	remote remoteCalls
	// ended counts the finished calls, indexed by Outcome.
	ended [outcomeCount]uint64
	// tried says that a call has ended on the replica with any outcome but Cancelled.
	tried bool
	// firstAnswer is when the replica first answered a call, or zero.
	firstAnswer time.Time
	// lastAnswer is when the replica last finished a reply to any router, and lastProgress when it last sent any part of one.
	lastAnswer, lastProgress time.Time
	// ownAnswer and ownProgress are the same for this router's calls alone.
	ownAnswer, ownProgress time.Time
	// usedAt is when a call last ended on the replica, with any outcome, or a connection last carried a message.
	usedAt time.Time
	// granted is the recent rate at which the replica has been given calls.
	granted decayingRate

	// meanLogService is the mean logarithm of the calls' service times in seconds, which leave out the time spent
	// behind other calls. Logarithms keep one huge call from dominating the mean.
	meanLogService float64
	// meanLogLatency is the same mean for the calls' whole latencies.
	meanLogLatency float64
	// weight is the effective number of calls behind the two means. It is 0 until the first answer.
	weight float64
	// answersAtUpdate is the whole function's count of answers when the means were last updated.
	// The difference from the current count says how stale the means are.
	answersAtUpdate uint64

	// speeds and timesByCalls are the replica's parts of the function's batch models, indexed by replyKind.
	speeds       [replyKinds]speedRecord
	timesByCalls [replyKinds]timesByCalls
	// usualCallBegan is when the latest call began that a batch model did not find slow.
	usualCallBegan time.Time

	// cache names the replica's cache in the prefix index, and prefill estimates what the replica still has to prefill.
	cache   prefix.CacheID
	prefill prefillQueue

	silence silenceRecord
	// strikes counts the failed or slow calls in a row. A severe failure counts twice.
	strikes int
	// lastStrikeSeconds is how long the latest failed or slow call took.
	lastStrikeSeconds float64
	// penalty is the fewest seconds that a call is expected to take while the replica is timed out, and otherwise 0.
	penalty float64
	// strikesExpireAt is when the strikes stop counting against an idle replica.
	strikesExpireAt time.Time

	// backoff is the length of the latest back-off after the replica refused a call as full.
	backoff time.Duration
	// backoffUntil is the time before which the replica gets no call.
	backoffUntil time.Time
	// learnedLimit is how many calls at once the replica accepts, judged by when its OpenFaaS watchdog last refused
	// a call as full. It is 0 if the watchdog never has.
	learnedLimit int

	// indexList is the list of the pool's replicaIndex that has the replica, or nil.
	indexList *[]*replica
	// indexPosition is the replica's position in indexList.
	indexPosition int
	// idleRank orders the idle replicas. A lower rank means a faster replica.
	idleRank float64

	history rateHistory
}

func byName(a, b *replica) int {
	return function.CompareReplicas(a.Name, b.Name)
}

// hasAnyCall reports whether the replica has a call in flight, if only a passive one.
func (r *replica) hasAnyCall() bool { return len(r.calls)+r.passiveCalls > 0 }

// rate returns the calls per second that the replica has been measured to serve.
// Before the first answer, it returns the rate from the function's profile.
func (r *replica) rate() float64 {
	if r.weight == 0 {
		return r.ProfiledRate
	}
	return math.Exp(-r.meanLogService)
}

// strike records a failed or slow call that took the given time.
// Two strikes in a row time the replica out, for twice the time of the shorter call.
func (r *replica) strike(seconds float64, now time.Time) {
	r.strikes++
	duration := seconds
	if r.strikes >= 2 {
		r.penalty = min(seconds, cmp.Or(r.lastStrikeSeconds, seconds))
		duration = r.penalty
	}
	r.lastStrikeSeconds = seconds
	// One input that hangs for minutes must not keep a healthy replica idle for twice as long.
	duration = min(2*duration, max(longestStrikeSeconds, 2*math.Exp(r.meanLogLatency)))
	r.strikesExpireAt = now.Add(time.Duration(duration * float64(time.Second)))
}

func (r *replica) clearStrikes() {
	r.strikes = 0
	r.lastStrikeSeconds = 0
	r.penalty = 0
}
