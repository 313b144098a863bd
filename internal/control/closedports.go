package control

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// This file finds the ready replicas whose process runs on with its port closed. They count as hung.

const (
	// checkPortsEvery is how often the port of each replica that is expected to answer is checked.
	checkPortsEvery = 10 * time.Second
	// recheckPortEvery is how often a port that was found closed is checked again.
	recheckPortEvery = 2 * time.Second
	// closedPortGrace is how long a port must stay closed. It lets a server open its port again, and lets a kubelet
	// report a container that has crashed.
	closedPortGrace = 10 * time.Second
	// portChecksAtOnce bounds the descriptors that the checks take.
	portChecksAtOnce = 16
)

// PortChecker is a Backend whose replicas have real ports.
type PortChecker interface {
	// PortIsClosed tells whether it is certain that nothing listens on a replica's port. It may take a second, and is called
	// beside the passes and by several goroutines at once.
	PortIsClosed(ctx context.Context, replica fleet.ReplicaRef, address string) bool
}

// watchPorts lists the replicas whose port stays closed in stalls.closed, until the context ends.
func (l *Loop) watchPorts(ctx context.Context) {
	checker, hasPorts := l.config.Backend.(PortChecker)
	if !hasPorts {
		return
	}
	var closedSince map[probeTarget]time.Time
	nextSweep := time.Now().Add(checkPortsEvery)
	for pause.For(ctx, recheckPortEvery) {
		now := time.Now()
		sweep := !now.Before(nextSweep)
		if sweep {
			nextSweep = now.Add(checkPortsEvery)
		} else if len(closedSince) == 0 {
			continue
		}
		before := closedSince
		closedSince = map[probeTarget]time.Time{}
		closed := map[probeTarget]failure.Failure{}
		for _, target := range findClosed(ctx, checker, l.portsToCheck(before, sweep)) {
			since, known := before[target]
			if !known {
				since = time.Now()
			}
			closedSince[target] = since
			if now.Sub(since) >= closedPortGrace {
				closed[target] = failure.ClosedPort(closedPortGrace)
			}
		}
		l.publishClosed(closed)
	}
}

// portsToCheck lists the suspects that are still expected to answer, and in a sweep the other such replicas too.
func (l *Loop) portsToCheck(suspects map[probeTarget]time.Time, sweep bool) (due []probeTarget) {
	l.stalls.mu.Lock()
	targets := l.stalls.targets
	l.stalls.mu.Unlock()
	for ref, ofFunction := range targets {
		var hasLongCall bool
		var flagged []string
		if sweep {
			hasLongCall, flagged = l.longCallAndFlagged(ref)
		}
		for _, target := range ofFunction {
			// A simple server accepts no connection during a call, so the checks during a long call would fill its backlog.
			// Such a function's replicas are checked only once a router has had trouble with them.
			_, suspect := suspects[target]
			if suspect || sweep && (!hasLongCall || slices.Contains(flagged, target.id)) {
				due = append(due, target)
			}
		}
	}
	return due
}

// longCallAndFlagged tells whether a function has a call that has lasted since the last sweep, and which of its replicas the
// routers have flagged.
func (l *Loop) longCallAndFlagged(ref function.Ref) (hasLongCall bool, flagged []string) {
	for _, load := range l.config.Routers.Loads(ref) {
		hasLongCall = hasLongCall || load.LongestCall >= checkPortsEvery
		flagged = append(flagged, load.Flagged...)
	}
	return hasLongCall, flagged
}

// findClosed returns those of the targets whose port is closed.
func findClosed(ctx context.Context, checker PortChecker, targets []probeTarget) (closed []probeTarget) {
	var checks errgroup.Group
	checks.SetLimit(portChecksAtOnce)
	isClosed := make([]bool, len(targets))
	for i, target := range targets {
		checks.Go(func() error {
			isClosed[i] = checker.PortIsClosed(ctx, target.ReplicaRef, target.plan.request.Address)
			return nil
		})
	}
	_ = checks.Wait() // No check returns an error.
	for i, target := range targets {
		if isClosed[i] {
			closed = append(closed, target)
		}
	}
	return closed
}

// publishClosed hands the replicas whose port has stayed closed to the passes.
func (l *Loop) publishClosed(closed map[probeTarget]failure.Failure) {
	l.stalls.mu.Lock()
	before := l.stalls.closed
	l.stalls.closed = closed
	l.stalls.mu.Unlock()
	for target := range closed {
		if _, known := before[target]; !known {
			l.config.Log.Warn("the replica has closed its port, and is started anew",
				"function", target.Function, "replica", target.Name)
			l.Trigger()
		}
	}
}
