package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// measureWake parks the tenant, wakes it, and checks that its data and its kernel have survived.
func (d *Doctor) measureWake(ctx context.Context, isolated *isolatedTenant, card model.GPU) (finding, error) {
	if card.Unified {
		return skip("nothing is parked on a card with unified memory", wakeTimeCheck)[0], nil
	}
	// The time limit is raised to the whole GPU, so that the gate adds no pauses to the measured times.
	isolated.updateDesired(func(t *model.Tenant) { t.Booking.Limit = slice.Whole })
	before, err := isolated.Ask(ctx, tenant.Request{Sum: true})
	if err != nil {
		return finding{}, err
	}
	awake, err := d.Driver.Processes(card.UUID)
	if err != nil {
		return finding{}, err
	}
	// size is 0 if NVML has no figure. The usual size of a CUDA context, slice.MinMemory, is assumed then.
	size := awake[isolated.PID()]
	if why := d.hostMemoryShortage(max(size, slice.MinMemory) + tenantHostMemory/2); why != "" {
		return skip(why, wakeTimeCheck)[0], nil
	}

	parkTook, err := isolated.setParkState(ctx, model.Saving)
	if err != nil {
		return finding{}, err
	}
	// An enforcer also reports success when it found no process to park, so the driver's own state is checked.
	state, err := d.Driver.Checkpoints.State(isolated.PID())
	if err != nil {
		return finding{}, err
	}
	if state != gpu.Checkpointed {
		return finding{}, fmt.Errorf("the tenant should be parked, and the driver has it in state %d", state)
	}
	parked, err := d.Driver.Processes(card.UUID)
	if err != nil {
		return finding{}, err
	}
	wakeTook, err := isolated.setParkState(ctx, model.Waking)
	if err == nil {
		err = checkIntact(ctx, isolated, before.Sum)
	}
	switch stillOnGPU := parked[isolated.PID()]; {
	case err != nil:
		return finding{}, err
	case stillOnGPU > size/2:
		return finding{}, fmt.Errorf("parked, the tenant still had %s of its %s on the GPU", stillOnGPU, size)
	case card.Simulated:
		return passSimulated(wakeTimeCheck, "a tenant was parked and woken, and had the same data"), nil
	}
	return pass(wakeTimeCheck, "%s for %s of GPU memory, with the same data afterwards; parking took %s",
		wakeTook.Round(time.Millisecond), size, parkTook.Round(time.Millisecond)), nil
}

// checkIntact checks that the tenant's data still has the checksum sum, and that its kernel still runs.
func checkIntact(ctx context.Context, process runningTenant, sum uint32) error {
	woken, err := process.Ask(ctx, tenant.Request{Sum: true})
	if err != nil {
		return err
	}
	if woken.Sum != sum {
		return errors.New("the tenant's data is not the same after the wake")
	}
	worked, err := process.Ask(ctx, tenant.Request{Work: 1, Sum: true})
	if err == nil && worked.Sum == sum {
		return errors.New("the tenant's kernel does nothing after the wake")
	}
	return err
}
