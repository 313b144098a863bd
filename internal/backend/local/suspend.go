package local

import (
	"context"
	"fmt"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// At an upgrade in place, a provider is suspended and describes itself in a Handover, from which Inherit makes its successor.
// It then either retires, and the successor starts, or it resumes because the successor has failed.

// upgradeStage says how far an upgrade has come.
type upgradeStage int

const (
	notUpgrading upgradeStage = iota
	// awaitingTransfers means that no replica begins to park or wake.
	awaitingTransfers
	retired
)

func (p *Provider) stage() upgradeStage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.upgrade
}

// Suspend stops the control loop, the enforcers and the supervisors, and leaves the replicas running. The routing table
// goes on carrying calls. The caller must keep the API's writes away until it has called Resume or Retire, one of
// which must follow a Suspend without error.
func (p *Provider) Suspend(ctx context.Context) error {
	if err := p.awaitTransfers(ctx); err != nil {
		return err
	}
	p.suspension.Lock()
	p.sync() // This stores which functions are in use.
	p.stop(errSuspended)
	p.background.Wait()
	p.supervisors.Wait()
	p.writer.Wait()
	return nil
}

// awaitTransfers returns once no replica is being parked or woken, since a successor could not take over such a call to
// the driver or to the replica's server.
func (p *Provider) awaitTransfers(ctx context.Context) error {
	p.update(func() { p.upgrade = awaitingTransfers })
	for name := p.replicaInTransfer(); name != ""; name = p.replicaInTransfer() {
		if !pause.For(ctx, 10*time.Millisecond) {
			p.update(func() { p.upgrade = notUpgrading })
			return fmt.Errorf("%s is still being parked or woken: %w", name, context.Cause(ctx))
		}
	}
	return nil
}

func (p *Provider) replicaInTransfer() (name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, replicas := range p.replicas {
		for _, r := range replicas {
			if r.Parking.InTransfer() && r.live.instance != nil {
				return r.Name
			}
		}
	}
	return ""
}

// Resume starts a provider that Suspend or Inherit has left suspended.
func (p *Provider) Resume() {
	defer p.suspension.Unlock()
	p.start()
}

// Retire leaves the replicas of a suspended provider to its successor. The provider must not be closed afterwards, nor its
// state directory. Once the last successor has ended the replicas, call finish, which stops MPS and unlocks that directory.
func (p *Provider) Retire() (finish func()) {
	defer p.suspension.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.upgrade = retired
	for _, replicas := range p.replicas {
		for _, r := range replicas {
			if r.run != nil {
				r.run.child.Leave()
			}
		}
	}
	for _, buffer := range p.logBuffers {
		buffer.close()
	}
	stopMPS, state := p.stopMPS, p.config.State // The closure must not keep the provider in memory.
	return func() {
		stopMPS()
		_ = state.Close() // The lock is released anyway when the process exits.
	}
}
