package local

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// mpsParent holds the pipe directories. A state directory's path, or $TMPDIR, may be too long for a socket.
const mpsParent = "/tmp"

func (p *Provider) mpsPrefix() string { return "mps-" + p.config.State.ID + "-" }

// isOldMPS tells by its environment whether a process is an MPS daemon or server of an earlier provider here.
func (p *Provider) isOldMPS(environ []string) bool {
	prefix := function.EnvMPSPipes + "=" + filepath.Join(mpsParent, p.mpsPrefix())
	return slices.ContainsFunc(environ, func(variable string) bool { return strings.HasPrefix(variable, prefix) })
}

func (p *Provider) removeMPSRoots() {
	roots, _ := filepath.Glob(filepath.Join(mpsParent, p.mpsPrefix()+"*"))
	for _, root := range roots {
		if err := os.RemoveAll(root); err != nil {
			p.config.Log.Warn("removing an MPS directory", "error", err)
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

// startGPUs runs an MPS daemon and an enforcer for each GPU.
func (p *Provider) startGPUs(ctx context.Context) error {
	p.removeMPSRoots()
	if len(p.config.GPUs) == 0 {
		return nil
	}
	var err error
	if p.mpsRoot, err = os.MkdirTemp(mpsParent, p.mpsPrefix()); err != nil {
		return err
	}
	p.background.Go(func() { p.config.Driver.RetryInit(ctx, p.config.Log) })
	p.startWatchingCards(ctx)
	for _, card := range p.config.GPUs {
		if !card.NoMPS {
			p.background.Go(func() { p.mps(card.UUID).Supervise(ctx, p.config.Log) })
		}
		enforcer := gpu.NewEnforcer(p.config.Driver, p.mps(card.UUID).Daemon, p.config.Log, func() gpu.Watch { return p.watch(card.UUID) }, p.loop.Trigger)
		p.background.Go(func() { p.enforcers.Run(ctx, enforcer) })
	}
	return nil
}

// startWatchingCards keeps each card's health, gate and free memory up to date. It takes the first look before
// it returns, so that no replica is placed in memory that is taken.
func (p *Provider) startWatchingCards(ctx context.Context) {
	cards := slices.Clone(p.config.GPUs)
	meters := make([]*gpu.OthersMeter, len(cards))
	for i, card := range cards {
		meters[i] = gpu.NewOthersMeter(p.config.Driver, card.UUID)
	}
	look := func() {
		for i, before := range cards {
			card := p.config.Driver.WithGate(before)
			card.Fault = p.config.Driver.Fault(card.UUID)
			card.HeldByOthers = meters[i].Read(time.Now(), func() gpu.Watch { return p.watch(card.UUID) })
			if card.Fault != before.Fault && card.Fault != "" {
				p.config.Log.Error("a GPU is unhealthy; once it is repaired or reset, restart the provider", "uuid", card.UUID, "fault", card.Fault)
			}
			if card != before {
				cards[i] = card
				p.update(func() { p.gpus[i] = card })
			}
		}
	}
	look()
	p.background.Go(func() {
		for pause.For(ctx, 2*time.Second) {
			look()
		}
	})
}

// watch shows a GPU's enforcer the instances that run on it.
func (p *Provider) watch(uuid string) gpu.Watch {
	tenants := map[string]model.Tenant{}
	owners := p.owners(func(r *replica) bool {
		if r.card.UUID == uuid {
			tenants[r.ID] = model.Tenant{Function: r.function.Ref, Name: r.Name, Booking: *r.Booking, Parking: r.Parking, Unreachable: r.unreachable}
		}
		return r.card.UUID == uuid
	})
	return gpu.Watch{Tenants: tenants, Owner: owners.of, Stop: func(stray gpu.Violation) { owners.byID[stray.Replica].abort(stray.Failure) }}
}

// Tenants describes the instances that are on a GPU, by their endpoint's ID.
func (p *Provider) Tenants() map[string]gpu.Report { return p.enforcers.Tenants() }
