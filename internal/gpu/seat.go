package gpu

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// failuresToTell is how many holds in a row must fail before the status says that shares are not enforced.
	failuresToTell = 3
	// releasePatience is how long a stopping enforcer waits for a call into the driver.
	releasePatience = 5 * time.Second
)

// seat is one tenant. A temporal one has a goroutine that makes all calls into the driver for it,
// so that one which is slow, or never returns, holds up no other tenant.
type seat struct {
	id string
	// gated says that it has that goroutine. Kicked gives it work, and settled tells the gate that the work is done.
	gated           bool
	kicked, settled pause.Signal
	leave           context.CancelFunc

	// The enforcer's lock guards the rest.
	Report
	watch Watch
	// pids are its processes on the GPU, where listed.
	pids   []int
	listed bool
	// present is when it last had a process on the GPU, or a reason to have none.
	present time.Time
	// hold is what the gate wants, and tried what was last tried for it. Stuck says that the gate has given up waiting.
	hold, tried, stuck bool
}

func newSeat(id string) *seat {
	return &seat{id: id, kicked: pause.NewSignal(), settled: pause.NewSignal(), leave: func() {}, present: time.Now()}
}

// startServing starts a temporal tenant's goroutine. The caller holds the enforcer's lock.
func (w *Enforcer) startServing(ctx context.Context, s *seat) {
	ctx, leave := context.WithCancel(ctx)
	s.gated, s.leave = true, leave
	name := s.Name
	released := make(chan struct{})
	go func() {
		defer close(released)
		w.serve(ctx, s)
	}()
	w.workers.Go(func() {
		<-ctx.Done()
		select {
		case <-released:
		case <-time.After(releasePatience):
			w.log.Warn("the driver has not returned from a call, so a replica may stay held", "replica", name)
		}
	})
}

// serve keeps a tenant's processes in the state that is wanted.
func (w *Enforcer) serve(ctx context.Context, s *seat) {
	p := &processSet{calls: w.driver.checkpoints(), states: map[int]ProcessState{}}
	defer p.unlock()
	// saved is the memory that it last had on the GPU.
	var saved slice.Bytes
	for failures, first := 0, true; ; first = false {
		select {
		case <-ctx.Done():
			return
		case <-s.kicked:
		}
		w.mu.Lock()
		was := *s
		w.mu.Unlock()
		if was.Unreachable != "" {
			// These make no call, unless a process was held or parked while the tenant could still be reached.
			p.restore()
			p.unlock()
			w.settle(s, was.hold, unenforced(was.Tenant))
			continue
		}
		was.Unenforced = ""
		search := was.Booking.Parks && (first || was.Parking.State == model.Waking && !p.has(Checkpointed))
		p.follow(was.pids, search, func(pid int) bool { return was.watch.Owner(pid) == s.id })

		applied, obeyed := was.Applied, was.listed
		if !p.has(Checkpointed) {
			saved = was.Memory
		} else if !was.Parking.Out() {
			w.awaitFree(ctx, saved)
			p.restore()
		}
		switch {
		case !was.Parking.Out() && was.hold:
			if err := p.lock(lockTimeout); err == nil {
				failures, applied.GateError = 0, ""
			} else if failures++; failures == failuresToTell {
				applied.GateError = err.Error()
			}
		case !was.Parking.Out():
			p.unlock()
			obeyed = obeyed && !p.has(Locked)
		case applied.Obeyed == was.Parking.Token() && applied.Refusal != "":
		default:
			applied.Refusal = ""
			// One that has given up its room stays out, whatever becomes of a process that it has started since.
			if err := p.checkpoint(); err != nil && was.Parking.State == model.Saving && applied.Obeyed != was.Parking.Token() {
				applied.Refusal, applied.Unsound = err.Error(), p.has(Failed)
				if !applied.Unsound {
					p.restore()
					p.unlock()
				}
			}
		}
		switch pid, why := p.broken(); {
		case why == "":
			applied.Unsound = false
			if obeyed {
				applied.Obeyed = was.Parking.Token()
			}
		case applied.Unsound && was.Parking.State == model.Saving:
			// It is stopped only once the back end has stored the refusal, or its next process would be parked again.
			applied.Obeyed = was.Parking.Token()
		default:
			was.watch.Stop(Violation{PID: pid, Replica: s.id, Failure: failure.Failure{Reason: failure.Other, Text: why}})
			if was.Parking.State == model.Waking {
				applied.Refusal = why
			}
		}
		w.settle(s, was.hold, applied)
	}
}

// unenforced is the report on a tenant that cannot be reached. It answers every order at once, so that nothing waits for it.
func unenforced(tenant model.Tenant) model.Applied {
	applied := model.Applied{Unenforced: tenant.Unreachable, Obeyed: tenant.Parking.Token()}
	if tenant.Parking.Out() {
		applied.Refusal = tenant.Unreachable
	}
	return applied
}

// awaitFree gives a neighbour that is over its cap the time to be stopped. A restore that lacks memory cannot be tried again.
func (w *Enforcer) awaitFree(ctx context.Context, needed slice.Bytes) {
	const patience = 10 * time.Second
	for began := time.Now(); needed > 0 && w.driver.lacks(w.mps.UUID, needed) && time.Since(began) < patience; {
		if !pause.For(ctx, 50*time.Millisecond) {
			return
		}
	}
}

func (w *Enforcer) settle(s *seat, tried bool, applied model.Applied) {
	w.mu.Lock()
	applied.Request, applied.OffGPU = s.Request, s.OffGPU
	news := s.Applied != applied
	s.Applied, s.tried, s.stuck = applied, tried, false
	w.mu.Unlock()
	s.settled.Raise()
	if news {
		w.changed()
	}
}
