package control

import (
	"maps"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/sys/backoff"
)

// VersionID names one revision of one function.
type VersionID struct {
	// Function is the Function's ID.
	Function string
	Revision string
}

// StartFailed delays a version's next replicas, after the back end could not create one. The reason goes into the status.
func (l *Loop) StartFailed(version VersionID, reason string, now time.Time) {
	l.backoffs.add(version, now, reason, false)
	l.PassAgainIn(retryEvery)
}

// BackingOff tells whether a version may start no replica now.
func (l *Loop) BackingOff(version VersionID, now time.Time) bool {
	return l.backoffs.current(version, now).Reason != ""
}

// backOffEndedReplicas delays the replacement of replicas that have ended for good, such as evicted pods.
func (l *Loop) backOffEndedReplicas(state State, now time.Time) {
	for i := range state.Functions {
		f := &state.Functions[i]
		replicas := state.Replicas[f.Ref]
		for j := range replicas {
			if r := &replicas[j]; r.Phase == model.Ended {
				l.backoffs.add(VersionID{Function: f.ID, Revision: r.Revision}, now, r.Problem, true)
				l.PassAgainIn(retryEvery)
			}
		}
	}
}

// backOffFailingFunctions delays the next replica of each version whose failing replica was stopped to make room.
// Otherwise the function would take that room straight back.
func (l *Loop) backOffFailingFunctions(d *Decision) {
	for i := range d.Functions {
		f := &d.Functions[i]
		if failure, failing := d.Failing[f.Ref]; failing {
			l.StartFailed(VersionID{Function: f.ID, Revision: failure.Revision}, failure.Problem, d.Now)
		}
	}
}

// backoffs keeps versions whose replicas are refused, or end, from making new replicas at full speed. A back-off belongs
// to the version, so it lasts through a scale or a wake, and a new deploy starts without one. The zero value is ready
// for use, and safe for concurrent use.
type backoffs struct {
	mu        sync.Mutex // guards the map and its values
	byVersion map[VersionID]*failureSeries
}

// failureSeries is one version's recent failures.
type failureSeries struct {
	retry backoff.Backoff
	// state is what the fleet is told until the next retry.
	state fleet.StartBackoff
}

// add records a failure. Failures that come during a back-off count as one with the failure that began it.
// KeepsRoom says that the replica had run, so that its room is kept for its replacement.
func (b *backoffs) add(version VersionID, now time.Time, reason string, keepsRoom bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	series := b.byVersion[version]
	if series == nil || series.retry.Forgotten(now) {
		series = &failureSeries{state: fleet.StartBackoff{Since: now}}
	} else if now.Before(series.retry.Until) {
		return
	}
	series.retry.Fail(now)
	series.state.Reason, series.state.KeepsRoom = reason, keepsRoom
	if b.byVersion == nil {
		b.byVersion = map[VersionID]*failureSeries{}
	}
	b.byVersion[version] = series
}

// current gives the zero value where the version may start replicas.
func (b *backoffs) current(version VersionID, now time.Time) fleet.StartBackoff {
	b.mu.Lock()
	defer b.mu.Unlock()
	if series := b.byVersion[version]; series != nil && now.Before(series.retry.Until) {
		return series.state
	}
	return fleet.StartBackoff{}
}

// forgetOld drops the versions that have not failed for a while, deleted ones among them.
func (b *backoffs) forgetOld(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.byVersion, func(_ VersionID, series *failureSeries) bool { return series.retry.Forgotten(now) })
}
