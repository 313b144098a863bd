package model

import (
	"math"
	"time"
)

// Load is what one router has seen of a function's calls.
type Load struct {
	// Epoch tells this series of totals from that of another router, or of an earlier function of the name.
	Epoch uint64 `json:"epoch"`
	Totals
	// Unheard stands in for the load of a router that does not answer.
	Unheard bool `json:"-"`
	// Waiting and Inflight count the calls that are there now, and Overdue those that have been for longer than LateAfter.
	Waiting  int `json:"waiting,omitempty"`
	Inflight int `json:"inflight,omitempty"`
	Overdue  int `json:"overdue,omitempty"`
	// Slots is how many calls a replica takes at once, by max_inflight or by what watchdogs have turned away; 0 is any number.
	Slots int `json:"slots,omitempty"`
	// Flagged holds the IDs of the ready replicas that have a timeout flag.
	Flagged []string `json:"flagged,omitempty"`
	// Answering holds the IDs of the ready replicas whose first answer is at least servedAfter old.
	Answering []string `json:"answering,omitempty"`
	// OldestWait is that of the first call in the queue.
	OldestWait time.Duration `json:"oldestWait,omitempty"`
	// Quiet is the time since a call was last there.
	Quiet time.Duration `json:"quiet,omitempty"`
	// Idle is the time since each replica that parks has had a call, by ID. One that has had none is left out.
	Idle map[string]time.Duration `json:"idle,omitempty"`
}

// QuietFor gives the time since any router had a call for a function, which is very long where none ever has.
func QuietFor(loads []Load) time.Duration {
	quiet := time.Duration(math.MaxInt64)
	for _, load := range loads {
		if load.Epoch != 0 {
			quiet = min(quiet, load.Quiet)
		}
	}
	return quiet
}

// Totals only grow, from the function's first call on, so the difference of two describes the time between them.
type Totals struct {
	Seconds float64 `json:"seconds"`
	// Arrived counts all calls, and Ended those that reached a replica and are over.
	Arrived float64 `json:"arrived"`
	Ended   float64 `json:"ended"`
	// PresentSeconds adds up, over time, the calls in flight or in the queue.
	PresentSeconds float64 `json:"presentSeconds"`

	// Served counts the calls that ended on a warm replica, which is one past its first call, as that is often slow.
	// The other two add up, over time, the warm replicas that had a call, and those calls.
	Served          float64 `json:"served"`
	BusySeconds     float64 `json:"busySeconds"`
	InflightSeconds float64 `json:"inflightSeconds"`

	// Late counts the answers that began more than LateAfter after their call arrived.
	Answered float64 `json:"answered"`
	Late     float64 `json:"late"`
	// Alone counts the answered calls that found a warm replica idle, AloneSeconds adds up their whole times there,
	// and LateAlone counts those that would have been late without any wait.
	Alone        float64 `json:"alone"`
	AloneSeconds float64 `json:"aloneSeconds"`
	LateAlone    float64 `json:"lateAlone"`

	// The sums of a regression over the answered calls: X is the logarithm of the calls on the replica
	// when it got one more, and Y that of the time until its reply began.
	X  float64 `json:"x"`
	Y  float64 `json:"y"`
	XX float64 `json:"xx"`
	XY float64 `json:"xy"`
	YY float64 `json:"yy"`
}

// Plus gives t + factor × other.
func (t Totals) Plus(factor float64, other Totals) Totals {
	theirs := other.fields()
	for i, ours := range t.fields() {
		*ours += factor * *theirs[i]
	}
	return t
}

func (t *Totals) fields() [17]*float64 {
	return [...]*float64{
		&t.Seconds, &t.Arrived, &t.Ended, &t.PresentSeconds, &t.Served, &t.BusySeconds, &t.InflightSeconds,
		&t.Answered, &t.Late, &t.Alone, &t.AloneSeconds, &t.LateAlone, &t.X, &t.Y, &t.XX, &t.XY, &t.YY,
	}
}
