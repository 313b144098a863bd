package gpu

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/timeshare"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// utilizationSampleInterval is about how often NVML has a new figure for each process's GPU utilization.
const utilizationSampleInterval = 200 * time.Millisecond

// runGate runs the gate until the context ends. The gate shares the GPU's time among the temporal tenants: it gives one
// busy tenant at a time a turn, and pauses the other busy tenants meanwhile. Package timeshare decides the turns.
func (e *Enforcer) runGate(ctx context.Context) {
	var (
		schedule    timeshare.Schedule
		turn        timeshare.Turn
		meter       = utilizationMeter{library: e.driver.Library, uuid: e.mps.UUID}
		lastCharged = time.Now()
		lastSampled time.Time
	)
	chargeCurrentTurn := func() {
		now := time.Now()
		elapsed := now.Sub(lastCharged)
		schedule.Charge(elapsed)
		e.addTurnTime(turn.Holder, elapsed)
		lastCharged = now
	}
	for pause.For(ctx, turn.Length) {
		chargeCurrentTurn()
		if time.Since(lastSampled) >= utilizationSampleInterval {
			lastSampled = time.Now()
			schedule.Sample(e.utilizationByTenant(meter.read()))
		}
		claims := e.timeShareClaims()
		next := schedule.Next(claims)
		e.pauseTenants(ctx, next.Paused)
		// A tenant's queued GPU work runs on until its pause takes effect, so that time counts towards the ending turn.
		chargeCurrentTurn()
		e.resumeAllExcept(next.Paused)
		turn = next
		schedule.Begin(turn)

		for len(claims) == 0 {
			select {
			case <-ctx.Done():
				return
			case <-e.gateHasTenants:
			}
			claims = e.timeShareClaims()
			lastCharged = time.Now()
		}
	}
}

// timeShareClaims returns the requested share and the limit of each tenant that competes for the GPU's time. Those are
// the temporal tenants that can be paused, are not parked, and have a process on the GPU.
func (e *Enforcer) timeShareClaims() (claims []timeshare.Claim) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, worker := range e.workers {
		if worker.started && worker.Unreachable == "" && worker.takesTurns() && len(worker.pids) > 0 {
			claims = append(claims, timeshare.Claim{ID: id, Request: worker.Booking.Compute, Limit: worker.Booking.Limit})
		}
	}
	return claims
}

// utilizationByTenant sums the GPU utilization of each tenant's processes. If the GPU does not report utilization,
// every tenant with a process counts as fully busy, so that limits are enforced on such a GPU too.
func (e *Enforcer) utilizationByTenant(byPID map[int]float64, reported bool) map[string]float64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	utilization := map[string]float64{}
	for id, worker := range e.workers {
		for _, pid := range worker.pids {
			if reported {
				utilization[id] += byPID[pid]
			} else {
				utilization[id] = 1
			}
		}
	}
	return utilization
}

// addTurnTime adds to the total time for which it has been a tenant's turn, which the tenant's Report shows.
func (e *Enforcer) addTurnTime(id string, elapsed time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if worker := e.workers[id]; worker != nil {
		worker.TurnTime += elapsed
	}
}

// pauseTenants asks the tenants' workers to pause them. It returns once the tenants' queued GPU work has finished, or
// after a timeout. It does not wait for a worker that is still blocked in a driver call from an earlier turn.
func (e *Enforcer) pauseTenants(ctx context.Context, ids []string) {
	var pending []*tenantWorker
	e.mu.Lock()
	for _, id := range ids {
		worker := e.workers[id]
		if worker == nil || worker.wantPaused {
			continue
		}
		worker.wantPaused = true
		if !worker.pauseAttempted && !worker.pauseTimedOut {
			pending = append(pending, worker)
		}
		worker.syncRequested.Raise()
	}
	e.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, pauseLockTimeout+timeshare.Period)
	defer cancel()
	for _, worker := range pending {
		e.waitForPauseAttempt(ctx, worker)
	}
}

// waitForPauseAttempt returns once the worker has tried to pause its tenant. If the context ends first, it marks the
// worker as timed out.
func (e *Enforcer) waitForPauseAttempt(ctx context.Context, worker *tenantWorker) {
	for done := false; !done; {
		select {
		case <-ctx.Done():
		case <-worker.syncFinished:
		}
		e.mu.Lock()
		worker.pauseTimedOut = !worker.pauseAttempted && ctx.Err() != nil
		done = worker.pauseAttempted || worker.pauseTimedOut
		e.mu.Unlock()
	}
}

// resumeAllExcept asks the workers to resume every paused tenant whose ID is not in stayPaused.
func (e *Enforcer) resumeAllExcept(stayPaused []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, worker := range e.workers {
		if worker.wantPaused && !slices.Contains(stayPaused, id) {
			worker.wantPaused = false
			worker.syncRequested.Raise()
		}
	}
}
