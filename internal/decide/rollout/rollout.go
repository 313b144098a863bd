// Package rollout decides which replicas of one function to start and which to stop.
// It is pure, and knows no back end.
package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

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
	Stop  []model.Replica
	// Current are the replicas of the wanted revision that stay, and Old those that stay until they are replaced.
	// Both have the one that is most worth keeping first.
	Current, Old []model.Replica
	// MayReplace says that an old one may be stopped for a new one that has no room: no earlier replacement is under way.
	MayReplace bool
}

// Next compares the goal with the replicas that exist. An old replica keeps serving until a new one is ready in its place.
func Next(goal Goal, seen []model.Replica) Steps {
	var (
		steps        Steps
		current, old []model.Replica
		settled      = true
	)
	for _, r := range seen {
		switch {
		case r.Phase == model.Stopping:
			settled = settled && r.Lost
		case r.Phase == model.Ended, r.Displaced, r.Phase != model.Ready && r.Revision != goal.Revision && r.Revision != goal.ReadyRevision:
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
func CountReady(replicas []model.Replica) (ready int) {
	for _, r := range replicas {
		if r.Phase == model.Ready {
			ready++
		}
	}
	return ready
}

// Names gives names for that many more replicas. The lowest free index makes a retried start take the same name,
// so it cannot make a twin.
func Names(function, revision string, count int, seen []model.Replica) (names []string) {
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
func Shrink(wanted int, seen []model.Replica) []model.Replica {
	var steps Steps
	steps.keep(slices.DeleteFunc(slices.Clone(seen), func(r model.Replica) bool { return r.Phase == model.Stopping || r.Phase == model.Ended }), wanted)
	return steps.Stop
}

// use ranks a replica by how much calls would miss it.
func use(r model.Replica) int {
	switch {
	case r.Lost:
		return 0
	case r.Phase != model.Ready && r.Problem != "":
		return 1
	case r.Phase != model.Ready:
		return 2
	case r.Flagged:
		return 3
	case r.Parking.State != model.Awake && r.Parking.State != model.Waking:
		return 4
	}
	return 5
}

// keep stops all but count replicas: the lost, failing, starting, flagged and parked first, and then the newest.
func (s *Steps) keep(replicas []model.Replica, count int) []model.Replica {
	slices.SortFunc(replicas, func(a, b model.Replica) int {
		return cmp.Or(cmp.Compare(use(b), use(a)), a.Created.Compare(b.Created), function.CompareReplicas(a.Name, b.Name))
	})
	count = min(count, len(replicas))
	s.Stop = append(s.Stop, replicas[count:]...)
	return replicas[:count]
}
