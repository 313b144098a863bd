package gpu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/model/failure"
)

const (
	// lockTimeout bounds the wait for a process's queued work at the end of its turn, and parkTimeout before it is parked.
	lockTimeout, parkTimeout = time.Second, 30 * time.Second
)

// processSet moves one replica's processes between the driver's states. It is not safe for concurrent use.
type processSet struct {
	calls  Checkpoints
	states map[int]ProcessState
	owns   func(pid int) bool
	// unsure are those that the driver could not tell of. They count as running, and it is asked again.
	unsure map[int]bool
	// lost is why a process has become Failed.
	lost error
}

// follow adds the processes that are new on the GPU, in whatever state an earlier enforcer left them, and drops those that
// are gone. NVML does not list a parked process, so with search it looks at all of the replica's.
func (p *processSet) follow(onGPU []int, search bool, owns func(pid int) bool) {
	if p.owns = owns; search {
		all, _ := procfs.AllProcs()
		for _, proc := range all {
			if _, known := p.states[proc.PID]; known || !owns(proc.PID) {
				continue
			}
			if state, err := p.calls.State(proc.PID); err == nil && state != Running {
				p.states[proc.PID] = state
			}
		}
	}
	listed, unsure := map[int]bool{}, map[int]bool{}
	for _, pid := range onGPU {
		if _, known := p.states[pid]; !known || p.unsure[pid] {
			state, err := p.calls.State(pid)
			if unsure[pid] = err != nil; err == nil || !known {
				p.states[pid] = state
			}
		}
		listed[pid] = true
	}
	p.unsure = unsure
	maps.DeleteFunc(p.states, func(pid int, state ProcessState) bool { return state == Running && !listed[pid] || !owns(pid) })
}

func (p *processSet) has(state ProcessState) bool {
	return slices.Contains(slices.Collect(maps.Values(p.states)), state)
}

// move makes a call for each process in one state. A PID is checked just before, since it may have gone to a stranger.
func (p *processSet) move(from, to ProcessState, call func(pid int) error) (first error) {
	for pid, state := range p.states {
		if state != from || !p.owns(pid) {
			continue
		}
		err := call(pid)
		if err == nil {
			p.states[pid] = to
		} else if p.owns(pid) {
			first = cmp.Or(first, err)
			if state, err := p.calls.State(pid); err == nil {
				p.states[pid] = state
			}
		}
	}
	return first
}

func (p *processSet) lock(timeout time.Duration) error {
	return p.move(Running, Locked, func(pid int) error { return p.calls.Lock(pid, timeout) })
}

// unlock leaves a process that fails as locked, so it is tried again.
func (p *processSet) unlock() { _ = p.move(Locked, Running, p.calls.Unlock) }

// checkpoint locks all processes first, as they may wait for each other's work. A failed lock leaves them sound.
// After a failed checkpoint the driver promises nothing, so they all count as Failed.
func (p *processSet) checkpoint() error {
	if err := p.lock(parkTimeout); err != nil {
		return err
	}
	if err := p.move(Locked, Checkpointed, p.calls.Checkpoint); err != nil {
		p.giveUp(fmt.Errorf("it could not be parked: %w", err))
		return failure.NotCheckpointed(err)
	}
	return nil
}

// restore takes a process that it fails on for unusable.
func (p *processSet) restore() {
	if err := p.move(Checkpointed, Locked, p.calls.Restore); err != nil {
		p.giveUp(fmt.Errorf("it could not be woken: %w", err))
	}
}

func (p *processSet) giveUp(why error) {
	p.lost = why
	for pid := range p.states {
		p.states[pid] = Failed
	}
}

// broken gives a process that can never use the GPU again, and why.
func (p *processSet) broken() (pid int, why string) {
	for pid, state := range p.states {
		if state == Failed && p.lost != nil {
			return pid, p.lost.Error()
		} else if state == Failed {
			return pid, "the driver has given it up while it was parked or woken"
		}
	}
	return 0, ""
}
