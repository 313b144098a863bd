package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const cureCheckpoints = "run as root with driver 570 or later, on a card that NVIDIA's cuda-checkpoint supports; until then, use faas-slice/sharing: spatial"

// measureTemporal gates a tenant that has its own context, and then parks it.
func (d *Doctor) measureTemporal(ctx context.Context, card model.GPU) []finding {
	if card.NoGate {
		return skip("needs the checkpoint calls", timeShare, wakeTime)
	}
	if d.foreignMPS() {
		return skip("a tenant would join the other MPS daemon", timeShare, wakeTime)
	}
	if why := d.lacksHostMemory(tenantHostMemory); why != "" {
		return skip(why, timeShare, wakeTime)
	}
	broken := func(err error, cure string) []finding {
		return failFirst(err, cure, "needs a tenant", timeShare, wakeTime)
	}
	booking := temporalBooking(card)
	process, err := d.start(ctx, booking, card, "")
	if process != nil {
		defer process.Kill()
	}
	if err != nil {
		return broken(err, cureTenant)
	}
	if _, err := d.awaitListed(ctx, card, process.Is); err != nil {
		return broken(err, cureHostPIDs)
	}
	w := newWard(ctx, d.Driver, gpu.Daemon{UUID: card.UUID}, process, booking)
	defer w.stop()

	share, err := d.measureTimeShare(ctx, w)
	if err != nil {
		return failFirst(err, cureCheckpoints, "needs a tenant that can be held", timeShare, wakeTime)
	}
	wake, err := d.measureWake(ctx, w, card)
	if err != nil {
		wake = fail(wakeTime, err.Error(), "leave out faas-slice/park-after on this card, or "+cureCheckpoints)
	}
	return []finding{share, wake}
}

// temporalBooking is a slice that may be parked, and that has no limit yet.
func temporalBooking(card model.GPU) model.Booking {
	return model.Booking{
		GPUs: model.GPUList{card.UUID}, Size: slice.Size{Compute: askedShare, Memory: 2 * askedMemory}, Mode: slice.Temporal, Limit: slice.Whole, Parks: true,
	}
}

var errNotListed = errors.New("the driver does not list the tenant under its PID, so nothing can watch or hold it")

// awaitListed gives the tenant's PID once NVML lists it. An enforcer knows of no other process.
func (d *Doctor) awaitListed(ctx context.Context, card model.GPU, isTenant func(pid int) bool) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for more := true; more; more = pause.For(ctx, 50*time.Millisecond) {
		listed, err := d.Driver.Processes(card.UUID)
		if err != nil {
			return 0, err
		}
		for pid := range listed {
			if isTenant(pid) {
				return pid, nil
			}
		}
	}
	return 0, errNotListed
}

// measureTimeShare lowers a busy tenant's limit, as a live resize does, and compares its throughput before and after.
func (d *Doctor) measureTimeShare(ctx context.Context, w *ward) (finding, error) {
	// The tenant works while it waits, since the gate leaves an idle one alone.
	measure := func(what string, settled func(gpu.Report, tenant.Reply) bool) (tenant.Reply, error) {
		err := w.await(ctx, what, func(r gpu.Report) (bool, error) {
			if r.GateError != "" {
				return false, fmt.Errorf("the gate cannot hold the tenant: %s", r.GateError)
			}
			reply, err := w.Ask(ctx, tenant.Request{Work: d.Window / 4})
			return settled(r, reply), err
		})
		if err != nil {
			return tenant.Reply{}, err
		}
		return w.Ask(ctx, tenant.Request{Work: d.Window})
	}
	unlimited, err := measure("the gate to see that the tenant is busy", func(r gpu.Report, _ tenant.Reply) bool { return r.Given > 0 })
	if err != nil {
		return finding{}, err
	}
	w.change(func(t *model.Tenant) { t.Booking.Limit = askedShare })
	limited, err := measure("the gate to hold the tenant", func(r gpu.Report, reply tenant.Reply) bool {
		return r.Booking.Limit == askedShare && (reply.Held || !d.Driver.Simulated)
	})
	if unheld := w.enforcer.Reports()[wardID].GateError; err == nil && unheld != "" {
		err = fmt.Errorf("the gate cannot hold the tenant: %s", unheld)
	}
	if d.Driver.Simulated {
		return rehearse(timeShare, "the gate held a busy tenant, and let it go"), err
	}
	return judgeTimeShare(unlimited, limited), err
}
