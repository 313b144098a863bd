package gpu

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// pauseFailureThreshold is how many attempts in a row to pause a tenant must fail before the tenant's status says
	// that its time share is not enforced.
	pauseFailureThreshold = 3
	// workerStopTimeout is how long a stopping enforcer waits for a worker that is blocked in a driver call.
	workerStopTimeout = 5 * time.Second
)

// tenantWorker is the enforcer's state for one tenant, which is a replica on the enforcer's GPU. The worker of a
// temporal (time-shared) tenant runs a goroutine that makes all the driver calls for that tenant, so that a call which
// is slow, or never returns, delays no other tenant.
type tenantWorker struct {
	id string
	// started is true once the worker's goroutine runs. The worker of a tenant that is not gated never starts one.
	started bool
	// syncRequested tells the goroutine to bring the tenant's processes to the desired state.
	syncRequested pause.Signal
	// syncFinished tells the gate that the goroutine has finished one attempt to do so.
	syncFinished pause.Signal
	// stop ends the goroutine, if there is one.
	stop context.CancelFunc

	// Enforcer.mu guards the fields below.

	Report
	// watch is the back end's latest snapshot of the GPU's tenants.
	watch TenantSnapshot
	// pids are the tenant's processes on the GPU.
	pids []int
	// pidsKnown is false if the driver failed to list the GPU's processes at the last check.
	pidsKnown bool
	// lastPresent is when the tenant last had a process on the GPU, or had a reason to have none, such as being parked.
	lastPresent time.Time
	// wantPaused is true while the gate wants the tenant paused.
	wantPaused bool
	// pauseAttempted is true if the goroutine's last finished sync began with wantPaused set, whatever its outcome.
	pauseAttempted bool
	// pauseTimedOut is true from when the gate stops waiting for a pause until the goroutine next finishes a sync.
	pauseTimedOut bool
	// pathCalls is the state of a tenant that is parked and woken by calls to its server.
	pathCalls
}

func newTenantWorker(id string) *tenantWorker {
	return &tenantWorker{
		id:            id,
		syncRequested: pause.NewSignal(),
		syncFinished:  pause.NewSignal(),
		stop:          func() {},
		lastPresent:   time.Now(),
	}
}

// startWorker starts the goroutine of a temporal tenant's worker. The caller holds e.mu.
func (e *Enforcer) startWorker(ctx context.Context, worker *tenantWorker) {
	ctx, worker.stop = context.WithCancel(ctx)
	worker.started = true
	name := worker.Name
	// A driver call cannot be cancelled. Run therefore does not wait for the worker's goroutine itself, but for a second
	// goroutine that gives up on the first after a timeout.
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		e.runWorker(ctx, worker)
	}()
	e.goroutines.Go(func() {
		<-ctx.Done()
		select {
		case <-exited:
		case <-time.After(workerStopTimeout):
			e.log.Warn("the driver has not returned from a call, so a replica may stay held", "replica", name)
		}
	})
}

// runWorker syncs a tenant's processes each time that is requested. When the context ends, it resumes the processes
// that are paused.
func (e *Enforcer) runWorker(ctx context.Context, worker *tenantWorker) {
	syncer := &processSyncer{
		enforcer:  e,
		processes: &processSet{calls: e.driver.checkpoints(), states: map[int]ProcessState{}},
	}
	defer syncer.processes.unlock()
	for isFirstSync := true; ; isFirstSync = false {
		select {
		case <-ctx.Done():
			return
		case <-worker.syncRequested:
		}
		// The sync works on a copy, so that e.mu is not held during driver calls.
		e.mu.Lock()
		tenant := *worker
		e.mu.Unlock()
		applied := syncer.sync(ctx, &tenant, isFirstSync)
		e.finishSync(worker, tenant.wantPaused, applied)
	}
}

// finishSync stores the outcome of a sync in the worker, and notifies the gate and the back end.
func (e *Enforcer) finishSync(worker *tenantWorker, pauseAttempted bool, applied model.Applied) {
	e.mu.Lock()
	// Enforcer.syncWorkers owns these two fields, and may have changed them during the sync.
	applied.Request = worker.Request
	applied.OffGPU = worker.OffGPU
	if worker.Booking.ParksByPath {
		// The calls to the tenant's server own these three.
		applied.Acknowledged, applied.Refusal, applied.Residual = worker.Acknowledged, worker.Refusal, worker.Residual
	}
	changed := worker.Applied != applied
	worker.Applied = applied
	worker.pauseAttempted = pauseAttempted
	worker.pauseTimedOut = false
	e.mu.Unlock()
	worker.syncFinished.Raise()
	if changed {
		e.onChange()
	}
}

// processSyncer brings one temporal tenant's processes to the desired state: running, paused or parked. A parked process
// has its GPU memory moved to host memory. Only the goroutine of the tenant's worker uses a processSyncer.
type processSyncer struct {
	enforcer  *Enforcer
	processes *processSet
	// memoryBeforeParking is the GPU memory that the tenant last used, and so needs again in order to wake.
	memoryBeforeParking slice.Bytes
	// pauseFailures counts the consecutive attempts to pause the tenant that have failed.
	pauseFailures int
}

