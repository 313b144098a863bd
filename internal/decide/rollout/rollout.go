// Package rollout compares the replicas that one function has with the replicas that it should have, and says which are
// missing and which should stop. During an update, an old replica keeps serving until a new one is ready in its place.
// The package is pure, and knows neither GPUs nor back ends.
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
	// Function is the function's name, with which the names of its replicas begin.
	Function string
	// Revision is the wanted revision, and Replicas the wanted number of its replicas.
	Revision string
	Replicas int
	// ReadyRevision is the last revision that was ready. Its replicas are kept while they start or restart, whereas a
	// replica of any other old revision is stopped unless it is ready.
	ReadyRevision string
}

// Diff is the difference between a function's replicas and its Goal.
type Diff struct {
	// Missing names the replicas to start.
	Missing []string
	// Unwanted are the replicas to stop.
	Unwanted []model.Replica
	// Current are the replicas of the wanted revision that stay, the most useful first.
	Current []model.Replica
	// Old are the replicas that stay only until they are replaced, the most useful first. They are of another revision,
	// or on a node that does not answer, or have outgrown their GPU.
	Old []model.Replica
	// MayReplace says that an old replica may be stopped to make room for a new one, as no earlier replacement is still
	// under way.
	MayReplace bool
}

// Compare compares the goal with the replicas that exist.
func Compare(goal Goal, replicas []model.Replica) Diff {
	var (
		diff         Diff
		current, old []model.Replica
		anyStopping  bool
	)
	for _, r := range replicas {
		abandoned := r.Phase != model.Ready && r.Revision != goal.Revision && r.Revision != goal.ReadyRevision
		switch {
		case r.Phase == model.Stopping:
			// Nothing waits for a lost replica to go, since its node may never answer again.
			anyStopping = anyStopping || !r.Lost
		case r.Phase == model.Ended, r.Displaced, abandoned:
			diff.Unwanted = append(diff.Unwanted, r)
		case r.Revision == goal.Revision && !r.Lost && !r.NeedsRelocation:
			current = append(current, r)
		default:
			old = append(old, r)
		}
	}

	var surplusCurrent, surplusOld []model.Replica
	diff.Current, surplusCurrent = keepMostUseful(current, goal.Replicas)
	ready := CountReady(diff.Current)
	diff.Old, surplusOld = keepMostUseful(old, goal.Replicas-ready)
	diff.Unwanted = slices.Concat(diff.Unwanted, surplusCurrent, surplusOld)
	diff.MayReplace = !anyStopping && len(diff.Unwanted) == 0 && ready == len(diff.Current)
	diff.Missing = NewNames(goal.Function, goal.Revision, goal.Replicas-len(diff.Current), replicas)
	return diff
}

// CountReady counts the replicas that take calls.
func CountReady(replicas []model.Replica) (ready int) {
	for i := range replicas {
		if replicas[i].Phase == model.Ready {
			ready++
		}
	}
	return ready
}

// NewNames gives names for count more replicas of a revision. Each name ends in the lowest index that no existing
// replica has. A start that is retried thus gets the same name again, and cannot create a second replica.
func NewNames(functionName, revision string, count int, existing []model.Replica) (names []string) {
	if count <= 0 {
		return nil
	}
	taken := make(map[string]bool, len(existing))
	for i := range existing {
		taken[existing[i].Name] = true
	}
	for index := 0; len(names) < count; index++ {
		if name := fmt.Sprintf("%s-%s-%d", functionName, revision, index); !taken[name] {
			names = append(names, name)
		}
	}
	return names
}

// Surplus gives the replicas to stop so that no more than the wanted number stay, whatever their revision.
func Surplus(wanted int, replicas []model.Replica) []model.Replica {
	active := slices.DeleteFunc(slices.Clone(replicas), func(r model.Replica) bool {
		return r.Phase == model.Stopping || r.Phase == model.Ended
	})
	_, surplus := keepMostUseful(active, wanted)
	return surplus
}

// keepMostUseful sorts the replicas in place, and splits them into the count most useful ones and the rest.
// Of two equally useful replicas, the older is kept. A replica that is not known to exist yet counts as the newest.
func keepMostUseful(replicas []model.Replica, count int) (kept, surplus []model.Replica) {
	slices.SortFunc(replicas, func(a, b model.Replica) int {
		return cmp.Or(
			cmp.Compare(usefulnessOf(&b), usefulnessOf(&a)),
			CompareAge(&a, &b),
			function.CompareReplicas(a.Name, b.Name),
		)
	})
	count = min(count, len(replicas))
	return replicas[:count], replicas[count:]
}

// usefulness ranks a replica by how much calls would miss it. The least useful replica is stopped first.
type usefulness int

const (
	lost usefulness = iota
	failing
	starting
	flaggedForTimeouts
	parked
	serving
)

func usefulnessOf(r *model.Replica) usefulness {
	switch {
	case r.Lost:
		return lost
	case r.Phase != model.Ready && r.Problem != "":
		return failing
	case r.Phase != model.Ready:
		return starting
	case r.Flagged:
		return flaggedForTimeouts
	case r.Parking.State != model.Awake && r.Parking.State != model.Waking:
		return parked
	}
	return serving
}

// CompareAge puts the older replica first, and a replica with no time of creation last.
func CompareAge(a, b *model.Replica) int {
	if a.Created.IsZero() || b.Created.IsZero() {
		return b.Created.Compare(a.Created)
	}
	return a.Created.Compare(b.Created)
}
