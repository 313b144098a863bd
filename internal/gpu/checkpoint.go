package gpu

import (
	"errors"
	"fmt"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu/libcuda"
)

// ProcessState is where the driver has a process. The values are libcuda's.
type ProcessState int32

// The states of a process.
const (
	Running ProcessState = iota
	// Locked processes block in their next CUDA call.
	Locked
	// Checkpointed ones are locked, and have their GPU memory in host memory.
	Checkpointed
	// Failed ones can never use the GPU again.
	Failed
)

// Checkpoints are the driver's calls that hold a process off the GPU from outside. They take a host PID.
type Checkpoints interface {
	State(pid int) (ProcessState, error)
	// Lock returns once the process's queued work is done. Past the timeout it fails, and the process runs on.
	Lock(pid int, timeout time.Duration) error
	Unlock(pid int) error
	// Checkpoint takes a process from Locked to Checkpointed, and Restore back.
	Checkpoint(pid int) error
	Restore(pid int) error
}

// checkpointArgs has the size of each call's arguments. Only Lock reads a field.
type checkpointArgs struct {
	timeoutMs uint32
	_         uint32
	_         [7]uint64
}

type checkpointCall func(pid int32, args *checkpointArgs) int32

type checkpoints struct {
	libcuda.Library
	lock, unlock, checkpoint, restore checkpointCall
	state                             func(pid int32, state *ProcessState) int32
}

// openCheckpoints makes no context, so it takes no GPU memory.
func openCheckpoints(path string) (Checkpoints, error) {
	var (
		c          checkpoints
		initialize func(flags uint32) int32
		err        error
	)
	c.Library, err = libcuda.Open(path, map[string]any{
		"cuInit": &initialize, "cuCheckpointProcessGetState": &c.state,
		"cuCheckpointProcessLock": &c.lock, "cuCheckpointProcessUnlock": &c.unlock,
		"cuCheckpointProcessCheckpoint": &c.checkpoint, "cuCheckpointProcessRestore": &c.restore,
	})
	if errors.Is(err, libcuda.ErrLacks) {
		return nil, fmt.Errorf("%w, which came with driver 570", err)
	} else if err != nil {
		return nil, err
	}
	if code := initialize(0); code != 0 {
		failed := &InitError{Code: code, cause: c.Check("cuInit", code)}
		// The library may remember the failure, so the next try loads it afresh.
		return nil, errors.Join(failed, c.Close())
	}
	return c, nil
}

func (c checkpoints) State(pid int) (state ProcessState, err error) {
	err = c.Check("cuCheckpointProcessGetState", c.state(int32(pid), &state))
	return state, err
}

func (c checkpoints) Lock(pid int, timeout time.Duration) error {
	return c.Check("cuCheckpointProcessLock", c.lock(int32(pid), &checkpointArgs{timeoutMs: uint32(timeout.Milliseconds())}))
}

func (c checkpoints) Unlock(pid int) error {
	return c.Check("cuCheckpointProcessUnlock", c.unlock(int32(pid), &checkpointArgs{}))
}

func (c checkpoints) Checkpoint(pid int) error {
	return c.Check("cuCheckpointProcessCheckpoint", c.checkpoint(int32(pid), &checkpointArgs{}))
}

func (c checkpoints) Restore(pid int) error {
	return c.Check("cuCheckpointProcessRestore", c.restore(int32(pid), &checkpointArgs{}))
}
