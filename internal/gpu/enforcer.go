package gpu

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// checkInterval is how often the enforcer and the MPS monitor each check their GPU.
const checkInterval = time.Second

// TenantSnapshot is a back end's snapshot of the replicas on one GPU, which the enforcer calls tenants. The back end leaves out
// a replica that is about to get SIGTERM, so that the enforcer resumes the replica and it can shut down.
type TenantSnapshot struct {
	// Tenants are the replicas on the GPU, by replica ID.
	Tenants map[string]model.Tenant
	// Owner returns the ID of the tenant that a live process belongs to, or "". Any goroutine may call it.
	Owner func(pid int) string
	// Stop tells the back end to stop a replica and start it again.
	Stop func(Violation)
}

// Violation says why a replica must be restarted: it has exceeded its slice, or can no longer use the GPU.
type Violation struct {
	// PID is the host PID of one of the replica's processes.
	PID int
	// Replica is the replica's key in TenantSnapshot.Tenants.
	Replica string
	failure.Failure
}

// Report is what an Enforcer has measured of a tenant, and what it has applied to the tenant.
type Report struct {
	model.Tenant
	model.Applied
	// Memory is the GPU memory that the tenant used at the last check, and Peak is the most that any check has found.
	Memory, Peak slice.Bytes
	// TurnTime is the total time for which it has been this tenant's turn on a time-shared GPU.
	TurnTime time.Duration
}

// Enforcer keeps the replicas on one GPU within their slices. It checks their GPU memory, checks that spatial replicas
// have joined MPS, pauses temporal replicas, and parks and wakes replicas, by the driver's checkpoint calls or by calls
// to their servers. Its methods are safe for concurrent use.
type Enforcer struct {
	driver *Driver
	mps    MPS
	log    *slog.Logger
	// servers calls the tenants that park and wake themselves.
	servers *http.Client
	// snapshot asks the back end for the GPU's current tenants.
	snapshot func() TenantSnapshot
	// onChange is called whenever the Applied part of a tenant's Report has changed.
	onChange func()
	// checkRequested makes Run check the GPU before its next tick.
	checkRequested pause.Signal
	// gateHasTenants wakes the gate, which sleeps while there is no temporal tenant to schedule.
	gateHasTenants pause.Signal
	goroutines     sync.WaitGroup
	// ownerCache maps each process on the GPU to its tenant's ID, which saves a call to TenantSnapshot.Owner at every check.
	// A PID may be reused, so code that acts on a process calls TenantSnapshot.Owner again. Only Run's goroutine uses the cache.
	ownerCache map[int]string

	mu sync.Mutex // guards workers, and the fields of tenantWorker that say so
	// workers has an entry for each tenant, by ID.
	workers map[string]*tenantWorker
}

// NewEnforcer returns an enforcer for the daemon's GPU. The enforcer calls snapshot to learn the GPU's tenants, and
// calls onChange whenever the Applied part of a tenant's Report has changed.
func NewEnforcer(driver *Driver, daemon Daemon, log *slog.Logger, snapshot func() TenantSnapshot, onChange func()) *Enforcer {
	return &Enforcer{
		driver:         driver,
		mps:            MPS{Daemon: daemon, Control: driver.Control},
		log:            log.With("gpu", daemon.UUID),
		servers:        newServerClient(),
		snapshot:       snapshot,
		onChange:       onChange,
		checkRequested: pause.NewSignal(),
		gateHasTenants: pause.NewSignal(),
		workers:        map[string]*tenantWorker{},
	}
}

// Poke tells the enforcer that its tenants may have changed, so that it checks them at once.
func (e *Enforcer) Poke() { e.checkRequested.Raise() }

// Run enforces the slices until the context ends, and then resumes every process that the gate has paused.
// Parked processes stay parked, because another replica may be using their GPU memory.
func (e *Enforcer) Run(ctx context.Context) {
	defer e.goroutines.Wait()
	if e.driver.Control != nil {
		monitor := &mpsMonitor{driver: e.driver, mps: e.mps}
		e.goroutines.Go(func() { monitor.run(ctx, e.log, e.snapshot) })
	}
	startGate := sync.OnceFunc(func() { e.goroutines.Go(func() { e.runGate(ctx) }) })
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	wasFailing := false
	for {
		// The gate needs the driver's checkpoint calls, which may become available at any time. See Driver.RetryInit.
		if e.driver.checkpoints() != nil {
			startGate()
		}
		err := e.check(ctx)
		if err != nil && !wasFailing {
			e.log.Error("the replicas' GPU memory cannot be watched", "error", err)
		}
		wasFailing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-e.checkRequested:
		}
	}
}

// check measures the tenants, updates their workers, and stops the replicas that are over their memory cap.
// The workers are updated even if the GPU's processes cannot be listed.
func (e *Enforcer) check(ctx context.Context) error {
	watch := e.snapshot()
	usage, err := e.measure(watch)
	if changed := e.syncWorkers(ctx, watch, usage); changed {
		e.onChange()
	}
	e.stopTenantsOverCap(watch, usage)
	return err
}

