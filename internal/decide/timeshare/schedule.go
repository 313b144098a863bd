// Package timeshare schedules the replicas of a temporal (time-shared) GPU. Busy replicas take turns: one has the token
// and may use the GPU, while the gate pauses the others. The package is pure: its caller says how much time has passed.
package timeshare

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// Period is about how often each busy replica gets the token. With a shorter period, more time would be lost to
	// handovers.
	Period = 100 * time.Millisecond
	// shortestTurn is the least time for which a replica gets the token, however small its share is.
	shortestTurn = 2 * time.Millisecond
	// A busy replica becomes idle once it has shown no work for idleAfter, and has been unpaused for at least
	// idleAfterUnpaused of that time.
	idleAfter, idleAfterUnpaused = 1500 * time.Millisecond, 300 * time.Millisecond
	// nobody is the ID of a dummy account, which gets the token for the time that the replicas' limits leave unused.
	nobody = ""
)

// Claim is one replica's entitlement to the GPU's time.
type Claim struct {
	ID string
	// Request is the share that the replica is guaranteed while it is busy, and Limit is the most that it may get.
	Request, Limit slice.Share
}

// Turn says which replica may use the GPU next, and for how long.
type Turn struct {
	// Holder is the ID of the replica that has the token, or empty if no replica has it.
	Holder string
	// Paused lists the other busy replicas, which the gate pauses. An idle replica is never paused, so that its next call
	// does not wait.
	Paused []string
	Length time.Duration
}

// Schedule hands out the turns on one GPU. The zero value is ready to use.
type Schedule struct {
	accounts map[string]*account
	// turn is the turn that is under way.
	turn Turn
	// sinceSample is the time since Sample was last called.
	sinceSample time.Duration
}

// account tracks how much of the GPU's time one replica has had.
type account struct {
	Claim
	// busy says that the replica has work, and so takes part in the turns.
	busy bool
	// share is the replica's current share of the GPU's time, between its request and its limit.
	share slice.Share
	// virtualTime is the seconds for which the replica has had the token, divided by its share. The busy replica
	// with the least goes next, so a replica that overruns its turn pays the time back.
	virtualTime float64
	// unpaused is the time since the last sample in which the replica was not paused.
	unpaused time.Duration
	// quiet is how long the replica has shown no work, and quietUnpaused is the part of that time when it was not paused.
	quiet, quietUnpaused time.Duration
}

// Charge charges elapsed time to the turn that is under way. A turn lasts until the GPU has finished the work that the
// turn's holder had queued, which may be longer than its Length.
func (s *Schedule) Charge(elapsed time.Duration) {
	s.sinceSample += elapsed
	for id, a := range s.accounts {
		if !slices.Contains(s.turn.Paused, id) {
			a.unpaused += elapsed
		}
		if id == s.turn.Holder && a.busy {
			a.virtualTime += elapsed.Seconds() / a.share.Fraction()
		}
	}
}

// Sample reports how much of the GPU each replica has used since the last sample, from 0 to 1. The driver's figure can
// be off by a factor of three, so it is used only to tell busy replicas from idle ones.
//
// A replica that leaves most of its time unused would waste the token. Such a light user counts as idle, unless it
// comes near its limit or the GPU is saturated by light users alone.
func (s *Schedule) Sample(use map[string]float64) {
	const (
		// Use below minUse is noise, and use from heavyUse up always counts as busy.
		minUse, heavyUse = 0.02, 0.2
		// nearLimit is the fraction of its own limit from which a light user counts as busy.
		nearLimit = 0.75
		// saturated is the total use from which the GPU counts as full.
		saturated = 0.85
	)
	useWhileUnpaused := func(a *account) float64 {
		return use[a.ID] * s.sinceSample.Seconds() / max(a.unpaused, time.Millisecond).Seconds()
	}
	totalUse, highestUse := 0.0, 0.0
	for _, a := range s.accounts {
		totalUse += use[a.ID]
		highestUse = max(highestUse, useWhileUnpaused(a))
	}
	for id, a := range s.accounts {
		if id == nobody {
			continue
		}
		used := useWhileUnpaused(a)
		usesMuch := used >= min(heavyUse, nearLimit*a.Limit.Fraction())
		saturatedByLightUsers := totalUse >= saturated && highestUse < heavyUse
		if used >= minUse && (usesMuch || saturatedByLightUsers) {
			s.markBusy(a)
			a.quiet, a.quietUnpaused = 0, 0
		} else {
			a.quiet += s.sinceSample
			a.quietUnpaused += a.unpaused
			a.busy = a.busy && (a.quiet < idleAfter || a.quietUnpaused < idleAfterUnpaused)
		}
		a.unpaused = 0
	}
	s.sinceSample = 0
}

