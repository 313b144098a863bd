package gpu

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

const initRetryInterval = 5 * time.Second

// InitError is a failure of cuInit. Unlike a driver that is too old, such a failure may be temporary.
type InitError struct {
	// Code is the CUDA error code that cuInit returned.
	Code  int32
	cause error
}

func (e *InitError) Error() string {
	const systemNotReady = 802
	if e.Code == systemNotReady {
		return fmt.Sprintf("%v, as it does until the NVSwitch fabric is up; see that nvidia-fabricmanager runs", e.cause)
	}
	return fmt.Sprintf("%v; see that a CUDA program runs on this machine", e.cause)
}

// checkpointsOrError is the outcome of one attempt to load the checkpoint calls.
type checkpointsOrError struct {
	calls Checkpoints
	err   error
}

// loadCheckpoints loads the checkpoint calls from the libcuda at path. If cuInit fails, RetryInit can try again later.
func (d *Driver) loadCheckpoints(path string) {
	d.Checkpoints, d.NoCheckpoints = openCheckpoints(path)
	if _, retryable := errors.AsType[*InitError](d.NoCheckpoints); retryable {
		d.reopen = func() (Checkpoints, error) { return openCheckpoints(path) }
	}
}

// RetryInit retries a cuInit that failed in Open, until it succeeds or the context ends. It returns at once if cuInit
// did not fail.
func (d *Driver) RetryInit(ctx context.Context, log *slog.Logger) {
	if d.reopen == nil {
		return
	}
	log.Warn("time shares and parking wait for CUDA to start", "error", d.NoCheckpoints)
	for pause.For(ctx, initRetryInterval) {
		calls, err := d.reopen()
		d.reopened.Store(&checkpointsOrError{calls: calls, err: err})
		if err == nil {
			log.Info("CUDA has started, so time shares and parking work from now on")
			return
		}
	}
}

// CurrentCheckpoints returns the checkpoint calls from the latest attempt to load them, by Open or RetryInit. If they
// are unavailable, it returns nil and the reason, where one is known.
func (d *Driver) CurrentCheckpoints() (Checkpoints, error) {
	if last := d.reopened.Load(); last != nil {
		return last.calls, last.err
	}
	return d.Checkpoints, d.NoCheckpoints
}

// checkpoints returns the current checkpoint calls, or nil. It drops the error, which WithGateStatus reports to users.
func (d *Driver) checkpoints() Checkpoints {
	calls, _ := d.CurrentCheckpoints()
	return calls
}

// WithGateStatus returns the GPU with its NoGate and WhyNoGate fields brought up to date. The gate pauses temporal replicas
// between their turns, and works only while the checkpoint calls are available.
func (d *Driver) WithGateStatus(card model.GPU) model.GPU {
	calls, err := d.CurrentCheckpoints()
	card.NoGate = calls == nil
	card.WhyNoGate = ""
	if failed, isInit := errors.AsType[*InitError](err); isInit {
		card.WhyNoGate = failed.Error()
	}
	return card
}
