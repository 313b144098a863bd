package model

import (
	"math"
	"time"
)

// Load is what one router has seen of one function's calls: running totals, and the state at this moment.
type Load struct {
	// Epoch is a random number that identifies this series of Totals. It differs between routers, and from that of an
	// earlier function with the same name. It is 0 if the router has had no call for the function.
	Epoch uint64 `json:"epoch"`
	Totals
	// Levels has running totals for each level of concurrency, indexed by Level. It ends with the highest level seen.
	Levels []LevelTotals `json:"levels,omitempty"`
	// Awaited has the calls whose reply has not begun, as if their callers all gave up now. It is indexed like Levels.
	Awaited []LevelTotals `json:"awaited,omitempty"`
	// RouterUnreachable says that the router does not respond, so this Load is only a stand-in for its real load.
	RouterUnreachable bool `json:"-"`
	// Waiting is the number of calls in the router's queue now.
	Waiting int `json:"waiting,omitempty"`
	// Inflight is the number of calls that replicas are working on now.
	Inflight int `json:"inflight,omitempty"`
	// FewestCalls is the number of calls, from all routers that this one knows of, on the ready replica that has the
	// fewest. It leaves out replicas that are timed out.
	FewestCalls int `json:"fewestCalls,omitempty"`
	// Shares says that the router knows the calls of other routers, and so does not choose replicas independently of them.
	Shares bool `json:"shares,omitempty"`
	// BusyForOthers adds up, over the warm replicas that have a call of this router now, the share of each replica's calls
	// that are other routers'. BusySeconds counts such a replica in full for each of those routers.
	BusyForOthers float64 `json:"busyForOthers,omitempty"`
	// Silent is how many of the Inflight calls are upgraded connections, such as WebSockets, that have carried no message
	// for long enough to count as idle.
	Silent int `json:"silent,omitempty"`
	// LongestCall is the age of the oldest call in flight that is not silent.
	LongestCall time.Duration `json:"longestCall,omitempty"`
	// Popularity is how often the function has been called of late.
	Popularity Popularity `json:"popularity,omitzero"`
	// Overdue counts where calls have been waiting for longer than the function's latency goal (LateAfter): one for
	// each replica with such a call, and one for the queue.
	Overdue int `json:"overdue,omitempty"`
	// Slots is how many calls one replica takes at once, or 0 for no limit. It is the function's max_inflight, or else
	// a model server's number of slots, or is learned from the calls that the replicas' watchdogs rejected.
	Slots int `json:"slots,omitempty"`
	// Flagged has the IDs of the ready replicas that the router has flagged as suspect or timed out, because their
	// calls were slow or failed.
	Flagged []string `json:"flagged,omitempty"`
	// Stalled has the IDs of the ready replicas that have left a call unanswered, and have sent no router anything for the
	// function's call timeout.
	Stalled []string `json:"stalled,omitempty"`
	// Answering has the IDs of the ready replicas that gave their first answer at least 5 s ago (answeringAfter in
	// package routing).
	Answering []string `json:"answering,omitempty"`
	// Needed has the IDs of the parked replicas that calls wait for, because no other replica has what those calls refer to.
	Needed []string `json:"needed,omitempty"`
	// OldestWait is how long the oldest call in the queue has been waiting.
	OldestWait time.Duration `json:"oldestWait,omitempty"`
	// WaitsByPriority has an entry for each priority that has calls in the queue. If it is empty, all those calls have priority 0.
	WaitsByPriority []PriorityWait `json:"waitsByPriority,omitempty"`
	// Priority is the highest priority among the calls that wait, are in flight, or have ended within PriorityLasts.
	Priority int `json:"priority,omitempty"`
	// SinceServed is the time since a call last ended on a replica, or 0 if none has.
	SinceServed time.Duration `json:"sinceServed,omitempty"`
	// Quiet is the time since the router last had a call waiting or in flight. A silent call counts until its last message.
	Quiet time.Duration `json:"quiet,omitempty"`
	// Idle has the time since each replica's last call, by replica ID. It lists only replicas that give way and
	// have had a call.
	Idle map[string]time.Duration `json:"idle,omitempty"`
}

// PriorityLasts is for how long after its end a call still gives its priority to its function. It spans the pauses between the
// calls of one task.
const PriorityLasts = 5 * time.Second

// PriorityWait says how long the oldest call of one priority has been waiting in a queue.
type PriorityWait struct {
	Priority   int           `json:"priority,omitempty"`
	OldestWait time.Duration `json:"oldestWait,omitempty"`
}

// QuietFor returns the time since any router last had a call for a function. If no router ever had one, it returns the
// largest Duration.
func QuietFor(loads []Load) time.Duration {
	quiet := time.Duration(math.MaxInt64)
	for _, load := range loads {
		if load.Epoch != 0 {
			quiet = min(quiet, load.Quiet)
		}
	}
	return quiet
}

