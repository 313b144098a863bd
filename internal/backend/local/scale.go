package local

import (
	"cmp"
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// StoreCount implements control.CountStore.
func (b *backend) StoreCount(_ context.Context, f control.Function, count function.Count) (stored bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.entryOf(&f)
	if e == nil || e.Count != f.Count {
		return false, nil
	}
	b.setCount(e, count)
	return true, nil
}

// Wake gives a function that is at zero its minimum count. The call that waits for it does not wait for the disk.
func (p *Provider) Wake(_ context.Context, ref function.Ref) error {
	if err := p.wake(ref); err != nil {
		return err
	}
	p.sync()
	return nil
}

func (p *Provider) wake(ref function.Ref) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := cmp.Or(p.checkNamespace(ref.Namespace), p.checkUndamaged(ref)); err != nil {
		return err
	}
	e := p.functions[ref]
	if e == nil {
		return ref.NotFound()
	}
	if e.function != nil {
		p.setCount(e, e.function.Woken(e.Count))
	}
	return nil
}

// setCount is called with the lock held.
func (p *Provider) setCount(e *entry, count function.Count) {
	if count == e.Count {
		return
	}
	p.announceCount(e.ref(), e.Count, count)
	e.Count = count
	p.saveSoon(e.ref())
}

// announceCount tells the page's list of decisions, and the log, of a new count.
func (p *Provider) announceCount(ref function.Ref, before, after function.Count) {
	p.recorder.Scaled(ref, before, after)
	if after.Replicas != before.Replicas {
		p.config.Log.Info("scaled", "function", ref, "replicas", after.Replicas, "reason", after.Reason)
	}
}

// measureCPU leaves out replicas that are starting: a replica that is loading its model is busy, which is no sign of load.
func (p *Provider) measureCPU(ctx context.Context, ref function.Ref) (millicores float64, err error) {
	usage, err := p.watchProcesses(ctx, time.Second, func(r *replica) bool { return r.function.Ref == ref && r.Phase == model.Ready })
	if err != nil {
		return 0, err
	}
	return usage.CPU, nil
}
