package local

import (
	"context"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/backend/local/hostproc"
)

// running is an instance that is not being ended.
type running struct {
	instance
	// abort ends it for a reason.
	abort context.CancelCauseFunc
}

// owners tells which of some instances a process belongs to, at a cost that does not grow with host processes.
type owners struct {
	keeper *hostproc.Keeper
	// byID is keyed by the instance's endpoint ID, which also names a host process to the keeper.
	byID       map[string]running
	containers map[string]*container.Container
}

// owners collects the running instances of the replicas that match.
func (p *Provider) owners(match func(*replica) bool) owners {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := owners{keeper: p.keeper, byID: map[string]running{}, containers: map[string]*container.Container{}}
	for _, replicas := range p.replicas {
		for _, r := range replicas {
			if r.running.instance == nil || !match(r) {
				continue
			}
			o.byID[r.ID] = r.running
			if c, ok := r.running.instance.(*container.Container); ok {
				o.containers[r.ID] = c
			}
		}
	}
	return o
}

// of gives the ID of the instance that a live process belongs to, or "".
func (o owners) of(pid int) string {
	if len(o.containers) > 0 {
		process := container.ReadProcess(pid)
		for id, c := range o.containers {
			if c.Has(process) {
				return id
			}
		}
	}
	if id := o.keeper.NameOf(pid); o.byID[id].instance != nil {
		return id
	}
	return ""
}
