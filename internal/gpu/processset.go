package gpu

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/model/failure"
)

const (
	// pauseLockTimeout bounds the wait for a process's queued GPU work when the process is paused at the end of its turn.
	pauseLockTimeout = time.Second
	// parkLockTimeout bounds the wait for a process's queued GPU work before the process is parked.
	parkLockTimeout = 30 * time.Second
)

// processSet tracks one replica's processes, and moves them between the states of the driver's checkpoint API.
// It is not safe for concurrent use.
type processSet struct {
	calls Checkpoints
	// states is the last known state of each process, by PID.
	states map[int]ProcessState
	// owns reports whether a live process belongs to the replica.
	owns func(pid int) bool
	// stateUnknown marks the processes whose state the driver failed to give. They count as Running, and the next
	// refresh asks the driver again.
	stateUnknown map[int]bool
	// failCause is the error because of which the processes were marked as Failed.
	failCause error
}

// refresh adds the processes that are new on the GPU, in whatever state an earlier enforcer left them, and drops the
// processes that are gone. NVML does not list a parked process, so findParked makes refresh search /proc as well.
func (p *processSet) refresh(onGPU []int, findParked bool, owns func(pid int) bool) {
	p.owns = owns
	if findParked {
		p.addParkedProcesses()
	}
	isOnGPU, stateUnknown := map[int]bool{}, map[int]bool{}
	for _, pid := range onGPU {
		isOnGPU[pid] = true
		_, tracked := p.states[pid]
		if tracked && !p.stateUnknown[pid] {
			continue
		}
		state, err := p.calls.State(pid)
		stateUnknown[pid] = err != nil
		if err == nil || !tracked {
			p.states[pid] = state
		}
	}
	p.stateUnknown = stateUnknown
	maps.DeleteFunc(p.states, func(pid int, state ProcessState) bool { return state == Running && !isOnGPU[pid] || !owns(pid) })
}

// addParkedProcesses adds each of the replica's processes that the driver has in any state but Running.
func (p *processSet) addParkedProcesses() {
	all, _ := procfs.AllProcs() // Without /proc there is no process to find.
	for _, proc := range all {
		if _, tracked := p.states[proc.PID]; tracked || !p.owns(proc.PID) {
			continue
		}
		if state, err := p.calls.State(proc.PID); err == nil && state != Running {
			p.states[proc.PID] = state
		}
	}
}

// has reports whether any of the processes is in the given state.
func (p *processSet) has(wanted ProcessState) bool {
	for _, state := range p.states {
		if state == wanted {
			return true
		}
	}
	return false
}

// transition makes a driver call for each process that is in the state from, and returns the first error. It checks
// each PID's owner just before the call, because the PID may have been reused by an unrelated process.
func (p *processSet) transition(from, to ProcessState, call func(pid int) error) (firstErr error) {
	for pid, state := range p.states {
		if state != from || !p.owns(pid) {
			continue
		}
		err := call(pid)
		if err == nil {
			p.states[pid] = to
			continue
		}
		if !p.owns(pid) {
			continue // The call failed because the process has exited.
		}
		firstErr = cmp.Or(firstErr, err)
		if state, err := p.calls.State(pid); err == nil {
			p.states[pid] = state
		}
	}
	return firstErr
}

// lock pauses the running processes, and waits up to the timeout for the queued GPU work of each.
func (p *processSet) lock(timeout time.Duration) error {
	return p.transition(Running, Locked, func(pid int) error { return p.calls.Lock(pid, timeout) })
}

// unlock resumes the paused processes.
func (p *processSet) unlock() {
	_ = p.transition(Locked, Running, p.calls.Unlock) // A process that stays Locked is tried again by the next unlock.
}

// checkpoint parks the processes: it moves their GPU memory to host memory. It locks them all first, because they may
// wait for each other's work. After a failed lock the processes are still usable. After a failed checkpoint the driver
// promises nothing, so they all count as Failed.
func (p *processSet) checkpoint() error {
	if err := p.lock(parkLockTimeout); err != nil {
		return err
	}
	if err := p.transition(Locked, Checkpointed, p.calls.Checkpoint); err != nil {
		p.markAllFailed(fmt.Errorf("it could not be parked: %w", err))
		return failure.NotCheckpointed(err)
	}
	return nil
}

// restore moves the parked processes' memory back to the GPU, and leaves them Locked. If that fails for any process,
// they all count as Failed.
func (p *processSet) restore() {
	if err := p.transition(Checkpointed, Locked, p.calls.Restore); err != nil {
		p.markAllFailed(fmt.Errorf("it could not be woken: %w", err))
	}
}

func (p *processSet) markAllFailed(cause error) {
	p.failCause = cause
	for pid := range p.states {
		p.states[pid] = Failed
	}
}

// failedProcess returns a process that can never use the GPU again, and the reason. The reason is "" if there is none.
func (p *processSet) failedProcess() (pid int, reason string) {
	for pid, state := range p.states {
		if state != Failed {
			continue
		}
		if p.failCause != nil {
			return pid, p.failCause.Error()
		}
		return pid, "the driver has given it up while it was parked or woken"
	}
	return 0, ""
}
