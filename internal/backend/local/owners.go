package local

import (
	"context"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/backend/local/hostproc"
)

// liveInstance is an instance that has started, and that its supervisor has not begun to end.
type liveInstance struct {
	instance
	// abort makes the supervisor end the instance, and report the cause as the replica's failure.
	abort context.CancelCauseFunc
}

// processOwners maps a PID to the instance that owns the process, among a fixed set of instances. The cost of a lookup
// does not grow with the number of instances that are host processes.
type processOwners struct {
	tracker *hostproc.Tracker
	// byID has all the instances by replica ID, which is also the tracker's name for a host process.
	byID map[string]liveInstance
	// containers has those of the instances that are containers, by replica ID.
	containers map[string]*container.Container
}

// owners collects the running instances of the replicas that match.
func (p *Provider) owners(match func(*replica) bool) processOwners {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := processOwners{tracker: p.tracker, byID: map[string]liveInstance{}, containers: map[string]*container.Container{}}
	for _, replicas := range p.replicas {
		for _, r := range replicas {
			if r.live.instance == nil || !match(r) {
				continue
			}
			o.byID[r.ID] = r.live
			if c, ok := r.live.instance.(*container.Container); ok {
				o.containers[r.ID] = c
			}
		}
	}
	return o
}

// of gives the ID of the instance that a live process belongs to, or "".
func (o processOwners) of(pid int) string {
	if len(o.containers) > 0 {
		process := container.ReadProcess(pid)
		for id, c := range o.containers {
			if c.Has(process) {
				return id
			}
		}
	}
	if id := o.tracker.NameOf(pid); o.byID[id].instance != nil {
		return id
	}
	return ""
}
