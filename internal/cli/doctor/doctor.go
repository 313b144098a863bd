// Package doctor checks whether slices can be enforced on this machine's GPUs. It first checks the setup. It then
// measures test tenants (small GPU programs of its own) under the same MPS daemon and enforcer that replicas get, and
// runs them in containers as replicas are run. It changes no setting of a GPU, and acts only on processes that it has
// started.
package doctor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// testShare and testMemory are the size of the slice that a test tenant gets, and that the measurements expect.
const (
	testShare  = slice.Whole / 4
	testMemory = slice.GiB
)

// tenantChecks lists the checks that run a test tenant on the GPU.
var tenantChecks = append([]string{smShareCheck, memoryCapCheck, timeShareCheck, wakeTimeCheck}, containerChecks...)

// Doctor examines one machine.
type Doctor struct {
	Driver     *gpu.Driver
	Machine    Machine
	Containers Containers
	// Specs is the node's directory of Container Device Interface (CDI) specs.
	Specs devicename.SpecDir
	// Self is the command line that starts a program with the subcommand tenant.Command. Its last word is the program's
	// path.
	Self []string
	// Window is how long each throughput measurement lasts.
	Window time.Duration
	// MeasureBusy allows measurements on a GPU that other processes are using.
	MeasureBusy bool
}

// Run checks the machine and each GPU, and prints the findings. It returns an error if a check failed or ctx ended. It
// prints only while none of its child processes is running, so dying on a closed pipe leaves no process behind.
func (d *Doctor) Run(ctx context.Context, cards gpu.Inventory, out io.Writer) error {
	r := &report{out: out, counts: map[verdict]int{}}
	if d.Driver.Simulated {
		r.prefix = "[simulated] "
	}
	r.line("This machine")
	r.add(d.checkDriver(cards), d.checkMPS(), d.checkCheckpoints())
	engine, findings := d.openEngine()
	r.add(findings...)
	r.add(d.checkToolkit(engine))
	r.add(d.skipImageCommand()...)
	r.add(d.checkDevicePlugin()...)
	r.add(checkSkippedGPUs(cards)...)
	for _, card := range cards.GPUs {
		if err := d.checkGPU(ctx, r, engine, card); err != nil {
			return err
		}
	}
	return r.end()
}

// checkGPU checks one GPU, and runs test tenants on it if the GPU is usable and free. It returns an error only if ctx
// has ended.
func (d *Doctor) checkGPU(ctx context.Context, r *report, engine *container.Engine, card model.GPU) error {
	r.line("%s (%s)", card.UUID, card.Model)
	mode := d.checkComputeMode(card)
	r.add(pass("MIG", "off"), mode)
	r.add(d.checkDeviceName(card)...)
	if mode.verdict == failed {
		r.add(skip("needs the compute mode Default", tenantChecks...)...)
		return nil
	}
	if d.cudaFailure() != nil {
		r.add(skip("needs CUDA to start", tenantChecks...)...)
		return nil //nolint:nilerr // The machine's own checks have reported that failure.
	}
	findings, free := d.checkGPUIsFree(card)
	r.add(findings...)
	if !free {
		return nil
	}

	// The result is not needed yet: this first call makes the driver start reporting Xid errors.
	d.Driver.Fault(card.UUID)
	tryContainers := func(ctx context.Context, card model.GPU) []finding { return d.tryContainers(ctx, engine, card) }
	for _, try := range []func(context.Context, model.GPU) []finding{d.measureSpatial, d.measureTemporal, tryContainers} {
		findings := try(ctx, card)
		if ctx.Err() != nil {
			// Interrupted checks prove nothing and are dropped, but the user must still learn of a failed clean-up.
			r.add(slices.DeleteFunc(findings, func(f finding) bool { return f.check != cleanUpCheck })...)
			return fmt.Errorf("%sinterrupted", r.prefix)
		}
		r.add(findings...)
	}
	if fault := d.Driver.Fault(card.UUID); fault != "" {
		r.add(fail("health", "a provider would take its replicas off the card, as "+fault, remedyGPUFault))
	}
	return nil
}

// start runs a test tenant with a replica's environment, and waits until the tenant has run on the GPU. If the returned
// process is not nil, the caller must end it, even when start also returns an error.
func (d *Doctor) start(ctx context.Context, booking model.Booking, card model.GPU, pipes string) (*tenant.Process, error) {
	process, err := tenant.Start(d.Self, d.Driver.Simulated, sliceenv.For(&booking, card, pipes))
	if err == nil {
		_, err = process.Ask(ctx, tenant.Request{Work: d.Window / 4})
	}
	return process, err
}
