package doctor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	remedyHostPIDs     = "in a container, share the host's PIDs (hostPID, or --pid=host)"
	remedyTenantFailed = "see that a CUDA program runs here as this user, " +
		"with all of the driver's libraries (libnvidia-ptxjitcompiler too)"
	remedyMPS = "MPS needs a Volta card or later, nvidia-cuda-mps-server of the driver's own version, " +
		"and a writable /tmp"
)

// measureSpatial compares an MPS client that has the whole GPU with an MPS client that has a slice.
func (d *Doctor) measureSpatial(ctx context.Context, card model.GPU) []finding {
	if card.NoMPS {
		return skip("needs MPS", smShareCheck, memoryCapCheck)
	}
	if why := d.hostMemoryShortage(tenantHostMemory + mpsHostMemory); why != "" {
		return skip(why, smShareCheck, memoryCapCheck)
	}
	failedWith := func(err error, remedy string) []finding {
		return failFirstAndSkipRest(err, remedy, "needs a client of MPS", smShareCheck, memoryCapCheck)
	}
	mps, err := startPrivateMPS(ctx, d.Driver.Control, card.UUID)
	if err != nil {
		return failedWith(err, remedyMPS)
	}
	defer mps.stop()

	var (
		whole, sliced tenant.Reply
		watchErr      error
	)
	wholeGPU := spatialBooking(card, slice.Whole, 2*testMemory)
	err = d.withMPSClient(ctx, mps, card, wholeGPU, func(process *tenant.Process) (err error) {
		whole, err = process.Ask(ctx, tenant.Request{Work: d.Window})
		return err
	})
	if err == nil {
		booking := spatialBooking(card, testShare, testMemory)
		err = d.withMPSClient(ctx, mps, card, booking, func(process *tenant.Process) (err error) {
			sliced, err = process.Ask(ctx, tenant.Request{Work: d.Window, AllocateUpTo: testMemory + testMemory/8})
			if err == nil {
				watchErr = d.checkAgainstMemoryCap(ctx, mps, process, booking)
			}
			return err
		})
	}
	switch {
	case errors.Is(err, errNotJoined), errors.Is(err, errNotListed):
		return failedWith(mps.withLogTail(err), remedyHostPIDs+"; "+remedyMPS)
	case err != nil:
		return failedWith(mps.withLogTail(err), remedyTenantFailed+"; "+remedyMPS)
	}

	share := passSimulated(smShareCheck, "two tenants joined the doctor's own MPS daemon")
	capped := passSimulated(memoryCapCheck, "a tenant was given a cap, which a simulated GPU does not enforce")
	if !card.Simulated {
		share, capped = judgeSMShare(whole, sliced), judgeMemoryCap(sliced)
	}
	if watchErr != nil && capped.verdict != failed {
		capped = fail(memoryCapCheck, "a replica that fills its cap would be restarted: "+watchErr.Error(),
			"this driver counts more for a client than MPS does, so set "+slice.KeyMemory+
				" above what your server allocates")
	}
	return []finding{share, capped}
}

func spatialBooking(card model.GPU, compute slice.Share, memory slice.Bytes) model.Booking {
	size := slice.Size{Compute: compute, Memory: memory}
	return model.Booking{GPUs: model.GPUList{card.UUID}, Size: size, Mode: slice.Spatial}
}

// withMPSClient starts a test tenant under MPS, calls use once the tenant has joined MPS, and then ends the tenant.
func (d *Doctor) withMPSClient(
	ctx context.Context, mps *privateMPS, card model.GPU, booking model.Booking, use func(*tenant.Process) error,
) error {
	process, err := d.start(ctx, booking, card, mps.Pipes())
	if process != nil {
		defer func() {
			if !process.Finish(d.Window + 5*time.Second) {
				// A failure to detach is harmless: the MPS server is the doctor's own, and is stopped next.
				_ = mps.Detach(context.WithoutCancel(ctx), process.Owns)
				process.Kill()
			}
		}()
	}
	if err != nil {
		return err
	}
	if err := mps.checkJoined(ctx, process.Owns); err != nil {
		return err
	}
	if _, err := d.awaitListedByNVML(ctx, card, process.Owns); err != nil {
		return err
	}
	return use(process)
}

// checkAgainstMemoryCap lets an enforcer check an MPS client's memory once. It returns the reason for which the
// enforcer would restart the client, or nil.
func (d *Doctor) checkAgainstMemoryCap(
	ctx context.Context, mps *privateMPS, process *tenant.Process, booking model.Booking,
) error {
	isolated := isolateTenant(ctx, d.Driver, mps.Daemon, process, booking)
	err := isolated.await(ctx, "the memory watch", func(r gpu.Report) (bool, error) {
		return r.Name == isolatedTenantName, nil
	})
	// Stopping waits until the enforcer has finished the check that made the report, so any violation is recorded by
	// then.
	isolated.stop()
	return cmp.Or(err, isolated.violation())
}
