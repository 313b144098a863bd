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

// measureWake parks the tenant and wakes it, and sees that it is none the worse.
func (d *Doctor) measureWake(ctx context.Context, w *ward, card model.GPU) (finding, error) {
	if card.Unified {
		return skip("nothing is parked on a card with unified memory", wakeTime)[0], nil
	}
	// At limit 1 the gate adds no wait of its own.
	w.change(func(t *model.Tenant) { t.Booking.Limit = slice.Whole })
	before, err := w.Ask(ctx, tenant.Request{Sum: true})
	if err != nil {
		return finding{}, err
	}
	awake, err := d.Driver.Processes(card.UUID)
	if err != nil {
		return finding{}, err
	}
	// Where NVML has no figure, a context's usual size stands in.
	size := awake[w.PID()]
	if why := d.lacksHostMemory(max(size, slice.MinMemory) + tenantHostMemory/2); why != "" {
		return skip(why, wakeTime)[0], nil
	}

	parkTook, err := w.move(ctx, model.Saving)
	if err != nil {
		return finding{}, err
	}
	// An enforcer that has found no process to park has obeyed too.
	if state, err := d.Driver.Checkpoints.State(w.PID()); err != nil {
		return finding{}, err
	} else if state != gpu.Checkpointed {
		return finding{}, fmt.Errorf("the tenant should be parked, and the driver has it in state %d", state)
	}
	parked, err := d.Driver.Processes(card.UUID)
	if err != nil {
		return finding{}, err
	}
	wakeTook, err := w.move(ctx, model.Waking)
	if err == nil {
		err = checkIntact(ctx, w, before.Sum)
	}
	switch left := parked[w.PID()]; {
	case err != nil:
		return finding{}, err
	case left > size/2:
		return finding{}, fmt.Errorf("parked, the tenant still had %s of its %s on the GPU", left, size)
	case card.Simulated:
		return rehearse(wakeTime, "a tenant was parked and woken, and had the same data"), nil
	}
	return pass(wakeTime, "%s for %s of GPU memory, with the same data afterwards; parking took %s",
		wakeTook.Round(time.Millisecond), size, parkTook.Round(time.Millisecond)), nil
}

// checkIntact sees that the tenant's data has that checksum, and that its kernel still runs.
func checkIntact(ctx context.Context, process runningTenant, sum uint32) error {
	if woken, err := process.Ask(ctx, tenant.Request{Sum: true}); err != nil {
		return err
	} else if woken.Sum != sum {
		return errors.New("the tenant's data is not the same after the wake")
	}
	worked, err := process.Ask(ctx, tenant.Request{Work: 1, Sum: true})
	if err == nil && worked.Sum == sum {
		return errors.New("the tenant's kernel does nothing after the wake")
	}
	return err
}