// markBusy makes an account busy. Its virtual time catches up with the next account in line, so that idle time earns a
// replica no credit.
func (s *Schedule) markBusy(a *account) {
	if a.busy {
		return
	}
	if busy := s.busyAccounts(); len(busy) > 0 {
		a.virtualTime = max(a.virtualTime, busy[0].virtualTime)
	}
	a.busy = true
	a.share = max(a.share, 1)
}

// busyAccounts lists the busy accounts, the next in line first.
func (s *Schedule) busyAccounts() []*account {
	busy := slices.DeleteFunc(slices.Collect(maps.Values(s.accounts)), func(a *account) bool { return !a.busy })
	slices.SortFunc(busy, func(a, b *account) int {
		return cmp.Or(cmp.Compare(a.virtualTime, b.virtualTime), cmp.Compare(b.ID, a.ID))
	})
	return busy
}

// Next chooses the next turn among the replicas that are on the GPU now. The turn is under way only once it has been
// passed to Begin.
func (s *Schedule) Next(claims []Claim) Turn {
	before := s.accounts
	s.accounts = map[string]*account{nobody: cmp.Or(before[nobody], &account{})}
	for _, claim := range claims {
		s.accounts[claim.ID] = cmp.Or(before[claim.ID], &account{})
		s.accounts[claim.ID].Claim = claim
	}
	spare := s.accounts[nobody]
	replicas := slices.DeleteFunc(s.busyAccounts(), func(a *account) bool { return a.ID == nobody })
	left := assignShares(replicas)
	if left > 0 && len(replicas) > 0 {
		s.markBusy(spare)
		spare.share = left
	} else {
		spare.busy = false
	}

	queue := s.busyAccounts()
	if len(queue) == 0 {
		for _, a := range s.accounts {
			a.virtualTime = 0
		}
		return Turn{Length: 2 * Period}
	}
	length := Period * time.Duration(queue[0].share) / time.Duration(slice.Whole)
	turn := Turn{Holder: queue[0].ID, Length: max(length, shortestTurn)}
	for _, a := range replicas {
		if a != queue[0] {
			turn.Paused = append(turn.Paused, a.ID)
		}
	}
	return turn
}

// Begin starts a turn. The gate calls it once the replicas in the turn's Paused list have been paused.
func (s *Schedule) Begin(turn Turn) { s.turn = turn }

// assignShares gives each busy replica its request, plus an equal part of the rest of the GPU up to its limit. It
// returns the share that is left over.
func assignShares(busy []*account) slice.Share {
	left := slice.Whole
	for _, a := range busy {
		a.share = max(a.Request, 1)
		left -= a.share
	}
	headroom := func(a *account) slice.Share { return max(a.Limit-a.share, 0) }
	byHeadroom := func(a, b *account) int { return cmp.Compare(headroom(a), headroom(b)) }
	for i, a := range slices.SortedFunc(slices.Values(busy), byHeadroom) {
		more := min(headroom(a), max(left, 0)/slice.Share(len(busy)-i))
		a.share += more
		left -= more
	}
	return left
}