// tenantUsage is what one check has found on the GPU. Its maps are keyed by tenant ID, and processes that belong to
// no tenant are counted under "".
type tenantUsage struct {
	pids   map[string][]int
	memory map[string]slice.Bytes
	// absent is true for a tenant that should have a process on the GPU and has none.
	absent map[string]bool
	// pidsKnown is false if the driver failed to list the GPU's processes.
	pidsKnown bool
}

// measure lists the GPU's processes and groups them by tenant.
func (e *Enforcer) measure(watch TenantSnapshot) (tenantUsage, error) {
	var (
		memoryByPID map[int]slice.Bytes
		err         error
	)
	if len(watch.Tenants) > 0 {
		memoryByPID, err = e.driver.Processes(e.mps.UUID)
	}
	usage := tenantUsage{pids: map[string][]int{}, memory: map[string]slice.Bytes{}, pidsKnown: err == nil}
	owners := make(map[int]string, len(memoryByPID))
	for pid, memory := range memoryByPID {
		id := e.ownerCache[pid]
		if _, isTenant := watch.Tenants[id]; !isTenant {
			id = watch.Owner(pid)
		}
		owners[pid] = id
		usage.pids[id] = append(usage.pids[id], pid)
		usage.memory[id] += memory
	}
	e.ownerCache = owners
	if usage.pidsKnown {
		usage.absent = e.absentTenants(watch, usage.pids)
	}
	return usage, err
}

// stopTenantsOverCap stops each replica whose processes together use more GPU memory than is booked for it.
func (e *Enforcer) stopTenantsOverCap(watch TenantSnapshot, usage tenantUsage) {
	for id, tenant := range watch.Tenants {
		cause, isOver := overCap(tenant, usage.memory[id])
		if !isOver || e.mayHaveWoken(id, tenant) {
			continue
		}
		if slices.ContainsFunc(usage.pids[id], func(pid int) bool { return watch.Owner(pid) != id }) {
			// The sum includes a process that is no longer this tenant's, so the next check measures afresh.
			clear(e.ownerCache)
			continue
		}
		watch.Stop(Violation{PID: usage.pids[id][0], Replica: id, Failure: cause})
	}
}

// overCap tells whether a tenant uses more GPU memory than is booked for it, and returns the failure if so. Of a tenant
// that its own server has parked, only the residual is booked.
func overCap(tenant model.Tenant, used slice.Bytes) (cause failure.Failure, isOver bool) {
	if tenant.Booking.ParksByPath && tenant.Parking.State == model.Parked && used > tenant.Parking.Residual+residualTolerance {
		return failure.GrewWhileParked(used, tenant.Parking.Residual), true
	}
	if used > tenant.Booking.Memory+memoryCapTolerance(tenant.Booking.Mode) {
		return failure.OverCap(used, tenant.Booking.Memory, len(tenant.Booking.GPUs)), true
	}
	return failure.Failure{}, false
}

// memoryCapTolerance returns how far a replica's measured GPU memory may exceed its cap. MPS lets a spatial replica
// allocate right up to the cap, and NVML may count some of the driver's own memory on top. A temporal replica gets no
// tolerance, because only this measurement enforces its cap.
func memoryCapTolerance(mode slice.Mode) slice.Bytes {
	if mode == slice.Spatial {
		return 128 * slice.MiB
	}
	return 0
}

// syncWorkers adds and removes workers to match the tenants, and passes each worker its tenant's latest state.
// It reports whether the Applied part of any tenant's Report has changed.
func (e *Enforcer) syncWorkers(ctx context.Context, watch TenantSnapshot, usage tenantUsage) (changed bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, worker := range e.workers {
		if _, exists := watch.Tenants[id]; !exists {
			worker.stop()
			worker.cancelPathCall()
			delete(e.workers, id)
		}
	}
	for id, tenant := range watch.Tenants {
		worker := e.workers[id]
		if worker == nil {
			worker = newTenantWorker(id)
			e.workers[id] = worker
		}
		worker.Tenant = tenant
		worker.watch = watch
		worker.pids, worker.pidsKnown = usage.pids[id], usage.pidsKnown
		worker.Memory = usage.memory[id]
		worker.Peak = max(worker.Peak, worker.Memory)
		if presenceChanged := worker.updateOffGPU(time.Now(), usage.absent[id]); presenceChanged {
			changed = true
		}
		if tenant.Booking.ParksByPath && e.leads(tenant) && e.followParkingByPath(ctx, worker) {
			changed = true
		}

		if !worker.started && tenant.Booking.IsGated() && e.driver.checkpoints() != nil {
			e.startWorker(ctx, worker)
		}
		if !worker.started {
			continue
		}
		if worker.Request != tenant.Booking.Compute {
			worker.Request = tenant.Booking.Compute
			changed = true
		}
		worker.syncRequested.Raise()
		e.gateHasTenants.Raise()
	}
	return changed
}

// Reports returns the report on each tenant, by ID.
func (e *Enforcer) Reports() map[string]Report {
	e.mu.Lock()
	defer e.mu.Unlock()
	reports := make(map[string]Report, len(e.workers))
	for id, worker := range e.workers {
		reports[id] = worker.Report
	}
	return reports
}
