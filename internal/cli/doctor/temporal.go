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

const remedyCheckpoints = "run as root with driver 570 or later, on a card that NVIDIA's cuda-checkpoint supports; " +
	"until then, use faas-slice/sharing: spatial"

// measureTemporal puts a test tenant with its own CUDA context under the gate, which pauses a tenant that has used up
// its time share. It measures the share that the tenant gets, and then parks and wakes the tenant.
func (d *Doctor) measureTemporal(ctx context.Context, card model.GPU) []finding {
	if card.NoGate {
		return skip("needs the checkpoint calls", timeShareCheck, wakeTimeCheck)
	}
	if d.hasForeignMPSDaemon() {
		return skip("a tenant would join the other MPS daemon", timeShareCheck, wakeTimeCheck)
	}
	if why := d.hostMemoryShortage(tenantHostMemory); why != "" {
		return skip(why, timeShareCheck, wakeTimeCheck)
	}
	failedWith := func(err error, remedy string) []finding {
		return failFirstAndSkipRest(err, remedy, "needs a tenant", timeShareCheck, wakeTimeCheck)
	}
	booking := temporalBooking(card)
	process, err := d.start(ctx, booking, card, "")
	if process != nil {
		defer process.Kill()
	}
	if err != nil {
		return failedWith(err, remedyTenantFailed)
	}
	if _, err := d.awaitListedByNVML(ctx, card, process.Owns); err != nil {
		return failedWith(err, remedyHostPIDs)
	}
	isolated := isolateTenant(ctx, d.Driver, gpu.Daemon{UUID: card.UUID}, process, booking)
	defer isolated.stop()

	share, err := d.measureTimeShare(ctx, isolated)
	if err != nil {
		return failFirstAndSkipRest(err, remedyCheckpoints, "needs a tenant that can be held", timeShareCheck,
			wakeTimeCheck)
	}
	wake, err := d.measureWake(ctx, isolated, card)
	if err != nil {
		wake = fail(wakeTimeCheck, err.Error(), "leave out faas-slice/park-after on this card, or "+remedyCheckpoints)
	}
	return []finding{share, wake}
}

// temporalBooking returns a temporal booking that may be parked, and whose time limit starts at the whole GPU.
func temporalBooking(card model.GPU) model.Booking {
	return model.Booking{
		GPUs:     model.GPUList{card.UUID},
		Size:     slice.Size{Compute: testShare, Memory: 2 * testMemory},
		Mode:     slice.Temporal,
		Limit:    slice.Whole,
		Parkable: true,
	}
}

var errNotListed = errors.New("the driver does not list the tenant under its PID, so nothing can watch or hold it")

// awaitListedByNVML waits until NVML lists the tenant on the GPU, and returns its PID. An enforcer can act only on the
// processes that NVML lists.
func (d *Doctor) awaitListedByNVML(ctx context.Context, card model.GPU, isTenant func(pid int) bool) (int, error) {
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

// measureTimeShare lowers a busy tenant's time limit, as resizing a running replica does, and compares the tenant's
// throughput before and after.
func (d *Doctor) measureTimeShare(ctx context.Context, isolated *isolatedTenant) (finding, error) {
	// measure waits until settled returns true, and then measures the throughput. The tenant is kept busy during the
	// wait, because the gate ignores an idle tenant.
	measure := func(what string, settled func(gpu.Report, tenant.Reply) bool) (tenant.Reply, error) {
		err := isolated.await(ctx, what, func(r gpu.Report) (bool, error) {
			if r.GateError != "" {
				return false, fmt.Errorf("the gate cannot hold the tenant: %s", r.GateError)
			}
			reply, err := isolated.Ask(ctx, tenant.Request{Work: d.Window / 4})
			return settled(r, reply), err
		})
		if err != nil {
			return tenant.Reply{}, err
		}
		return isolated.Ask(ctx, tenant.Request{Work: d.Window})
	}
	unlimited, err := measure("the gate to see that the tenant is busy", func(r gpu.Report, _ tenant.Reply) bool {
		return r.TurnTime > 0
	})
	if err != nil {
		return finding{}, err
	}
	isolated.updateDesired(func(t *model.Tenant) { t.Booking.Limit = testShare })
	limited, err := measure("the gate to hold the tenant", func(r gpu.Report, reply tenant.Reply) bool {
		return r.Booking.Limit == testShare && (reply.WasPaused || !d.Driver.Simulated)
	})
	gateError := isolated.enforcer.Reports()[isolatedTenantName].GateError
	if err == nil && gateError != "" {
		err = fmt.Errorf("the gate cannot hold the tenant: %s", gateError)
	}
	if d.Driver.Simulated {
		return passSimulated(timeShareCheck, "the gate held a busy tenant, and let it go"), err
	}
	return judgeTimeShare(unlimited, limited), err
}
