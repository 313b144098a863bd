package simulated

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

// envFail names the environment variable that makes one checkpoint call fail for a process. Its value is "lock",
// "checkpoint" or "restore". The value "context" simulates a process that never creates a CUDA context.
const envFail = "FAAS_SLICE_SIMULATED_FAIL"

// Checkpoints simulates libcuda's checkpoint calls. As with the real driver, a process's state stays with the process
// and outlives the caller that set it. The state is stored in the process's RLIMIT_RTTIME, a limit on real-time CPU
// that no ordinary process reaches. Locking does not stop a process, unless the process itself polls State.
type Checkpoints struct{}

// stateLimitBase is added to a state to give the value of RLIMIT_RTTIME that stores the state.
const stateLimitBase = 1 << 50

// State returns a process's simulated state. A PID of 0 means the calling process.
func (Checkpoints) State(pid int) (gpu.ProcessState, error) {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_RTTIME, nil, &limit); err != nil || limit.Cur-stateLimitBase > uint64(gpu.Failed) {
		return gpu.Running, err
	}
	return gpu.ProcessState(limit.Cur - stateLimitBase), nil
}

func (c Checkpoints) transition(call string, pid int, from, to gpu.ProcessState) error {
	state, err := c.State(pid)
	p, uuids := readProcess(pid)
	switch {
	case err != nil:
		return err
	case len(uuids) == 0:
		return errors.New("the process has no CUDA context")
	case p.pipes != "":
		return errors.New("not supported for a client of MPS")
	case state != from:
		return fmt.Errorf("%s: the process is in state %d", call, state)
	case p.failingCall == call:
		return fmt.Errorf("%s failed, as %s asks", call, envFail)
	}
	return unix.Prlimit(pid, unix.RLIMIT_RTTIME, &unix.Rlimit{Cur: stateLimitBase + uint64(to), Max: unix.RLIM_INFINITY}, nil)
}

// Lock marks the process as locked. It returns at once, because a simulated GPU has no queued work to wait for.
func (c Checkpoints) Lock(pid int, _ time.Duration) error {
	return c.transition("lock", pid, gpu.Running, gpu.Locked)
}

// Unlock undoes Lock.
func (c Checkpoints) Unlock(pid int) error {
	return c.transition("unlock", pid, gpu.Locked, gpu.Running)
}

// Checkpoint removes the process from the simulated NVML's list of processes. It moves no memory.
func (c Checkpoints) Checkpoint(pid int) error {
	return c.transition("checkpoint", pid, gpu.Locked, gpu.Checkpointed)
}

// Restore undoes Checkpoint.
func (c Checkpoints) Restore(pid int) error {
	return c.transition("restore", pid, gpu.Checkpointed, gpu.Locked)
}
