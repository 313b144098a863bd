package doctor

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

const (
	wardID = "doctor"
	// patience is how long the enforcer and the driver may take for one step.
	patience = 45 * time.Second
)

// runningTenant is a tenant on the host or in a container.
type runningTenant interface {
	Ask(ctx context.Context, request tenant.Request) (tenant.Reply, error)
	// PID is the tenant's on the host, and Is tells whether a PID is still the tenant's.
	PID() int
	Is(pid int) bool
}

// ward is a tenant under an enforcer that knows of no other process, and so touches none.
type ward struct {
	runningTenant
	enforcer *gpu.Enforcer
	// stop ends the enforcer, which lets go of the tenant.
	stop func()

	mu     sync.Mutex // guards both below
	wanted model.Tenant
	// stopped is why the enforcer would have the tenant restarted.
	stopped error
}

func newWard(ctx context.Context, driver *gpu.Driver, daemon gpu.Daemon, process runningTenant, booking model.Booking) *ward {
	w := &ward{runningTenant: process, wanted: model.Tenant{Name: wardID, Booking: booking}}
	w.enforcer = gpu.NewEnforcer(driver, daemon, slog.New(slog.DiscardHandler), w.look, func() {})
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { w.enforcer.Run(ctx) })
	w.stop = func() {
		cancel()
		running.Wait()
	}
	return w
}

func (w *ward) look() gpu.Watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	return gpu.Watch{
		Tenants: map[string]model.Tenant{wardID: w.wanted},
		Owner: func(pid int) string {
			if w.Is(pid) {
				return wardID
			}
			return ""
		},
		Stop: func(stray gpu.Violation) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.stopped = stray.Failure
		},
	}
}

// change edits what the enforcer is to apply, and gives the result.
func (w *ward) change(edit func(*model.Tenant)) model.Tenant {
	defer w.enforcer.Poke()
	w.mu.Lock()
	defer w.mu.Unlock()
	edit(&w.wanted)
	return w.wanted
}

// violation gives the reason for which the enforcer would have the tenant restarted, or nil.
func (w *ward) violation() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stopped
}

// await shows done the enforcer's report until it is content or fails.
func (w *ward) await(ctx context.Context, what string, done func(gpu.Report) (bool, error)) error {
	for start := time.Now(); time.Since(start) < patience; {
		if err := w.violation(); err != nil {
			return err
		}
		if ok, err := done(w.enforcer.Reports()[wardID]); ok || err != nil {
			return err
		}
		if !pause.For(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("waited %s for %s", patience, what)
}

// move takes the tenant to a state of parking, and tells how long that took.
func (w *ward) move(ctx context.Context, state model.ParkState) (time.Duration, error) {
	start := time.Now()
	token := w.change(func(t *model.Tenant) { t.Parking = t.Parking.To(state, start) }).Parking.Token()
	err := w.await(ctx, "the end of "+string(state), func(r gpu.Report) (bool, error) {
		if r.Obeyed == token && r.Refusal != "" {
			return false, fmt.Errorf("the driver would not park the tenant: %s", r.Refusal)
		}
		return r.Obeyed == token, nil
	})
	return time.Since(start), err
}
