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
	// settleInterval is the time between two readings of a tenant's memory after its server has answered the call to park.
	settleInterval = 25 * time.Millisecond
	// settleTimeout is how long after that answer the memory may still be in use. Some servers answer first.
	settleTimeout = 5 * time.Second
	// residualTolerance is how far the memory of a tenant that its server has parked may exceed its booked residual.
	residualTolerance = 16 * slice.MiB
)

// pathCalls is the enforcer's state for a tenant that is parked and woken by calls to its own server. Those calls need
// neither the driver's checkpoint calls nor access to the tenant's processes. Enforcer.mu guards the fields.
type pathCalls struct {
	// cancelCall ends the call that is under way. It is nil while there is none.
	cancelCall context.CancelFunc
	// seenAwake is false while the tenant may have been parked, unknown to this enforcer, by an earlier one.
	seenAwake bool
	// memoryFreed is the GPU memory that the last call to park has freed, and so the memory that a wake needs.
	memoryFreed slice.Bytes
	// lastResidual is the GPU memory that the tenant still held after its last parking.
	// A wake clears Residual, but not lastResidual.
	lastResidual slice.Bytes
}

func (p *pathCalls) cancelPathCall() {
	if p.cancelCall != nil {
		p.cancelCall()
	}
}

// followParkingByPath acts on a parking state that has not been acknowledged yet. Saving and Waking each take one call to
// the tenant's server, which runs in the background. It reports whether the tenant's Applied has changed. The caller
// holds e.mu.
//
// An enforcer that starts while a tenant is Saving or Waking cannot know whether the call was made, and makes it again.
func (e *Enforcer) followParkingByPath(ctx context.Context, worker *tenantWorker) (changed bool) {
	state := worker.Parking.State
	worker.seenAwake = worker.seenAwake || state == model.Awake || state == model.Draining
	if worker.cancelCall != nil || worker.Acknowledged == worker.Parking.Token() {
		return false
	}
	if state != model.Saving && state != model.Waking {
		worker.Acknowledged = worker.Parking.Token()
		return true
	}
	ctx, worker.cancelCall = context.WithCancel(ctx)
	tenant := *worker
	e.goroutines.Go(func() {
		defer tenant.cancelCall()
		var (
			outcome parkOutcome
			err     error
		)
		if state == model.Saving {
			outcome, err = e.parkByPath(ctx, &tenant)
		} else {
			err = e.wakeByPath(ctx, &tenant)
		}
		// A call that was cut short because the tenant is gone, or the enforcer is stopping, is no refusal.
		if ctx.Err() == nil {
			e.finishPathCall(worker, tenant.Parking, outcome, err)
		}
	})
	return false
}

// finishPathCall acknowledges the parking state for which a call was made, with the call's outcome.
func (e *Enforcer) finishPathCall(worker *tenantWorker, parking model.Parking, outcome parkOutcome, err error) {
	e.mu.Lock()
	worker.cancelCall = nil
	worker.Acknowledged, worker.Refusal = parking.Token(), ""
	worker.Residual, worker.memoryFreed = outcome.residual, outcome.freed
	if parking.State == model.Saving {
		worker.lastResidual = outcome.residual
	}
	if err != nil {
		worker.Refusal = err.Error()
		e.log.Warn("a replica's server has failed to park or wake it", "replica", worker.Name, "error", err)
	}
	e.mu.Unlock()
	e.onChange()
	e.Poke()
}

// parkOutcome divides the GPU memory that a tenant had into what its server has freed and what it still holds. Of
// several GPUs, the fullest counts.
type parkOutcome struct{ freed, residual slice.Bytes }

// freedEnough tells whether at least a tenth of the memory is free. That holds for a tenant that had none to free.
func (o parkOutcome) freedEnough() bool { return 10*o.freed >= o.freed+o.residual }

// parkByPath asks the tenant's server to park, and measures what the tenant holds afterwards.
func (e *Enforcer) parkByPath(ctx context.Context, tenant *tenantWorker) (parkOutcome, error) {
	meter := e.newResidualMeter(tenant)
	call := failure.PathCall{Key: slice.KeyParkPath, Path: tenant.Server.ParkPath}
	if err := e.callServer(ctx, tenant.Tenant, call); err != nil {
		return parkOutcome{}, err
	}
	// The first reading is final if the memory is as low as after the last parking. Otherwise two readings in a row must agree.
	outcome := meter.read()
	settled := outcome.residual <= tenant.lastResidual && outcome.freedEnough()
	for start := time.Now(); !settled && time.Since(start) < settleTimeout && pause.For(ctx, settleInterval); {
		previous := outcome
		outcome = meter.read()
		settled = outcome == previous && outcome.freedEnough()
	}
	if !outcome.freedEnough() {
		return parkOutcome{}, call.FreedNothing(meter.before, outcome.residual)
	}
	return outcome, nil
}

// wakeByPath asks the tenant's server to wake, once its GPUs have the memory for that.
func (e *Enforcer) wakeByPath(ctx context.Context, tenant *tenantWorker) error {
	needed := tenant.memoryFreed
	if !tenant.seenAwake {
		needed = tenant.Booking.Memory - max(tenant.Memory, tenant.Parking.Residual)
	}
	e.waitForFreeMemory(ctx, tenant.Tenant, needed)
	return e.callServer(ctx, tenant.Tenant, failure.PathCall{Key: slice.KeyWakePath, Path: tenant.Server.WakePath})
}
