package fleet

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/rollout"
)

// Hold keeps a version from starting replicas for now. The zero value does not.
type Hold struct {
	// Held is the reason, and HeldSince when the series of failures began.
	Held      string
	HeldSince time.Time
	// KeepsRoom says that it is replacing replicas that ran, so younger functions must not take their room.
	KeepsRoom bool
}

// Failures keeps a version whose replicas are refused, or end, from making new ones at full speed. The zero value has seen none.
type Failures struct {
	backoff rollout.Backoff
	hold    Hold
}

// Add notes a failure. One that comes while the version is held counts with the last. Ran says that a replica had run.
func (f *Failures) Add(now time.Time, reason string, ran bool) {
	if now.Before(f.backoff.Until) {
		return
	}
	if f.Forgotten(now) {
		f.hold.HeldSince = now
	}
	f.backoff.Fail(now)
	f.hold.Held, f.hold.KeepsRoom = reason, ran
}

// Hold says why the version may start no replica now, or gives the zero value.
func (f *Failures) Hold(now time.Time) Hold {
	if now.Before(f.backoff.Until) {
		return f.hold
	}
	return Hold{}
}

// Forgotten tells whether the next failure starts a new series.
func (f *Failures) Forgotten(now time.Time) bool { return f.backoff.Forgotten(now) }
