// Package doctor tells whether slices hold on this machine's cards. It checks the setup, and then measures tenants
// of its own under the MPS daemon and the enforcer that replicas get, and runs them in containers as replicas are run.
// It changes no setting of a card, and acts only on processes that it has started. It may import gpu, container and
// the pure packages, and no back end.
package doctor

import (
	"context"
	"fmt"
	"io"
	"io/fs"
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

// What a tenant is given, and so what is measured.
const (
	askedShare  = slice.Whole / 4
	askedMemory = slice.GiB
)

// tenantChecks are the checks that put a tenant on the card.
var tenantChecks = append([]string{smShare, memoryCap, timeShare, wakeTime}, containerChecks...)

// Machine is what the doctor reads of the host, or of the container that it is in.
type Machine struct {
	// Files is the root directory.
	Files    fs.FS
	LookPath func(program string) (string, error)
	Getenv   func(name string) string
}

// Doctor examines one machine.
type Doctor struct {
	Driver     *gpu.Driver
	Machine    Machine
	Containers Containers
	// Specs is the node's folder of CDI specs.
	Specs devicename.SpecDir
	// Self is the command line of a program that has the subcommand tenant.Command. Its last word is the program's path.
	Self []string
	// Window is how long each throughput is measured.
	Window time.Duration
	// MeasureBusy also measures on a card that others are using.
	MeasureBusy bool
}

// Run prints what it finds of the cards, and gives an error where a check failed or the context ended.
// Nothing of its own is running while it prints, so a closed pipe leaves nothing behind.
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
	r.add(d.skipServer()...)
	r.add(d.checkDevicePlugin()...)
	r.add(checkLeftOut(cards)...)
	for _, card := range cards.GPUs {
		if err := d.examine(ctx, r, engine, card); err != nil {
			return err
		}
	}
	return r.end()
}

// examine checks one card, and runs tenants on it where it can. It gives an error only where the context has ended.
func (d *Doctor) examine(ctx context.Context, r *report, engine *container.Engine, card model.GPU) error {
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
	findings, free := d.checkRoom(card)
	r.add(findings...)
	if !free {
		return nil
	}

	d.Driver.Fault(card.UUID) // The driver reports Xid errors from this first call on.
	tryContainers := func(ctx context.Context, card model.GPU) []finding { return d.tryContainers(ctx, engine, card) }
	for _, try := range []func(context.Context, model.GPU) []finding{d.measureSpatial, d.measureTemporal, tryContainers} {
		findings := try(ctx, card)
		if ctx.Err() != nil {
			// What was cut short proves nothing, but what could not be removed must be told.
			r.add(slices.DeleteFunc(findings, func(f finding) bool { return f.check != cleanUpCheck })...)
			return fmt.Errorf("%sinterrupted", r.prefix)
		}
		r.add(findings...)
	}
	if fault := d.Driver.Fault(card.UUID); fault != "" {
		r.add(fail("health", "a provider would take its replicas off the card, as "+fault, cureFault))
	}
	return nil
}

// start runs a tenant with a replica's environment, and waits until it is on the GPU.
// Whoever gets a process must end it, also with an error.
func (d *Doctor) start(ctx context.Context, booking model.Booking, card model.GPU, pipes string) (*tenant.Process, error) {
	process, err := tenant.Start(d.Self, d.Driver.Simulated, sliceenv.For(&booking, card, pipes))
	if err == nil {
		_, err = process.Ask(ctx, tenant.Request{Work: d.Window / 4})
	}
	return process, err
}
