package simulated

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

// envFail makes one of the calls fail for a process: lock, checkpoint or restore. With "context", the process never gets
// onto its GPU.
const envFail = "FAAS_SLICE_SIMULATED_FAIL"

// Checkpoints plays libcuda's checkpoint calls. Like the real state, a process's is kept with the process, and outlives
// whoever set it: in its limit on real-time CPU, which no ordinary process meets. Nothing stops a locked process,
// unless it asks State about itself.
type Checkpoints struct{}

const stateBase = 1 << 50

// State takes 0 for the calling process.
func (Checkpoints) State(pid int) (gpu.ProcessState, error) {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_RTTIME, nil, &limit); err != nil || limit.Cur-stateBase > uint64(gpu.Failed) {
		return gpu.Running, err
	}
	return gpu.ProcessState(limit.Cur - stateBase), nil
}

func (c Checkpoints) move(call string, pid int, from, to gpu.ProcessState) error {
	state, err := c.State(pid)
	switch p, uuid := read(pid); {
	case err != nil:
		return err
	case uuid == "":
		return errors.New("the process has no CUDA context")
	case p.pipes != "":
		return errors.New("not supported for a client of MPS")
	case state != from:
		return fmt.Errorf("%s: the process is in state %d", call, state)
	case p.fails == call:
		return fmt.Errorf("%s failed, as %s asks", call, envFail)
	}
	return unix.Prlimit(pid, unix.RLIMIT_RTTIME, &unix.Rlimit{Cur: stateBase + uint64(to), Max: unix.RLIM_INFINITY}, nil)
}

// Lock never has work to wait for.
func (c Checkpoints) Lock(pid int, _ time.Duration) error {
	return c.move("lock", pid, gpu.Running, gpu.Locked)
}

// Unlock undoes Lock.
func (c Checkpoints) Unlock(pid int) error { return c.move("unlock", pid, gpu.Locked, gpu.Running) }

// Checkpoint takes the process off NVML's list, and moves no memory.
func (c Checkpoints) Checkpoint(pid int) error {
	return c.move("checkpoint", pid, gpu.Locked, gpu.Checkpointed)
}

// Restore undoes Checkpoint.
func (c Checkpoints) Restore(pid int) error {
	return c.move("restore", pid, gpu.Checkpointed, gpu.Locked)
}
