// Package rollout decides which replicas of one function to start and which to stop.
// It is pure, and knows no back end.
package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// StopGrace is how long a drained replica has between SIGTERM and SIGKILL.
const StopGrace = 5 * time.Second

// Phase is where a replica is in its life.
type Phase int

// The phases of a replica. It holds its booking in all but Ended.
const (
	Starting Phase = iota
	Ready
	// Stopping replicas get no new calls, and never come back.
	Stopping
	// Ended replicas have stopped for good without being asked to, and have yet to be removed.
	Ended
)

// Replica is one process or pod of a function.
type Replica struct {
	// ID is what the routers know it by.
	ID, Name, Revision string
	Phase              Phase
	// Created is zero while it is not known to exist.
	Created time.Time
	// Node is empty on one machine, and until its pod is bound.
	Node string
	// Booking is nil on the CPU.
	Booking *placement.Booking
	// Attaches are its volumes that only one node can mount at a time.
	Attaches []string
	// Problem says why a replica that is not ready crashed or cannot start.
	Problem string
	// Doing is what is known of a start that is under way, and Note anything else that its user should know.
	Doing, Note string
	// Restarts counts how often it was started again, the last time because of LastFailure. That has no Reason until it is known.
	Restarts    int
	LastFailure failure.Failure
	// StartingSince is when its latest start began.
	StartingSince time.Time
	// StartTook is how long it took to become ready; 0 until it has.
	StartTook time.Duration
	// ReadySince is zero until it has.
	ReadySince time.Time
	Parking    Parking
	// Drained says that every router is done with it since its Parking became Draining.
	Drained bool
	Applied Applied
	// Flagged says that a router has a timeout flag on it.
	Flagged bool
	// Served says that it answered a call some seconds ago or earlier.
	Served bool
	// Displaced says that it cannot run where it was placed, and is stopped at once.
	Displaced bool
	// Outgrown says that its GPU lacks the room for it. It stays until another is ready in its place.
	Outgrown bool
	// Lost says that its node does not answer. It stays until another is ready in its place, as the node may return,
	// and nothing waits for it to go.
	Lost bool
}

// Goal is what a function's replicas should become.
type Goal struct {
	Function, Revision string
	Replicas           int
	// ReadyRevision is the last one that was ready. Its replicas are worth waiting for while they start or restart.
	ReadyRevision string
}

// Steps bring a function's replicas closer to what is wanted.
type Steps struct {
	// Start names the replicas that are missing.
	Start []string
	Stop  []Replica
	// Current are the replicas of the wanted revision that stay, and Old those that stay until they are replaced.
	// Both have the one that is most worth keeping first.
	Current, Old []Replica
	// MayReplace says that an old one may be stopped for a new one that has no room: no earlier replacement is under way.
	MayReplace bool
}

// Next compares the goal with the replicas that exist. An old replica keeps serving until a new one is ready in its place.
func Next(goal Goal, seen []Replica) Steps {
	var (
		steps        Steps
		current, old []Replica
		settled      = true
	)
	for _, r := range seen {
		switch {
		case r.Phase == Stopping:
			settled = settled && r.Lost
		case r.Phase == Ended, r.Displaced, r.Phase != Ready && r.Revision != goal.Revision && r.Revision != goal.ReadyRevision:
			steps.Stop = append(steps.Stop, r)
		case r.Revision == goal.Revision && !r.Lost && !r.Outgrown:
			current = append(current, r)
		default:
			old = append(old, r)
		}
	}

	steps.Current = steps.keep(current, goal.Replicas)
	ready := CountReady(steps.Current)
	steps.Old = steps.keep(old, goal.Replicas-ready)
	steps.MayReplace = settled && len(steps.Stop) == 0 && ready == len(steps.Current)
	steps.Start = Names(goal.Function, goal.Revision, goal.Replicas-len(steps.Current), seen)
	return steps
}

// CountReady counts the replicas that take calls.
func CountReady(replicas []Replica) (ready int) {
	for _, r := range replicas {
		if r.Phase == Ready {
			ready++
		}
	}
	return ready
}

// Names gives names for that many more replicas. The lowest free index makes a retried start take the same name,
// so it cannot make a twin.
func Names(function, revision string, count int, seen []Replica) (names []string) {
	if count <= 0 {
		return nil
	}
	taken := make(map[string]bool, len(seen))
	for _, r := range seen {
		taken[r.Name] = true
	}
	for index := 0; len(names) < count; index++ {
		if name := fmt.Sprintf("%s-%s-%d", function, revision, index); !taken[name] {
			names = append(names, name)
		}
	}
	return names
}

// Shrink gives the replicas beyond the wanted count, whatever their revision.
func Shrink(wanted int, seen []Replica) []Replica {
	var steps Steps
	steps.keep(slices.DeleteFunc(slices.Clone(seen), func(r Replica) bool { return r.Phase == Stopping || r.Phase == Ended }), wanted)
	return steps.Stop
}

// use ranks a replica by how much calls would miss it.
func (r Replica) use() int {
	switch {
	case r.Lost:
		return 0
	case r.Phase != Ready && r.Problem != "":
		return 1
	case r.Phase != Ready:
		return 2
	case r.Flagged:
		return 3
	case r.Parking.State != Awake && r.Parking.State != Waking:
		return 4
	}
	return 5
}

// keep stops all but count replicas: the lost, failing, starting, flagged and parked first, and then the newest.
func (s *Steps) keep(replicas []Replica, count int) []Replica {
	slices.SortFunc(replicas, func(a, b Replica) int {
		return cmp.Or(cmp.Compare(b.use(), a.use()), a.Created.Compare(b.Created), function.CompareReplicas(a.Name, b.Name))
	})
	count = min(count, len(replicas))
	s.Stop = append(s.Stop, replicas[count:]...)
	return replicas[:count]
}
