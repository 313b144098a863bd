// Package control is the loop that both back ends run.
package control

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/sys/backoff"
)

// Failures keeps a version whose replicas are refused, or end, from making new ones at full speed.
type Failures struct {
	retry backoff.Backoff
	fleet.StartBackoff
}

// Add notes a failure.
func (f *Failures) Add(now time.Time, reason string, ran bool) {
	if now.Before(f.retry.Until) {
		return
	}
	if f.Forgotten(now) {
		f.Since = now
	}
	f.retry.Fail(now)
	f.Reason, f.KeepsRoom = reason, ran
}

// Hold says why the version may start no replica now.
func (f *Failures) Hold(now time.Time) fleet.StartBackoff {
	if now.Before(f.retry.Until) {
		return f.StartBackoff
	}
	return fleet.StartBackoff{}
}

// Forgotten tells whether the next failure starts a new series.
func (f *Failures) Forgotten(now time.Time) bool { return f.retry.Forgotten(now) }