// Totals are counters that start at a function's first call and only grow, so the difference between two readings
// describes the time between them. A "warm" replica is one that is past its first call. Several counters leave first
// calls out, because those are often slow.
type Totals struct {
	// Seconds is the time since the function's first call.
	Seconds float64 `json:"seconds"`
	// Arrived counts all calls.
	Arrived float64 `json:"arrived"`
	// Ended counts the calls that reached a replica and are over.
	Ended float64 `json:"ended"`
	// PresentSeconds is the number of calls in flight or in the queue, integrated over time.
	PresentSeconds float64 `json:"presentSeconds"`

	// Served counts the calls that ended on a warm replica.
	Served float64 `json:"served"`
	// BusySeconds is the number of warm replicas that have a call, integrated over time.
	BusySeconds float64 `json:"busySeconds"`
	// InflightSeconds is the number of calls on warm replicas, integrated over time.
	InflightSeconds float64 `json:"inflightSeconds"`

	// Answered counts the calls whose reply a warm replica has begun to send.
	Answered float64 `json:"answered"`
	// Late counts the answered calls whose reply began later after their arrival than the function's latency goal
	// (LateAfter) allows.
	Late float64 `json:"late"`
	// Alone counts the answered calls that found their warm replica idle.
	Alone float64 `json:"alone"`
	// AloneSeconds is the sum of the times that the Alone calls spent on their replica.
	AloneSeconds float64 `json:"aloneSeconds"`
	// LateAlone counts the Alone calls that would have been late even without any time in the queue.
	LateAlone float64 `json:"lateAlone"`

	// Refused counts the calls that a replica turned away with a 429 or a 503 while it had about the most calls that it has
	// been seen to take. RefusedAhead adds up that number of calls for each refusal.
	Refused      float64 `json:"refused,omitempty"`
	RefusedAhead float64 `json:"refusedAhead,omitempty"`

	// X, Y, XX, XY and YY are the sums Σx, Σy, Σx², Σxy and Σy² over the answered calls, for a regression of latency on
	// concurrency. For each call, x is the logarithm of the number of calls on its replica, itself included, and y is
	// the logarithm of the time until its reply began.
	X  float64 `json:"x"`
	Y  float64 `json:"y"`
	XX float64 `json:"xx"`
	XY float64 `json:"xy"`
	YY float64 `json:"yy"`
}

// Plus gives t + factor × other.
func (t Totals) Plus(factor float64, other Totals) Totals {
	addends := other.fields()
	for i, sum := range t.fields() {
		*sum += factor * *addends[i]
	}
	return t
}

func (t *Totals) fields() [19]*float64 {
	return [...]*float64{
		&t.Seconds, &t.Arrived, &t.Ended, &t.PresentSeconds, &t.Served, &t.BusySeconds, &t.InflightSeconds,
		&t.Answered, &t.Late, &t.Alone, &t.AloneSeconds, &t.LateAlone, &t.X, &t.Y, &t.XX, &t.XY, &t.YY,
		&t.Refused, &t.RefusedAhead,
	}
}

// LevelCount is the number of levels of concurrency. The last level has every count over 2,896 calls.
const LevelCount = 25

// Level returns the level of concurrency of a replica that has this many calls. Each level reaches √2 times as high as
// the level before, so 4, 8 and 16 calls are the tops of the levels 4, 6 and 8.
func Level(calls int) int {
	return min(int(math.Ceil(2*math.Log2(float64(max(calls, 1))))), LevelCount-1)
}

// MostCallsAt returns the highest number of calls that is at or below a level.
func MostCallsAt(level int) float64 { return math.Floor(math.Exp2(float64(level) / 2)) }

// LevelTotals are counters for one level of concurrency, which show how a replica slows down as it gets more calls. A
// call counts at the level to which it brought its replica, and a token at its replica's level when the token came.
// Unlike Totals, they include a replica's first calls, because those are often the only ones at a low level.
type LevelTotals struct {
	// Timed counts the calls whose reply has begun, or whose caller gave up before that.
	Timed float64 `json:"timed,omitempty"`
	// LogWait is the sum of the logarithms of the seconds that the Timed calls waited on their replica. LogWaitSquared
	// is the sum of the squares of those logarithms.
	LogWait        float64 `json:"logWait,omitempty"`
	LogWaitSquared float64 `json:"logWaitSquared,omitempty"`
	// Late counts the Timed calls that waited on their replica for longer than the function's latency goal (LateAfter).
	Late float64 `json:"late,omitempty"`
	// Overtook counts the replies that began while an older call was still in flight on the replica.
	Overtook float64 `json:"overtook,omitempty"`
	// Tokens counts the tokens after a reply's first chunk, and TokenSeconds is the sum of the waits for those tokens.
	Tokens       float64 `json:"tokens,omitempty"`
	TokenSeconds float64 `json:"tokenSeconds,omitempty"`
}

// Plus gives t + factor × other.
func (t LevelTotals) Plus(factor float64, other LevelTotals) LevelTotals {
	t.Timed += factor * other.Timed
	t.LogWait += factor * other.LogWait
	t.LogWaitSquared += factor * other.LogWaitSquared
	t.Late += factor * other.Late
	t.Overtook += factor * other.Overtook
	t.Tokens += factor * other.Tokens
	t.TokenSeconds += factor * other.TokenSeconds
	return t
}
