package local

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

func (p *Provider) mpsPrefix() string { return "mps-" + p.config.State.ID + "-" }

// isLeftoverMPS tells from a process's environment whether it is an MPS daemon or server that an earlier provider with
// this state directory started.
func (p *Provider) isLeftoverMPS(environ []string) bool {
	return slices.ContainsFunc(mpsParents, func(parent string) bool {
		prefix := function.EnvMPSPipes + "=" + filepath.Join(parent, p.mpsPrefix())
		return slices.ContainsFunc(environ, func(variable string) bool { return strings.HasPrefix(variable, prefix) })
	})
}

// removeMPSRoots removes the MPS directories whose names have a provider's prefix.
func removeMPSRoots(prefix string, log *slog.Logger) {
	var roots []string
	for _, parent := range mpsParents {
		found, _ := filepath.Glob(filepath.Join(parent, prefix+"*")) // The pattern is always valid.
		roots = append(roots, found...)
	}
	for _, root := range roots {
		if err := os.RemoveAll(root); err != nil {
			log.Warn("removing an MPS directory", "error", err)
		}
	}
}

func (p *Provider) mps(uuid string) gpu.MPS {
	mps := gpu.MPS{Daemon: gpu.Daemon{UUID: uuid, Root: p.mpsRoot}}
	if p.config.Driver != nil {
		mps.Control = p.config.Driver.Control
	}
	return mps
}

// startMPS runs an MPS daemon for each GPU, until stopMPS is called. The daemons outlive the provider at an upgrade, so
// nothing that they run refers to it.
func (p *Provider) startMPS() error {
	prefix, log := p.mpsPrefix(), p.config.Log
	removeMPSRoots(prefix, log)
	if len(p.config.GPUs) == 0 {
		return nil
	}
	var err error
	p.mpsRoot, err = p.makeMPSRoot(prefix)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	var daemons sync.WaitGroup
	for _, card := range p.config.GPUs {
		if mps := p.mps(card.UUID); !card.NoMPS {
			daemons.Go(func() { mps.Supervise(ctx, log) })
		}
	}
	p.stopMPS = func() {
		stop()
		daemons.Wait()
		removeMPSRoots(prefix, log)
	}
	return nil
}

// startEnforcers polls each GPU and runs its enforcer, until the context ends.
func (p *Provider) startEnforcers(ctx context.Context) {
	if len(p.config.GPUs) == 0 {
		return
	}
	p.background.Go(func() { p.config.Driver.RetryInit(ctx, p.config.Log) })
	p.startPollingGPUs(ctx)
	for _, card := range p.config.GPUs {
		view := func() gpu.TenantSnapshot { return p.enforcerView(card.UUID) }
		enforcer := gpu.NewEnforcer(p.config.Driver, p.mps(card.UUID).Daemon, p.config.Log, view, p.loop.Trigger)
		p.background.Go(func() { p.enforcers.Run(ctx, enforcer) })
	}
}

// startPollingGPUs keeps three facts about each GPU up to date: its health, whether the driver can pause processes, and
// how much memory other programs use. It polls once before it returns, so that no replica is placed in memory that is
// taken.
func (p *Provider) startPollingGPUs(ctx context.Context) {
	cards := slices.Clone(p.gpus) // Only this function changes them.
	meters := make([]*gpu.ExternalMemoryMeter, len(cards))
	for i, card := range cards {
		meters[i] = gpu.NewExternalMemoryMeter(p.config.Driver, card.UUID)
	}
	poll := func() {
		for i, before := range cards {
			card := p.config.Driver.WithGateStatus(before)
			card.Fault = p.config.Driver.Fault(card.UUID)
			card.UsedByOthers = meters[i].Read(time.Now(), func() gpu.TenantSnapshot { return p.enforcerView(card.UUID) })
			if card.Fault != before.Fault && card.Fault != "" {
				p.config.Log.Error("a GPU is unhealthy; once it is repaired or reset, restart the provider",
					"uuid", card.UUID, "fault", card.Fault)
			}
			if card != before {
				cards[i] = card
				p.update(func() { p.gpus[i] = card })
			}
		}
	}
	poll()
	p.background.Go(func() {
		for pause.For(ctx, 2*time.Second) {
			poll()
		}
	})
}

// enforcerView tells a GPU's enforcer which instances run on that GPU, which processes they own, and how to stop one.
func (p *Provider) enforcerView(uuid string) gpu.TenantSnapshot {
	tenants := map[string]model.Tenant{}
	owners := p.owners(func(r *replica) bool {
		isTenant := r.Booking != nil && r.Booking.GPUs.Has(uuid)
		if isTenant {
			tenants[r.ID] = model.Tenant{
				Function: r.function.Ref, Name: r.Name, Booking: *r.Booking, Parking: r.Parking, Unreachable: r.unreachable,
				Server: model.ParkingServer{
					Address: r.Address, ParkPath: r.function.Slice.ParkPath, WakePath: r.function.Slice.WakePath,
				},
			}
		}
		return isTenant
	})
	stop := func(violation gpu.Violation) { owners.byID[violation.Replica].abort(violation.Failure) }
	return gpu.TenantSnapshot{Tenants: tenants, Owner: owners.of, Stop: stop}
}

// Tenants returns the enforcers' reports on the instances that run on a GPU, by replica ID.
func (p *Provider) Tenants() map[string]gpu.ReplicaReport { return p.enforcers.Reports() }
