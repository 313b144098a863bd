package control

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/sys/probe"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file says how a stalled replica is probed, and when its probes show that it hangs.

const (
	// A function's own probe may ask for more than these, but not for less.
	leastProbeTimeout  = 5 * time.Second
	leastProbeFailures = 3
	leastProbePeriod   = 2 * time.Second
	// probeAgainAfter is the pause after a probe that has passed, or has not reached the replica's host.
	probeAgainAfter = 15 * time.Second
	// longestGateTurn is how long a turn at the gate can last, with its overrun. The gate then pauses the replica until the
	// others have caught up, which takes at most this time divided by the replica's share.
	longestGateTurn = 1200 * time.Millisecond
)

// probePlan is how one replica is probed while it is stalled.
type probePlan struct {
	request probe.Request
	// period is the pause after a failed probe, and failures is how many in a row make the replica hung.
	period   time.Duration
	failures int
	// callTimeout is the function's.
	callTimeout time.Duration
}

// planProbes uses the health probe of the replica's version, or else its ready path. A replica whose version is no longer
// known is probed with no path.
func planProbes(f *Function, r *model.Replica, limits function.Limits) probePlan {
	var own function.Probe
	for _, version := range []*Version{f.LastGood, f.Wanted} {
		switch {
		case version == nil || version.Revision != r.Revision:
		case version.Spec.Health != nil:
			own = *version.Spec.Health
		default:
			own = version.Spec.Ready
		}
	}
	timeout := max(own.Timeout, leastProbeTimeout)
	if isGated(r) {
		// A server may be unable to answer while the gate pauses it, so each probe outlasts the longest pause.
		longestPause := longestGateTurn * time.Duration(slice.Whole) / time.Duration(max(r.Booking.Compute, slice.Whole/100))
		timeout += longestPause.Round(time.Second)
	}
	return probePlan{
		request: probe.Request{Address: r.Address, Path: own.Path, Timeout: timeout},
		period:  max(own.Period, leastProbePeriod), failures: max(own.Failures, leastProbeFailures),
		callTimeout: f.calls(limits).CallTimeout,
	}
}

// isGated tells whether the replica shares its GPU by time, so that the gate may pause it between turns.
func isGated(r *model.Replica) bool { return r.Booking != nil && r.Booking.IsGated() }

// probeUntilHung probes a stalled replica until it proves hung, or the context ends.
//
// A replica stays stalled for as long as it gets no call, however sound it is. If it serves one call at a time, its next
// long call then makes the probes fail. So once a probe has passed, the later ones must fail for a whole call timeout.
func (l *Loop) probeUntilHung(ctx context.Context, plan probePlan, log *slog.Logger) (cause failure.Failure, hung bool) {
	var (
		failures            int
		failingSince        time.Time
		mustFailFor, wait   time.Duration
		reportedUnreachable bool
	)
	for pause.For(ctx, wait) {
		err := l.config.Probe(ctx, plan.request)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			failures, mustFailFor, wait = 0, plan.callTimeout, probeAgainAfter
		case errors.Is(err, probe.ErrUnreachable):
			if !reportedUnreachable {
				log.Warn("the replica answers no call, and is left alone as the network may be at fault", "error", err)
			}
			failures, reportedUnreachable, wait = 0, true, probeAgainAfter
		default:
			if failures == 0 {
				failingSince = time.Now()
			}
			failures, wait = failures+1, plan.period
			if failures >= plan.failures && time.Since(failingSince) >= mustFailFor {
				return failure.Hanging(plan.callTimeout, failures, err.Error()), true
			}
		}
	}
	return failure.Failure{}, false
}
