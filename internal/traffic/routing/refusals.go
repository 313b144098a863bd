package routing

import (
	"sort"
	"time"
)

const (
	// acceptedAfter is the age at which a call is taken to be accepted. A refusal comes sooner.
	acceptedAfter = 200 * time.Millisecond
	// Replicas are full once fullRefusals refused calls in a row have each found fullShare of the most calls that a replica
	// has accepted, and that number has not risen meanwhile.
	fullShare, fullRefusals = 0.85, 10
)

// refusals tells a server that turns calls away because it is full from one that limits its users' rates or is broken. Only
// the first needs more replicas.
type refusals struct {
	// mostAccepted is the most calls that a replica has been seen to work on at once.
	mostAccepted int
	// nearMost counts the refusals in a row that came near that number.
	nearMost int
}

// TurnedAway reports that the replica's reply says it is too busy for the call.
func (l *Lease) TurnedAway() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.turnedAway = true
}

// observe adds a call that is ending, and reports whether it was refused by a full replica.
func (f *refusals) observe(l *Lease, now time.Time) (wasFull bool) {
	r := l.replica
	accepted := r.remote.count + sort.Search(len(r.calls), func(i int) bool { return now.Sub(r.calls[i].granted) < acceptedAfter })
	if accepted > f.mostAccepted {
		*f = refusals{mostAccepted: accepted}
	}
	if !l.turnedAway {
		return false
	}
	if f.mostAccepted == 0 || float64(l.callsAhead) < fullShare*float64(f.mostAccepted) {
		f.nearMost = 0
		return false
	}
	f.nearMost++
	return f.nearMost >= fullRefusals
}
