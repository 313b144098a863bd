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

const retryInitEvery = 5 * time.Second

// InitError is a failure of cuInit. Unlike a driver that is too old, it may pass.
type InitError struct {
	// Code is CUDA's.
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

type checkpointsOrError struct {
	calls Checkpoints
	err   error
}

func (d *Driver) loadCheckpoints(path string) {
	d.Checkpoints, d.NoCheckpoints = openCheckpoints(path)
	if _, mayPass := errors.AsType[*InitError](d.NoCheckpoints); mayPass {
		d.reopen = func() (Checkpoints, error) { return openCheckpoints(path) }
	}
}

// RetryInit tries a cuInit that failed at Open again, until it succeeds or the context ends.
func (d *Driver) RetryInit(ctx context.Context, log *slog.Logger) {
	if d.reopen == nil {
		return
	}
	log.Warn("time shares and parking wait for CUDA to start", "error", d.NoCheckpoints)
	for pause.For(ctx, retryInitEvery) {
		calls, err := d.reopen()
		d.reopened.Store(&checkpointsOrError{calls: calls, err: err})
		if err == nil {
			log.Info("CUDA has started, so time shares and parking work from now on")
			return
		}
	}
}

// CurrentCheckpoints gives the checkpoint calls as of RetryInit's last try, or nil and any known reason.
func (d *Driver) CurrentCheckpoints() (Checkpoints, error) {
	if last := d.reopened.Load(); last != nil {
		return last.calls, last.err
	}
	return d.Checkpoints, d.NoCheckpoints
}

// checkpoints is CurrentCheckpoints without the reason, which WithGate reports.
func (d *Driver) checkpoints() Checkpoints {
	calls, _ := d.CurrentCheckpoints()
	return calls
}

// WithGate brings up to date whether a card has the gate.
func (d *Driver) WithGate(card model.GPU) model.GPU {
	calls, err := d.CurrentCheckpoints()
	card.NoGate, card.WhyNoGate = calls == nil, ""
	if failed, isInit := errors.AsType[*InitError](err); isInit {
		card.WhyNoGate = failed.Error()
	}
	return card
}
