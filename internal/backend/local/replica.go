package local

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/backoff"
	"github.com/faas-slice/faas-slice/internal/sys/openfiles"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// mpsReadyTimeout is how long a spatial replica waits for MPS. It outlasts an MPS server's recovery from a fault.
	mpsReadyTimeout = 20 * time.Second
	// mpsRetryDelay is the wait before a replica that MPS refused is started again.
	mpsRetryDelay = time.Second
	// openFilesRetryDelay is the wait before a start that lacked a file descriptor is tried again. It is no failure.
	openFilesRetryDelay = 2 * time.Second
	// clearProblemAfter is how long a new attempt to start a replica that was never ready must last before the previous
	// attempt's failure is cleared. Calls then wait for the replica again.
	clearProblemAfter = 10 * time.Second
)

// replica is one supervised host process or container. It keeps its booking across restarts, as a pod does.
type replica struct {
	provider *Provider
	function *function.Function
	// functionID is the id of the function's entry when the replica was started.
	functionID string
	// gpu is the card that the replica was placed on, or the largest of its booking's cards. It is zero
	// for a replica without a GPU slice.
	gpu model.GPU
	// initialBooking is the booking that the replica started with, or nil, and can be read without the lock.
	// The current Booking differs from it only in the compute shares.
	initialBooking *model.Booking
	// image is nil for a host process.
	image     *image
	log       *slog.Logger
	logBuffer *logBuffer
	// stop tells the supervisor to end the replica for good.
	stop context.CancelFunc
	// drained is closed once a stopped replica has no open calls, and so may be ended.
	drained chan struct{}

	// Only the supervisor uses the next two, except while the provider is suspended.

	// run is the instance that has started and not been ended, or nil.
	run *run
	// restart is due once the last instance has failed, and is nil otherwise.
	restart *pendingRestart

	// The provider's lock guards the rest.
	model.Replica
	// live is the latest instance, to which Replica.ID and Replica.Address refer. It is zero once that instance is
	// being ended.
	live liveInstance
	// ending says that the supervisor is waiting for an instance's processes to end.
	ending bool
	// unreachable is why the provider cannot see or act on the running instance's processes, or "".
	unreachable string
}

// pendingRestart is a failure whose back-off has not ended yet.
type pendingRestart struct {
	Failure failure.Failure
	// WasReady says that the instance had been ready before it failed.
	WasReady bool
	At       time.Time
}

// startReplica adds a replica and starts its supervisor. It is called with the provider's lock held.
func (p *Provider) startReplica(start fleet.Start, f *function.Function) {
	r := p.addReplica(f, p.functions[f.Ref].id, start.GPU, model.Replica{
		Name: start.Name, Revision: start.Revision, Booking: start.Booking, CallTimeout: f.CallTimeout,
		Created: time.Now(), StartingSince: time.Now(),
	})
	if !f.OnHost() {
		r.image = p.imageOf(f, start.Revision)
	}
	r.startSupervisor()
}

// addReplica adds a replica that has no supervisor yet. It is called with the provider's lock held.
func (p *Provider) addReplica(f *function.Function, functionID string, gpu model.GPU, state model.Replica) *replica {
	r := &replica{
		provider: p, function: f, functionID: functionID, gpu: gpu, initialBooking: state.Booking, Replica: state,
		logBuffer: p.logBuffer(f.Ref), drained: make(chan struct{}), log: p.config.Log.With("function", f.Ref, "replica", state.Name),
	}
	if p.replicas[f.Ref] == nil {
		p.replicas[f.Ref] = map[string]*replica{}
	}
	p.replicas[f.Ref][r.Name] = r
	return r
}

// startSupervisor starts the goroutine that runs the replica, and removes the replica once it has been stopped. That
// goroutine leaves the replica as it is when the provider is suspended. It is called with the provider's lock held.
func (r *replica) startSupervisor() {
	p, ref := r.provider, r.function.Ref
	ctx, stop := context.WithCancel(p.lifetime)
	r.stop = stop
	if r.Phase == model.Stopping {
		stop()
	}
	if r.run != nil {
		r.attach(ctx)
	}
	p.supervisors.Go(func() {
		defer stop()
		r.supervise(ctx)
		if r.run != nil || r.phase() != model.Stopping {
			return
		}
		p.update(func() {
			delete(p.replicas[ref], r.Name)
			if len(p.replicas[ref]) == 0 {
				delete(p.replicas, ref)
			}
		})
		if r.image != nil {
			p.tagsChanged.Raise()
		}
	})
}

// supervise runs one instance of the replica after another, with a back-off after each failure, until the context ends.
// The first few refusals by MPS are retried without counting as failures.
func (r *replica) supervise(ctx context.Context) {
	var backoff backoff.Backoff
	for refusals := 0; r.awaitRestart(ctx); {
		wasReady, err := r.runInstance(ctx)
		if errors.Is(err, errSuspended) || r.phase() == model.Stopping {
			return
		}
		if openfiles.Exhausted(err) {
			r.log.Warn("the replica's start waits, as the provider has run out of open files", "limit", openfiles.Limit())
			if !pause.For(ctx, openFilesRetryDelay) {
				return
			}
			continue
		}
		if failure.Of(err).Reason == failure.MPSRefused && refusals < failure.MaxToleratedMPSRefusals {
			refusals++
			r.log.Info("MPS was not ready for the replica, which is no failure")
			r.provider.update(func() { r.StartProgress = failure.AwaitingMPS })
			if !pause.For(ctx, mpsRetryDelay) {
				return
			}
			continue
		}
		delay := backoff.Fail(time.Now())
		r.log.Warn("the replica failed", "error", err, "restartIn", delay)
		r.provider.update(func() { r.ProblemReason = failure.Of(err).Reason })
		r.setPhase(model.Starting, err.Error())
		r.restart = &pendingRestart{Failure: failure.Of(err), WasReady: wasReady, At: backoff.Until}
	}
}

// awaitRestart waits for the back-off after a failure, if there is one, and counts the restart. It returns false if the
// context ends first.
func (r *replica) awaitRestart(ctx context.Context) bool {
	if r.restart == nil {
		return true
	}
	if !pause.For(ctx, time.Until(r.restart.At)) {
		return false
	}
	r.provider.update(func() {
		r.Restarts++
		r.LastFailure = r.restart.Failure
		r.StartingSince = time.Now()
		// A replica that was ready is expected to become ready again. Clearing its problem makes calls wait for it.
		if r.restart.WasReady {
			r.Problem = ""
		}
	})
	r.restart = nil
	return true
}

// setPhase sets the replica's phase and problem, unless the replica is stopping.
func (r *replica) setPhase(phase model.Phase, problem string) {
	r.provider.update(func() {
		if r.Phase != model.Stopping {
			r.Phase, r.Problem, r.StartProgress = phase, problem, ""
		}
	})
}

func (r *replica) phase() model.Phase {
	r.provider.mu.Lock()
	defer r.provider.mu.Unlock()
	return r.Phase
}

func (r *replica) problem() string {
	r.provider.mu.Lock()
	defer r.provider.mu.Unlock()
	return r.Problem
}

func (r *replica) spatial() bool {
	return r.initialBooking != nil && r.initialBooking.Mode == slice.Spatial
}
