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
	if e == nil || e.function == nil || e.function.Scaling != f.Wanted.Spec.Scaling || e.Count != f.Count {
		return false, nil
	}
	b.setCount(e, count)
	return true, nil
}

// Wake scales a function that has zero replicas up to its minimum. The new count is saved in the background, so the
// call that caused the wake does not wait for the disk.
func (p *Provider) Wake(_ context.Context, ref function.Ref) error {
	p.suspension.RLock()
	defer p.suspension.RUnlock()
	if p.stage() == retired {
		return nil // The routing table now sends the call to the successor, which wakes the function.
	}
	if err := p.wake(ref); err != nil {
		return err
	}
	p.sync()
	return nil
}

func (p *Provider) wake(ref function.Ref) error {
	p.forgetMovedAway(ref)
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

// wakeByScale sets a count that the disk has refused, if that count only wakes the function. An OpenFaaS gateway wakes a
// function by scaling it to its minimum, and such a wake is saved later like any other.
func (p *Provider) wakeByScale(ref function.Ref, count function.Count) (woken bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.functions[ref]
	if e == nil || e.function == nil {
		return false
	}
	// A gateway sees a count of 0 for a function that is stopped, and asks again while the function starts.
	toMinimum := count.Replicas > 0 && count.Replicas <= max(e.function.Scaling.Min, 1)
	if !toMinimum || e.Replicas > count.Replicas && !e.status.LoadsOnCall() {
		return false
	}
	p.setCount(e, count)
	return true
}

// setCount changes a function's replica count in memory, and has it saved soon. It is called with the lock held.
func (p *Provider) setCount(e *entry, count function.Count) {
	if count == e.Count {
		return
	}
	p.recordCountChange(e.ref(), e.Count, count)
	e.Count = count
	p.saveSoon(e.ref())
}

// recordCountChange adds a new replica count to the web page's list of scale decisions, and to the log.
func (p *Provider) recordCountChange(ref function.Ref, before, after function.Count) {
	p.recorder.Scaled(ref, before, after)
	if after.Replicas != before.Replicas {
		p.config.Log.Info("scaled", "function", ref, "replicas", after.Replicas, "reason", after.Reason)
	}
}

// measureCPU measures the CPU use of a function's ready replicas. It leaves out starting replicas, because loading a
// model uses CPU but is no sign of load.
func (p *Provider) measureCPU(ctx context.Context, ref function.Ref) (millicores float64, err error) {
	isReady := func(r *replica) bool { return r.function.Ref == ref && r.Phase == model.Ready }
	usage, err := p.measureProcesses(ctx, time.Second, isReady)
	if err != nil {
		return 0, err
	}
	return usage.CPU, nil
}
