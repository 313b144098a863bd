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
	// isolatedTenantName is the name under which the enforcer knows the test tenant.
	isolatedTenantName = "doctor"
	// stepTimeout is how long the enforcer and the driver may take for one action, such as pausing or parking the
	// tenant.
	stepTimeout = 45 * time.Second
)

// runningTenant is a test tenant, either a host process or a container.
type runningTenant interface {
	Ask(ctx context.Context, request tenant.Request) (tenant.Reply, error)
	// PID returns the tenant's PID on the host.
	PID() int
	// Owns reports whether pid still belongs to the tenant.
	Owns(pid int) bool
}

// isolatedTenant is a test tenant with an enforcer of its own. The enforcer knows of no other process, so it cannot
// disturb real replicas on the same GPU.
type isolatedTenant struct {
	runningTenant
	enforcer *gpu.Enforcer
	// stop ends the enforcer, which resumes the tenant if it is paused.
	stop func()

	mu sync.Mutex // guards desired and restartReason
	// desired is the booking and parking state that the enforcer is to apply.
	desired model.Tenant
	// restartReason is why the enforcer asked for the tenant to be restarted, or nil if it has not asked.
	restartReason error
}

// isolateTenant starts an enforcer for the process alone. The caller must call stop on the result.
func isolateTenant(
	ctx context.Context, driver *gpu.Driver, daemon gpu.Daemon, process runningTenant, booking model.Booking,
) *isolatedTenant {
	t := &isolatedTenant{runningTenant: process, desired: model.Tenant{Name: isolatedTenantName, Booking: booking}}
	t.enforcer = gpu.NewEnforcer(driver, daemon, slog.New(slog.DiscardHandler), t.watch, func() {})
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { t.enforcer.Run(ctx) })
	t.stop = func() {
		cancel()
		running.Wait()
	}
	return t
}

// watch tells the enforcer, before each of its checks, which tenant it is responsible for.
func (t *isolatedTenant) watch() gpu.TenantSnapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	return gpu.TenantSnapshot{
		Tenants: map[string]model.Tenant{isolatedTenantName: t.desired},
		Owner: func(pid int) string {
			if t.Owns(pid) {
				return isolatedTenantName
			}
			return ""
		},
		Stop: func(violation gpu.Violation) {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.restartReason = violation.Failure
		},
	}
}

// updateDesired edits the state that the enforcer is to apply, wakes the enforcer, and returns the new state.
func (t *isolatedTenant) updateDesired(edit func(*model.Tenant)) model.Tenant {
	defer t.enforcer.Poke()
	t.mu.Lock()
	defer t.mu.Unlock()
	edit(&t.desired)
	return t.desired
}

// violation returns why the enforcer asked for the tenant to be restarted, or nil.
func (t *isolatedTenant) violation() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.restartReason
}

// await polls the enforcer's report until done returns true or an error. It also fails on a violation, and after
// stepTimeout. The argument what names the awaited event in the timeout's message.
func (t *isolatedTenant) await(ctx context.Context, what string, done func(gpu.Report) (bool, error)) error {
	for start := time.Now(); time.Since(start) < stepTimeout; {
		if err := t.violation(); err != nil {
			return err
		}
		if ok, err := done(t.enforcer.Reports()[isolatedTenantName]); ok || err != nil {
			return err
		}
		if !pause.For(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("waited %s for %s", stepTimeout, what)
}

// setParkState has the enforcer park or wake the tenant, and returns how long that took.
func (t *isolatedTenant) setParkState(ctx context.Context, state model.ParkState) (time.Duration, error) {
	start := time.Now()
	updated := t.updateDesired(func(desired *model.Tenant) { desired.Parking = desired.Parking.To(state, start) })
	token := updated.Parking.Token()
	err := t.await(ctx, "the end of "+string(state), func(r gpu.Report) (bool, error) {
		if r.Acknowledged == token && r.Refusal != "" {
			return false, fmt.Errorf("the driver would not park the tenant: %s", r.Refusal)
		}
		return r.Acknowledged == token, nil
	})
	return time.Since(start), err
}