// sync makes one attempt to bring the tenant's processes to the desired state, and returns what has been applied.
func (s *processSyncer) sync(ctx context.Context, tenant *tenantWorker, isFirstSync bool) model.Applied {
	if tenant.Booking.ParksByPath {
		return s.syncGateOnly(tenant)
	}
	if tenant.Unreachable != "" {
		// These two make no driver call, unless a process was paused or parked while the tenant could still be reached.
		s.processes.restore()
		s.processes.unlock()
		return appliedWhileUnreachable(tenant.Tenant)
	}
	// An earlier enforcer may have parked processes that this one does not know of yet.
	wakingUnknownProcesses := tenant.Parking.State == model.Waking && !s.processes.has(Checkpointed)
	findParked := tenant.Booking.Parkable && (isFirstSync || wakingUnknownProcesses)
	s.processes.refresh(tenant.pids, findParked, func(pid int) bool { return tenant.watch.Owner(pid) == tenant.id })

	wantParked := tenant.Parking.IsSavingOrParked()
	if !s.processes.has(Checkpointed) {
		s.memoryBeforeParking = tenant.Memory
	} else if !wantParked {
		s.enforcer.waitForFreeMemory(ctx, tenant.Tenant, s.memoryBeforeParking)
		s.processes.restore()
	}

	applied := tenant.Applied
	applied.Unenforced = ""
	// The tenant's parking state is acknowledged only once it is known to have reached all the tenant's processes.
	acknowledge := tenant.pidsKnown
	switch {
	case wantParked:
		s.park(tenant.Parking, &applied)
	case tenant.wantPaused:
		s.pause(&applied)
	default:
		s.processes.unlock()
		acknowledge = acknowledge && !s.processes.has(Locked)
	}

	failedPID, reason := s.processes.failedProcess()
	switch {
	case reason == "":
		applied.NeedsRestart = false
		if acknowledge {
			applied.Acknowledged = tenant.Parking.Token()
		}
	case applied.NeedsRestart && tenant.Parking.State == model.Saving:
		// A checkpoint has failed. The replica is restarted only after the back end has stored the refusal and left the
		// state Saving. Otherwise the replica's next process would be parked again.
		applied.Acknowledged = tenant.Parking.Token()
	default:
		cause := failure.Failure{Reason: failure.Other, Text: reason}
		tenant.watch.Stop(Violation{PID: failedPID, Replica: tenant.id, Failure: cause})
		if tenant.Parking.State == model.Waking {
			applied.Refusal = reason
		}
	}
	return applied
}

// syncGateOnly pauses or resumes a tenant that the driver never parks, because the tenant's own server does that.
func (s *processSyncer) syncGateOnly(tenant *tenantWorker) model.Applied {
	if tenant.Unreachable != "" {
		s.processes.unlock()
		return model.Applied{GateError: tenant.Unreachable}
	}
	s.processes.refresh(tenant.pids, false, func(pid int) bool { return tenant.watch.Owner(pid) == tenant.id })
	applied := tenant.Applied
	if tenant.wantPaused && tenant.takesTurns() {
		s.pause(&applied)
	} else {
		s.processes.unlock()
	}
	return applied
}

// takesTurns tells whether the gate may pause the tenant in its present parking state. A server that is moving its own
// memory needs its CUDA calls for that.
func (w *tenantWorker) takesTurns() bool {
	wakesItself := w.Booking.ParksByPath && w.Parking.State == model.Waking
	return !w.Parking.IsSavingOrParked() && !wakesItself
}

// pause blocks the tenant's CUDA calls, and records in applied when that fails repeatedly.
func (s *processSyncer) pause(applied *model.Applied) {
	err := s.processes.lock(pauseLockTimeout)
	if err == nil {
		s.pauseFailures = 0
		applied.GateError = ""
		return
	}
	s.pauseFailures++
	if s.pauseFailures == pauseFailureThreshold {
		applied.GateError = err.Error()
	}
}

// park moves the tenant's GPU memory to host memory, or records in applied why the request to park is refused.
func (s *processSyncer) park(parking model.Parking, applied *model.Applied) {
	acknowledged := applied.Acknowledged == parking.Token()
	if acknowledged && applied.Refusal != "" {
		return // This request has been refused already.
	}
	applied.Refusal = ""
	err := s.processes.checkpoint()
	// Only a new request can be refused. Once the tenant is parked its memory may be booked by another replica, so the
	// tenant stays parked even if a process that it has started since then cannot be checkpointed.
	if err == nil || acknowledged || parking.State != model.Saving {
		return
	}
	applied.Refusal = err.Error()
	applied.NeedsRestart = s.processes.has(Failed)
	if !applied.NeedsRestart {
		s.processes.restore()
		s.processes.unlock()
	}
}

// waitForFreeMemory waits, for a limited time, until each of a tenant's GPUs has the free memory that a wake needs. That
// gives the enforcers time to stop another replica that is over its cap. A wake that runs out of memory cannot be retried.
func (e *Enforcer) waitForFreeMemory(ctx context.Context, tenant model.Tenant, needed slice.Bytes) {
	const timeout = 10 * time.Second
	isShort := func(uuid string) bool { return e.driver.hasLessFreeMemory(uuid, needed) }
	for start := time.Now(); needed > 0 && slices.ContainsFunc(e.gpusOf(tenant), isShort) && time.Since(start) < timeout; {
		if !pause.For(ctx, 50*time.Millisecond) {
			return
		}
	}
}

// appliedWhileUnreachable returns the outcome for a tenant whose processes the enforcer cannot act on. The outcome
// acknowledges every parking state at once, and refuses to park, so that the back end never waits for this tenant.
func appliedWhileUnreachable(tenant model.Tenant) model.Applied {
	applied := model.Applied{Unenforced: tenant.Unreachable, Acknowledged: tenant.Parking.Token()}
	if tenant.Parking.IsSavingOrParked() {
		applied.Refusal = tenant.Unreachable
	}
	return applied
}
