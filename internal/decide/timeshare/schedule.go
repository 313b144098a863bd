// Package timeshare decides who has the token of a temporal GPU. It is pure: it is told how much time has passed.
// It imports only pkg/slice.
package timeshare

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// Period is about how often each busy replica has the token. A shorter one loses more to each handover.
	Period       = 100 * time.Millisecond
	shortestTurn = 2 * time.Millisecond
	// A replica is idle once it has shown no work for this long, and was not held for that much of it.
	quietFor, quietUnheld = 1500 * time.Millisecond, 300 * time.Millisecond
	// nobody has the token for the time that every limit leaves over.
	nobody = ""
)

// Claim is what one replica may have.
type Claim struct {
	ID             string
	Request, Limit slice.Share
}

// Turn is who may use the GPU for the next while.
type Turn struct {
	// Holder has the token, and is empty where nobody has.
	Holder string
	// Held are the other busy replicas. An idle one is never held, so its next call does not wait.
	Held   []string
	Length time.Duration
}

// Schedule is one GPU's. Its zero value has seen no replica.
type Schedule struct {
	accounts map[string]*account
	turn     Turn
	// sinceSample is the time since Sample was last called.
	sinceSample time.Duration
}

type account struct {
	Claim
	busy  bool
	share slice.Share
	// used is the time that it had the token, over its share. Whoever has least goes next, so an overrun is paid back.
	used float64
	// unheld is the time that it could use the GPU since the last sample.
	unheld             time.Duration
	quiet, quietUnheld time.Duration
}

// Pass charges time to the turn that is under way. That ends only once its holder's queued work has.
func (s *Schedule) Pass(elapsed time.Duration) {
	s.sinceSample += elapsed
	for id, a := range s.accounts {
		if !slices.Contains(s.turn.Held, id) {
			a.unheld += elapsed
		}
		if id == s.turn.Holder && a.busy {
			a.used += elapsed.Seconds() / a.share.Fraction()
		}
	}
}

// Sample tells how much of the GPU each replica has lately used, from 0 to 1. The driver's figure can be off by
// a factor of three, so it only tells busy from idle. A replica that leaves most of its time unused would waste
// the token, so it counts as idle unless it comes near its limit, or the GPU is full of such replicas.
func (s *Schedule) Sample(use map[string]float64) {
	const least, hungry, nearLimit, full = 0.02, 0.2, 0.75, 0.85
	whileUnheld := func(a *account) float64 {
		return use[a.ID] * s.sinceSample.Seconds() / max(a.unheld, time.Millisecond).Seconds()
	}
	sum, most := 0.0, 0.0
	for _, a := range s.accounts {
		sum, most = sum+use[a.ID], max(most, whileUnheld(a))
	}
	for id, a := range s.accounts {
		if id == nobody {
			continue
		}
		if used := whileUnheld(a); used >= least && (used >= min(hungry, nearLimit*a.Limit.Fraction()) || sum >= full && most < hungry) {
			s.join(a)
			a.quiet, a.quietUnheld = 0, 0
		} else {
			a.quiet, a.quietUnheld = a.quiet+s.sinceSample, a.quietUnheld+a.unheld
			a.busy = a.busy && (a.quiet < quietFor || a.quietUnheld < quietUnheld)
		}
		a.unheld = 0
	}
	s.sinceSample = 0
}

// join makes an account busy. The time in which it was not has earned it nothing.
func (s *Schedule) join(a *account) {
	if a.busy {
		return
	}
	if busy := s.busy(); len(busy) > 0 {
		a.used = max(a.used, busy[0].used)
	}
	a.busy, a.share = true, max(a.share, 1)
}

// busy lists the busy accounts, the next in line first.
func (s *Schedule) busy() []*account {
	busy := slices.DeleteFunc(slices.Collect(maps.Values(s.accounts)), func(a *account) bool { return !a.busy })
	slices.SortFunc(busy, func(a, b *account) int { return cmp.Or(cmp.Compare(a.used, b.used), cmp.Compare(b.ID, a.ID)) })
	return busy
}

// Next gives the next turn among the replicas that are on the GPU now. It is under way from Begin on.
func (s *Schedule) Next(claims []Claim) Turn {
	before := s.accounts
	s.accounts = map[string]*account{nobody: cmp.Or(before[nobody], &account{})}
	for _, claim := range claims {
		s.accounts[claim.ID] = cmp.Or(before[claim.ID], &account{})
		s.accounts[claim.ID].Claim = claim
	}
	spare, replicas := s.accounts[nobody], slices.DeleteFunc(s.busy(), func(a *account) bool { return a.ID == nobody })
	if left := divide(replicas); left > 0 && len(replicas) > 0 {
		s.join(spare)
		spare.share = left
	} else {
		spare.busy = false
	}

	line := s.busy()
	if len(line) == 0 {
		for _, a := range s.accounts {
			a.used = 0
		}
		return Turn{Length: 2 * Period}
	}
	turn := Turn{Holder: line[0].ID, Length: max(Period*time.Duration(line[0].share)/time.Duration(slice.Whole), shortestTurn)}
	for _, a := range replicas {
		if a != line[0] {
			turn.Held = append(turn.Held, a.ID)
		}
	}
	return turn
}

// Begin says that the replicas which a turn holds have stopped.
func (s *Schedule) Begin(turn Turn) { s.turn = turn }

// divide gives each its request, and equal parts of the rest up to its limit. It returns what is left.
func divide(busy []*account) slice.Share {
	left := slice.Whole
	for _, a := range busy {
		a.share = max(a.Request, 1)
		left -= a.share
	}
	headroom := func(a *account) slice.Share { return max(a.Limit-a.share, 0) }
	for i, a := range slices.SortedFunc(slices.Values(busy), func(a, b *account) int { return cmp.Compare(headroom(a), headroom(b)) }) {
		more := min(headroom(a), max(left, 0)/slice.Share(len(busy)-i))
		a.share, left = a.share+more, left-more
	}
	return left
}
