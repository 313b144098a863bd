package control

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// This file finds the replicas that hang with their port open. A replica is stalled if it has left a call unanswered, and
// has sent nothing for its call timeout. A stalled replica is probed beside the passes, and is hung if the probes fail.

// stallPollEvery is how often the routers' loads are read for stalled replicas.
const stallPollEvery = time.Second

// Hung is a ready replica that answers neither calls nor probes, or that has closed its port.
type Hung struct {
	fleet.ReplicaRef
	// ID is the replica's, since a replica with the same name may have been started meanwhile.
	ID      string
	Failure failure.Failure
}

// probeTarget is a replica that is expected to answer now. Each start and each wake of the replica makes another target.
type probeTarget struct {
	fleet.ReplicaRef
	id string
	// awakeSince is when the replica became ready or last woke. A stall that began earlier does not count.
	awakeSince time.Time
	plan       probePlan
}

// stalls is what the passes and the goroutines that probe tell each other.
type stalls struct {
	mu sync.Mutex // guards all below
	// targets are those of the last pass, by function. The map is replaced whole, and never modified.
	targets map[function.Ref][]probeTarget
	// hung has the stalled targets that have failed their probes.
	hung map[probeTarget]failure.Failure
	// closed has the targets whose port has stayed closed. The map is replaced whole, and never modified.
	closed map[probeTarget]failure.Failure
}

// trackStalls publishes the replicas that may be probed, and adds those that have proved hung to the decision.
func (l *Loop) trackStalls(d *Decision) {
	targets := l.probeTargets(d)
	l.stalls.mu.Lock()
	l.stalls.targets = targets
	hung := map[probeTarget]failure.Failure{}
	maps.Copy(hung, l.stalls.hung)
	closed := l.stalls.closed
	l.stalls.mu.Unlock()
	maps.Copy(hung, closed)

	for target, cause := range hung {
		// The replica may have answered a call since its last probe, or be about to stop or park.
		ref, name := target.Function, target.Name
		stillStalled := slices.Contains(l.stalled(ref, targets[ref], d.Now), target)
		_, isClosed := closed[target]
		stillClosed := isClosed && slices.Contains(targets[ref], target)
		stops := slices.ContainsFunc(d.Stop, func(s fleet.Stop) bool { return s.Function == ref && s.Name == name })
		changes := slices.ContainsFunc(d.Change, func(c fleet.Change) bool { return c.Function == ref && c.Name == name })
		if (stillStalled || stillClosed) && !stops && !changes {
			d.Hung = append(d.Hung, Hung{ReplicaRef: target.ReplicaRef, ID: target.id, Failure: cause})
			l.PassAgainIn(stallPollEvery) // The back end may fail to act on it.
		}
	}
}

// probeTargets lists the replicas that are ready and awake. It leaves out those on a lost node, and those on a GPU with no
// agent, since an agent that was killed may have left them paused.
func (l *Loop) probeTargets(d *Decision) map[function.Ref][]probeTarget {
	agentless := map[string]bool{}
	for i := range d.GPUs {
		if gpu := &d.GPUs[i]; gpu.NoAgent {
			agentless[gpu.UUID] = true
		}
	}
	targets := make(map[function.Ref][]probeTarget, len(d.Functions))
	for i := range d.Functions {
		f := &d.Functions[i]
		replicas := d.Replicas[f.Ref]
		for j := range replicas {
			r := &replicas[j]
			mayBePaused := isGated(r) && agentless[r.Booking.GPUs.First()]
			if r.Phase != model.Ready || r.Parking.State != model.Awake || r.Lost || mayBePaused {
				continue
			}
			awakeSince := r.ReadySince
			if r.Parking.Woke.After(awakeSince) {
				awakeSince = r.Parking.Woke
			}
			targets[f.Ref] = append(targets[f.Ref], probeTarget{
				ReplicaRef: fleet.ReplicaRef{Function: f.Ref, Name: r.Name}, id: r.ID,
				awakeSince: awakeSince.UTC(), plan: planProbes(f, r, l.config.Limits),
			})
		}
	}
	return targets
}

// stalled gives those of a function's targets that a router reports as stalled. It gives none while a router does not
// answer: that router's calls may be keeping the replicas busy, or this provider may be the one that is cut off.
func (l *Loop) stalled(ref function.Ref, targets []probeTarget, now time.Time) (stalled []probeTarget) {
	var ids []string
	for _, load := range l.config.Routers.Loads(ref) {
		if load.RouterUnreachable {
			return nil
		}
		ids = append(ids, load.Stalled...)
	}
	for _, target := range targets {
		if slices.Contains(ids, target.id) && now.Sub(target.awakeSince) >= target.plan.callTimeout {
			stalled = append(stalled, target)
		}
	}
	return stalled
}

// watchStalls keeps one goroutine probing each replica for as long as that replica is stalled, and another
// checking the ports.
func (l *Loop) watchStalls(ctx context.Context) {
	var probers sync.WaitGroup
	defer probers.Wait()
	probers.Go(func() { l.watchPorts(ctx) })
	probing := map[probeTarget]context.CancelFunc{}
	for pause.For(ctx, stallPollEvery) {
		l.stalls.mu.Lock()
		targets := l.stalls.targets
		l.stalls.mu.Unlock()

		before := probing
		probing = make(map[probeTarget]context.CancelFunc, len(before))
		for ref, ofFunction := range targets {
			for _, target := range l.stalled(ref, ofFunction, time.Now()) {
				stop := before[target]
				if stop == nil {
					var whileStalled context.Context
					whileStalled, stop = context.WithCancel(ctx)
					probers.Go(func() { l.watchStalled(whileStalled, target) })
				}
				probing[target] = stop
				delete(before, target)
			}
		}
		for _, stop := range before {
			stop()
		}
	}
}

// watchStalled probes one stalled replica. If the replica proves hung, it is listed as such until the context ends.
func (l *Loop) watchStalled(ctx context.Context, target probeTarget) {
	log := l.config.Log.With("function", target.Function, "replica", target.Name)
	cause, hung := l.probeUntilHung(ctx, target.plan, log)
	if !hung {
		return
	}
	log.Warn("the replica hangs, and is started anew", "cause", cause.Text)
	l.stalls.mu.Lock()
	if l.stalls.hung == nil {
		l.stalls.hung = map[probeTarget]failure.Failure{}
	}
	l.stalls.hung[target] = cause
	l.stalls.mu.Unlock()
	l.Trigger()

	<-ctx.Done()
	l.stalls.mu.Lock()
	defer l.stalls.mu.Unlock()
	delete(l.stalls.hung, target)
}
