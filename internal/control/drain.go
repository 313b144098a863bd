package control

import (
	"context"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// pollEvery is how often the routers are asked about draining replicas, and about calls that wait for parked ones.
const pollEvery = 50 * time.Millisecond

// Drain names a replica that gets no new calls, and whose open calls must end before it is stopped or parked.
type Drain struct {
	Function function.Ref
	// Name and ID are the replica's.
	Name, ID string
	// ParkingToken tells one parking of the replica from the next. It is empty for a replica that is being stopped.
	ParkingToken string
}

// drains follows the draining replicas from pass to pass.
type drains struct {
	// added wakes the goroutine that asks the routers.
	added pause.Signal

	mu       sync.Mutex // guards progress
	progress map[Drain]drainProgress
}

type drainProgress struct {
	// began is the time of the first pass that saw the drain.
	began time.Time
	// done says that all routers have finished with the replica.
	done bool
	// lastAwaited is the time of the last pass in which something waited for the drain of a replica that was scaled down.
	// It is the time of the first pass until then.
	lastAwaited time.Time
}

// trackDrains notes how long each drain has lasted, and marks each replica that has been drained for parking.
func (l *Loop) trackDrains(state State, now time.Time) {
	d := &l.drains
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.progress
	d.progress = map[Drain]drainProgress{}
	for ref, replicas := range state.Replicas {
		for i := range replicas {
			r := &replicas[i]
			drain, draining := drainOf(ref, r)
			if !draining {
				continue
			}
			progress, known := before[drain]
			if !known {
				progress.began, progress.lastAwaited = now, now
				d.added.Raise()
			}
			d.progress[drain] = progress
			if !progress.done {
				r.DrainingFor = now.Sub(progress.began)
			}
			if !r.AwaitsDrain {
				r.Drained = r.Drained || progress.done // The fleet stops a replica whose drain takes too long.
			}
		}
	}
}

func drainOf(ref function.Ref, r *model.Replica) (drain Drain, draining bool) {
	switch {
	case r.AwaitsDrain:
		return Drain{Function: ref, Name: r.Name, ID: r.ID}, true
	case r.Parking.State == model.Draining:
		return Drain{Function: ref, Name: r.Name, ID: r.ID, ParkingToken: r.Parking.Token()}, true
	}
	return Drain{}, false
}

// watchDrains asks the routers beside the passes, so that a router which does not answer delays only the drains.
func (l *Loop) watchDrains(ctx context.Context) {
	for {
		var again <-chan time.Time
		if l.AskRouters(ctx) {
			again = time.After(pollEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-l.drains.added:
		case <-again:
		}
	}
}

// AskRouters asks once which draining replicas the routers have finished with, and tells whether any are left. Run calls it.
func (l *Loop) AskRouters(ctx context.Context) (left bool) {
	open := l.drains.open()
	if len(open) == 0 {
		return false
	}
	finished := l.config.Routers.Drained(ctx, open)
	if len(finished) > 0 {
		l.drains.finish(finished)
		l.Trigger()
	}
	return len(finished) < len(open)
}

func (d *drains) open() (open []Drain) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for drain, progress := range d.progress {
		if !progress.done {
			open = append(open, drain)
		}
	}
	return open
}

func (d *drains) finish(finished []Drain) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, drain := range finished {
		if progress, tracked := d.progress[drain]; tracked {
			progress.done = true
			d.progress[drain] = progress
		}
	}
}
