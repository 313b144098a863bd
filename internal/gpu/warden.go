package gpu

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Watch is a back end's view of one GPU's replicas. One that is about to get SIGTERM is left out, and so let go.
type Watch struct {
	// Tenants are by ID.
	Tenants map[string]model.Tenant
	// Owner gives the ID of the tenant that a live process belongs to, or "". Any goroutine may call it.
	Owner func(pid int) string
	Stop  func(Violation)
}

// Violation is a process whose replica must be restarted.
type Violation struct {
	PID     int
	Replica string
	failure.Failure
}

// Report is what a Enforcer has seen of a tenant, and done to it.
type Report struct {
	model.Tenant
	model.Applied
	// Peak is the most Memory that it has been seen to use.
	Memory, Peak slice.Bytes
	// Given is the time that it has had the gate's token.
	Given time.Duration
}

// Enforcer holds one GPU's replicas to their slices: it watches their memory, checks that spatial ones have joined MPS,
// and gates and parks temporal ones. Its methods are safe for concurrent use.
type Enforcer struct {
	driver *Driver
	mps    MPS
	log    *slog.Logger
	// look gives the view for one check. Changed is called when a report's Applied has.
	look    func() Watch
	changed func()
	// poked asks for a check, and seated tells the gate that there may be somebody to gate.
	poked, seated pause.Signal
	workers       sync.WaitGroup
	// owners spares asking whose a process is while it stays on the GPU. Whatever acts on one asks again. It belongs to check.
	owners map[int]string

	mu    sync.Mutex // guards the map, and what each seat says that it guards
	seats map[string]*seat
}

// NewEnforcer makes the enforcer of the daemon's GPU.
func NewEnforcer(driver *Driver, daemon Daemon, log *slog.Logger, look func() Watch, changed func()) *Enforcer {
	return &Enforcer{
		driver: driver, mps: MPS{Daemon: daemon, Control: driver.Control}, log: log.With("gpu", daemon.UUID), look: look, changed: changed,
		poked: pause.NewSignal(), seated: pause.NewSignal(), seats: map[string]*seat{},
	}
}

// Poke says that the view has changed.
func (w *Enforcer) Poke() { w.poked.Raise() }

// Run works until the context ends, and then lets go of every process that the gate holds. Parked ones stay parked,
// since their room may be taken.
func (w *Enforcer) Run(ctx context.Context) {
	defer w.workers.Wait()
	if w.driver.Control != nil {
		w.workers.Go(func() { (&guard{driver: w.driver, mps: w.mps}).run(ctx, w.log, w.look) })
	}
	startGate := sync.OnceFunc(func() { w.workers.Go(func() { w.gate(ctx) }) })
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for failing := false; ; {
		// The driver may gain its checkpoint calls at any time.
		if w.driver.checkpoints() != nil {
			startGate()
		}
		err := w.check(ctx)
		if err != nil && !failing {
			w.log.Error("the replicas' GPU memory cannot be watched", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-w.poked:
		}
	}
}

// check brings the seats up to date, and stops the replicas that are over their cap.
func (w *Enforcer) check(ctx context.Context) (err error) {
	var (
		watch  = w.look()
		onGPU  map[int]slice.Bytes
		pids   = map[string][]int{}
		memory = map[string]slice.Bytes{}
	)
	if len(watch.Tenants) > 0 {
		onGPU, err = w.driver.Processes(w.mps.UUID)
	}
	before := w.owners
	w.owners = make(map[int]string, len(onGPU))
	for pid, used := range onGPU {
		id := before[pid]
		if _, known := watch.Tenants[id]; !known {
			id = watch.Owner(pid)
		}
		w.owners[pid], pids[id], memory[id] = id, append(pids[id], pid), memory[id]+used
	}
	var absent map[string]bool
	if err == nil {
		absent = w.absentTenants(watch, pids)
	}
	if w.seatAll(ctx, watch, census{pids: pids, memory: memory, absent: absent, listed: err == nil}) {
		w.changed()
	}
	for id, tenant := range watch.Tenants {
		if most := tenant.Booking.Memory; memory[id] > most+capSlack(tenant.Booking.Mode) {
			if slices.ContainsFunc(pids[id], func(pid int) bool { return watch.Owner(pid) != id }) {
				clear(w.owners)
				continue
			}
			watch.Stop(Violation{PID: pids[id][0], Replica: id, Failure: failure.OverCap(memory[id], most)})
		}
	}
	return err
}

// capSlack is how far a replica may seem to pass its cap. MPS lets a client allocate right up to the cap, and NVML may
// count some of the driver's own memory on top. Nothing stops a temporal replica at its cap, so it has no such excuse.
func capSlack(mode slice.Mode) slice.Bytes {
	if mode == slice.Spatial {
		return 128 * slice.MiB
	}
	return 0
}

// census is what one check has found on the GPU, by tenant.
type census struct {
	pids   map[string][]int
	memory map[string]slice.Bytes
	absent map[string]bool
	// listed says that the driver has listed the processes.
	listed bool
}

// seatAll tells whether a tenant's report has changed.
func (w *Enforcer) seatAll(ctx context.Context, watch Watch, found census) (news bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, s := range w.seats {
		if _, stays := watch.Tenants[id]; !stays {
			s.leave()
			delete(w.seats, id)
		}
	}
	for id, tenant := range watch.Tenants {
		if w.seats[id] == nil {
			w.seats[id] = newSeat(id)
		}
		s := w.seats[id]
		s.Tenant, s.Memory, s.pids, s.listed, s.watch = tenant, found.memory[id], found.pids[id], found.listed, watch
		s.Peak = max(s.Peak, s.Memory)
		if s.notePresence(time.Now(), found.absent[id]) {
			news = true
		}
		if !s.gated && tenant.Booking.Mode == slice.Temporal && w.driver.checkpoints() != nil {
			w.startServing(ctx, s)
		}
		if s.gated {
			news, s.Request = news || s.Request != tenant.Booking.Compute, tenant.Booking.Compute
			s.kicked.Raise()
			w.seated.Raise()
		}
	}
	return news
}

// Reports describes the tenants, by ID.
func (w *Enforcer) Reports() map[string]Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	reports := make(map[string]Report, len(w.seats))
	for id, s := range w.seats {
		reports[id] = s.Report
	}
	return reports
}
