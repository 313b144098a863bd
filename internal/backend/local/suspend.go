package local

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// At an upgrade in place, a provider is suspended and describes itself in a Handover, from which Inherit makes its successor.
// It then either retires, and the successor starts, or it resumes because the successor has failed.

// pollInterval is how often Suspend looks at the replicas that it waits for.
const pollInterval = 10 * time.Millisecond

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
	if err := p.awaitEndings(ctx); err != nil {
		return err
	}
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

// awaitEndings returns once the instances that are being ended now have ended. A supervisor cannot be suspended meanwhile,
// and a process that is stuck in the GPU's driver may never end, so the wait comes while the control loop still runs.
func (p *Provider) awaitEndings(ctx context.Context) error {
	for _, r := range p.replicasWhere(isEnding) {
		for slices.Contains(p.replicasWhere(isEnding), r) {
			if !pause.For(ctx, pollInterval) {
				return fmt.Errorf("%s is still being ended: %w", r.Name, context.Cause(ctx))
			}
		}
	}
	return nil
}

// awaitTransfers returns once no replica is being parked or woken, since a successor could not take over such a call to
// the driver or to the replica's server.
func (p *Provider) awaitTransfers(ctx context.Context) error {
	p.update(func() { p.upgrade = awaitingTransfers })
	for busy := p.replicasWhere(isInTransfer); len(busy) > 0; busy = p.replicasWhere(isInTransfer) {
		if !pause.For(ctx, pollInterval) {
			p.update(func() { p.upgrade = notUpgrading })
			return fmt.Errorf("%s is still being parked or woken: %w", busy[0].Name, context.Cause(ctx))
		}
	}
	return nil
}

func isEnding(r *replica) bool { return r.ending }

func isInTransfer(r *replica) bool { return r.Parking.InTransfer() && r.live.instance != nil }

// replicasWhere lists the replicas that pass a test, which is called with the provider's lock held.
func (p *Provider) replicasWhere(test func(*replica) bool) (found []*replica) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, replicas := range p.replicas {
		for _, r := range replicas {
			if test(r) {
				found = append(found, r)
			}
		}
	}
	return found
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
