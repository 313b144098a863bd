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
	cureHostPIDs = "in a container, share the host's PIDs (hostPID, or --pid=host)"
	cureTenant   = "see that a CUDA program runs here as this user, with all of the driver's libraries (libnvidia-ptxjitcompiler too)"
	cureMPS      = "MPS needs a Volta card or later, nvidia-cuda-mps-server of the driver's own version, and a writable /tmp"
)

// measureSpatial compares a client of MPS that has the whole card with one that has a slice.
func (d *Doctor) measureSpatial(ctx context.Context, card model.GPU) []finding {
	if card.NoMPS {
		return skip("needs MPS", smShare, memoryCap)
	}
	if why := d.lacksHostMemory(tenantHostMemory + mpsHostMemory); why != "" {
		return skip(why, smShare, memoryCap)
	}
	broken := func(err error, cure string) []finding {
		return failFirst(err, cure, "needs a client of MPS", smShare, memoryCap)
	}
	mps, err := startDaemon(ctx, d.Driver.Control, card.UUID)
	if err != nil {
		return broken(err, cureMPS)
	}
	defer mps.stop()

	var (
		whole, sliced tenant.Reply
		watchErr      error
	)
	err = d.withClient(ctx, mps, card, spatialBooking(card, slice.Whole, 2*askedMemory), func(process *tenant.Process) (err error) {
		whole, err = process.Ask(ctx, tenant.Request{Work: d.Window})
		return err
	})
	if err == nil {
		booking := spatialBooking(card, askedShare, askedMemory)
		err = d.withClient(ctx, mps, card, booking, func(process *tenant.Process) (err error) {
			sliced, err = process.Ask(ctx, tenant.Request{Work: d.Window, Grab: askedMemory + askedMemory/8})
			if err == nil {
				watchErr = d.watchMemory(ctx, mps, process, booking)
			}
			return err
		})
	}
	switch {
	case errors.Is(err, errNotJoined), errors.Is(err, errNotListed):
		return broken(mps.explain(err), cureHostPIDs+"; "+cureMPS)
	case err != nil:
		return broken(mps.explain(err), cureTenant+"; "+cureMPS)
	}

	share := rehearse(smShare, "two tenants joined the doctor's own MPS daemon")
	capped := rehearse(memoryCap, "a tenant was given a cap, which a simulated GPU does not enforce")
	if !card.Simulated {
		share, capped = judgeSMShare(whole, sliced), judgeMemoryCap(sliced)
	}
	if watchErr != nil && capped.verdict != failed {
		capped = fail(memoryCap, "a replica that fills its cap would be restarted: "+watchErr.Error(),
			"this driver counts more for a client than MPS does, so set "+slice.KeyMemory+" above what your server allocates")
	}
	return []finding{share, capped}
}

func spatialBooking(card model.GPU, compute slice.Share, memory slice.Bytes) model.Booking {
	return model.Booking{GPUs: model.GPUList{card.UUID}, Size: slice.Size{Compute: compute, Memory: memory}, Mode: slice.Spatial}
}

// withClient starts a tenant under MPS, calls use once the tenant has joined, and then ends the tenant.
func (d *Doctor) withClient(ctx context.Context, mps *daemon, card model.GPU, booking model.Booking, use func(*tenant.Process) error) error {
	process, err := d.start(ctx, booking, card, mps.Pipes())
	if process != nil {
		defer func() {
			if !process.Finish(d.Window + 5*time.Second) {
				_ = mps.Detach(context.WithoutCancel(ctx), process.Is) // The server is ours too, and goes next.
				process.Kill()
			}
		}()
	}
	if err != nil {
		return err
	}
	if err := mps.checkJoined(ctx, process.Is); err != nil {
		return err
	}
	if _, err := d.awaitListed(ctx, card, process.Is); err != nil {
		return err
	}
	return use(process)
}

// watchMemory shows a client to an enforcer for one check, and gives the reason for which the enforcer would restart it.
func (d *Doctor) watchMemory(ctx context.Context, mps *daemon, process *tenant.Process, booking model.Booking) error {
	w := newWard(ctx, d.Driver, mps.Daemon, process, booking)
	err := w.await(ctx, "the memory watch", func(r gpu.Report) (bool, error) { return r.Name == wardID, nil })
	w.stop() // This waits for the end of the check that has made the report.
	return cmp.Or(err, w.violation())
}
