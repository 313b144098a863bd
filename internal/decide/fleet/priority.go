package fleet

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// This file says what the priorities of calls mean for turns on a GPU. Where all calls have one priority, it changes nothing.

const (
	// passOverFor is the least time for which calls of a lower priority leave a GPU to those of a higher one.
	passOverFor = 30 * time.Second
	// priorityWeight is how many times as long a lower priority waits as a higher one, and how many turns in a row a replica
	// has while only a lower priority waits for its room.
	priorityWeight = 4
	// longestHandicap is how much longer than a higher priority a lower one waits at most before it goes first.
	longestHandicap = 2 * time.Minute
)

// addPriorities adds up what the routers say of their calls' priorities.
func (d *demand) addPriorities(loads []model.Load) {
	d.sinceServed = math.MaxInt64
	anyRecent := false
	for i := range loads {
		load := &loads[i]
		d.waits = append(d.waits, load.WaitsByPriority...)
		if load.Waiting > 0 && len(load.WaitsByPriority) == 0 {
			d.waits = append(d.waits, model.PriorityWait{OldestWait: load.OldestWait})
		}
		if load.SinceServed > 0 {
			d.sinceServed = min(d.sinceServed, load.SinceServed)
		}
		isRecent := load.Epoch != 0 && load.Quiet < model.PriorityLasts
		if isRecent && (!anyRecent || load.Priority > d.priority) {
			d.priority, anyRecent = load.Priority, true
		}
	}
}

// oldestWaitFrom gives how long the oldest queued call of at least that priority has waited.
func (d *demand) oldestWaitFrom(priority int) (oldest time.Duration) {
	for _, wait := range d.waits {
		if wait.Priority >= priority {
			oldest = max(oldest, wait.OldestWait)
		}
	}
	return oldest
}

// waitingPriority gives the highest priority among the calls that wait for a function. A call that a gateway holds back has 0.
func waitingPriority(f *functionState) int {
	if len(f.demand.waits) == 0 {
		return 0
	}
	return slices.MaxFunc(f.demand.waits, func(a, b model.PriorityWait) int { return cmp.Compare(a.Priority, b.Priority) }).Priority
}

// turnPriority gives the priority with which a function asks for room. An overdue function borrows that of the function that it
// goes before, which would otherwise have to wait behind it for a backlog of a lower priority.
func turnPriority(f *functionState) int {
	if f.overtakes != nil {
		return turnPriority(f.overtakes)
	}
	return waitingPriority(f)
}

// passedOverFor gives how long a function has been awaited without serving a call. Unlike waitedFor, it begins anew with each
// turn, so a backlog that outlasts a turn earns the function no earlier next one.
func passedOverFor(f *functionState) time.Duration { return min(waitedFor(f), f.demand.sinceServed) }

// isOverdueBeside tells whether a function has been passed over for so long that it goes before one of a higher priority.
// That one must have had a turn meanwhile.
func isOverdueBeside(low, high *functionState) bool {
	lowWait, highWait := passedOverFor(low), passedOverFor(high)
	overdueAfter := max(passOverFor, min(priorityWeight*highWait, highWait+longestHandicap))
	return waitingPriority(low) < waitingPriority(high) && lowWait >= overdueAfter && high.demand.sinceServed < lowWait
}

// byWaitingCalls puts first the function with the higher waiting call, and then the one that has waited longer.
func byWaitingCalls(a, b *functionState) int {
	return cmp.Or(cmp.Compare(waitingPriority(b), waitingPriority(a)), cmp.Compare(waitedFor(b), waitedFor(a)))
}

// hasTurnBefore tells whether function a would get room before function b, if only those two waited.
func hasTurnBefore(a, b *functionState) bool {
	return isOverdueBeside(a, b) || byWaitingCalls(a, b) < 0 && !isOverdueBeside(b, a)
}

// sortForTurns puts functions that are awaited in the order in which they get room, and sets their overtakes and
// outranksWaiters.
func sortForTurns(awaited []*functionState) {
	slices.SortStableFunc(awaited, byWaitingCalls)
	if len(awaited) == 0 || waitingPriority(awaited[0]) == waitingPriority(awaited[len(awaited)-1]) {
		return
	}
	// A function whose calls wait only for a busy or a loading replica of its own is nobody's rival for room.
	needsRoom := map[*functionState]bool{}
	for _, f := range awaited {
		replicas := classifyByParking(f)
		needsRoom[f] = replicas.awake == 0 && (len(replicas.parked) > 0 || replicas.starting+replicas.leaving == 0)
	}
	for i, f := range awaited {
		if passedOverFor(f) < passOverFor {
			continue
		}
		to := slices.IndexFunc(awaited[:i], func(other *functionState) bool { return needsRoom[other] && isOverdueBeside(f, other) })
		if to >= 0 {
			f.overtakes = awaited[to]
			copy(awaited[to+1:], awaited[to:i])
			awaited[to] = f
		}
	}
	lowestLater := math.MaxInt
	for _, f := range slices.Backward(awaited) {
		if needsRoom[f] {
			f.outranksWaiters = waitingPriority(f) > lowestLater
			lowestLater = min(lowestLater, waitingPriority(f))
		}
	}
}

// protectionLeft gives how much longer a replica keeps its room from function f because it serves calls of a higher priority
// than f's. That includes the pauses between such calls.
func (o *occupant) protectionLeft(f *functionState) time.Duration {
	calls := &o.owner.demand
	servesHigher := calls.quiet < model.PriorityLasts && calls.priority > turnPriority(f)
	if !servesHigher || !isAwaited(f) || o.owner == f || o.extra || o.Phase != model.Ready {
		return 0
	}
	// The replica is being drained for someone already, so only the least time applies.
	if o.isDraining() {
		return max(passOverFor-passedOverFor(f), 0)
	}
	return max(max(passOverFor, priorityWeight*o.turn())-min(passedOverFor(f), o.awakeFor()), 0)
}
