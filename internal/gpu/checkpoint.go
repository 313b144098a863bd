package gpu

import (
	"errors"
	"fmt"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu/libcuda"
)

// ProcessState is a process's state in CUDA's checkpoint API. The numeric values match libcuda's.
type ProcessState int32

// The states of a process.
const (
	// Running processes use the GPU freely.
	Running ProcessState = iota
	// Locked processes block in their next CUDA call.
	Locked
	// Checkpointed processes are locked, and have their GPU memory in host memory.
	Checkpointed
	// Failed processes can never use the GPU again.
	Failed
)

// Checkpoints is CUDA's checkpoint API, with which one process can pause another's use of the GPU and move that
// process's GPU memory to the host. Each call takes a host PID.
type Checkpoints interface {
	State(pid int) (ProcessState, error)
	// Lock blocks the process's further CUDA calls, and returns once its queued work is done. After the timeout Lock
	// fails, and the process keeps running.
	Lock(pid int, timeout time.Duration) error
	Unlock(pid int) error
	// Checkpoint takes a process from Locked to Checkpointed.
	Checkpoint(pid int) error
	// Restore takes a process from Checkpointed back to Locked.
	Restore(pid int) error
}

// checkpointArgs stands for the argument struct of each checkpoint call, all of which have the same size. Only Lock
// reads a field.
type checkpointArgs struct {
	timeoutMs uint32
	_         uint32
	_         [7]uint64
}

type checkpointCall func(pid int32, args *checkpointArgs) int32

// cudaCheckpoints implements Checkpoints with the functions of libcuda.
type cudaCheckpoints struct {
	libcuda.Library
	lock, unlock, checkpoint, restore checkpointCall
	state                             func(pid int32, state *ProcessState) int32
}

// openCheckpoints loads the checkpoint calls from the libcuda at path. It creates no CUDA context, so it uses no GPU memory.
func openCheckpoints(path string) (Checkpoints, error) {
	var (
		c          cudaCheckpoints
		initialize func(flags uint32) int32
		err        error
	)
	c.Library, err = libcuda.Open(path, map[string]any{
		"cuInit": &initialize, "cuCheckpointProcessGetState": &c.state,
		"cuCheckpointProcessLock": &c.lock, "cuCheckpointProcessUnlock": &c.unlock,
		"cuCheckpointProcessCheckpoint": &c.checkpoint, "cuCheckpointProcessRestore": &c.restore,
	})
	if errors.Is(err, libcuda.ErrMissingFunction) {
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

func (c cudaCheckpoints) State(pid int) (state ProcessState, err error) {
	err = c.Check("cuCheckpointProcessGetState", c.state(int32(pid), &state))
	return state, err
}

func (c cudaCheckpoints) Lock(pid int, timeout time.Duration) error {
	args := &checkpointArgs{timeoutMs: uint32(timeout.Milliseconds())}
	return c.Check("cuCheckpointProcessLock", c.lock(int32(pid), args))
}

func (c cudaCheckpoints) Unlock(pid int) error {
	return c.Check("cuCheckpointProcessUnlock", c.unlock(int32(pid), &checkpointArgs{}))
}

func (c cudaCheckpoints) Checkpoint(pid int) error {
	return c.Check("cuCheckpointProcessCheckpoint", c.checkpoint(int32(pid), &checkpointArgs{}))
}

func (c cudaCheckpoints) Restore(pid int) error {
	return c.Check("cuCheckpointProcessRestore", c.restore(int32(pid), &checkpointArgs{}))
}
