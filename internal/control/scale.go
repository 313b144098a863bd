package control

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// CountStore stores the counts of replicas that the scaler decides on.
type CountStore interface {
	// StoreCount replaces f.Count with the new count. Where the function is gone, or has another count or other scaling
	// settings by now, it stores nothing and returns false, and a later tick decides again. It may be slow.
	StoreCount(ctx context.Context, f Function, count function.Count) (stored bool, err error)
}

// scaleSubject is a function that the provider scales, as the last pass saw it.
type scaleSubject struct {
	// stored is the function as the back end has it.
	stored Function
	// input is what the scaler is told. Its Count differs from the stored count where someone has just edited that.
	input autoscale.Function
}

// scaleView is what the scale tick needs of the last pass.
type scaleView struct {
	subjects []*scaleSubject
	groups   group.Set
	// unloaded are the functions that have a parked replica, or want replicas and run none, whoever scales them.
	unloaded []function.Ref
}

// publishScaleView hands the result of a pass to the scale tick.
func (l *Loop) publishScaleView(d *Decision) {
	view := scaleView{groups: d.Plan.Groups}
	wasSetByHPA := l.setByHPA
	l.setByHPA = map[function.Ref]bool{}
	for i := range d.Functions {
		f := &d.Functions[i]
		status := d.Statuses[f.Ref]
		if status.Parked > 0 || status.Running == 0 && status.Wanted > 0 {
			view.unloaded = append(view.unloaded, f.Ref)
		}
		// An HPA does nothing at zero replicas, so the provider must prewarm a group's member from there.
		asleepInGroup := status.Wanted == 0 && view.groups.Place(f.Ref).Index > 0
		if f.HasHPA && !asleepInGroup {
			l.setByHPA[f.Ref] = true
			continue
		}
		if !f.Autoscaled || f.Wanted == nil || f.Wanted.Spec.HPA != nil && !asleepInGroup {
			continue
		}

		count := f.Count
		switch {
		case f.CountEdited && wasSetByHPA[f.Ref] && !asleepInGroup:
			// The HPA has just gone. Its last count is no floor, as a count that was set by hand would be.
			count = function.Count{Replicas: count.Replicas, Reason: "an HPA set it"}
			l.setByHPA[f.Ref] = true
		case f.CountEdited:
			count = function.ByHand(count.Replicas, d.Now)
		}
		input := autoscale.NewFunction(f.Wanted.Spec, count, status)
		view.subjects = append(view.subjects, &scaleSubject{stored: *f, input: input})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.view = view
}

// runScaleTicks runs beside the passes, so that a burst of calls does not wait for a pass.
func (l *Loop) runScaleTicks(ctx context.Context) {
	// Deciding for no function makes the scalers forget all, so that a later term as leader starts from what it then finds.
	defer l.config.Scalers.Decide(time.Now(), nil)
	defer l.config.CPU.wait()
	writer := l.NewWriter(UrgentSlots)
	defer writer.Wait()
	for pause.For(ctx, autoscale.Tick) {
		l.health.scaleTick.Begin()
		writer.Submit(ctx, l.scale(ctx, time.Now()))
		l.health.scaleTick.End()
	}
}

// scale decides each function's count of replicas, and returns a write for each count that changes.
func (l *Loop) scale(ctx context.Context, now time.Time) (writes []Write) {
	l.mu.Lock()
	view := l.view
	inputs := make([]autoscale.Function, len(view.subjects))
	for i, subject := range view.subjects {
		inputs[i] = subject.input
	}
	l.mu.Unlock()

	for i := range inputs {
		inputs[i].Loads = l.config.Routers.Loads(inputs[i].Ref)
	}
	l.config.CPU.fill(ctx, now, inputs)
	callers := autoscale.MarkActiveCallers(now, inputs, view.groups, l.config.Routers.Loads)
	decisions, notesChanged := l.config.Scalers.Decide(now, inputs)
	// An unloaded function whose caller is busy is woken by a pass, and no event would start that pass.
	if notesChanged || slices.ContainsFunc(view.unloaded, callers.Now) {
		l.Trigger()
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for i, decision := range decisions {
		subject := view.subjects[i]
		if subject.input.Count != inputs[i].Count {
			continue // An earlier tick's write has ended meanwhile, so this decision began from an outdated count.
		}
		if decision.Replicas < inputs[i].Replicas {
			decision.ScaledDown = true
		}
		if decision.Count != subject.stored.Count || subject.stored.CountUnrecorded {
			writes = append(writes, l.countWrite(subject, decision.Count))
		}
	}
	return writes
}

// countWrite is called with the lock held.
func (l *Loop) countWrite(subject *scaleSubject, count function.Count) Write {
	f := subject.stored
	return Write{Kind: "count", Key: f.Ref, Owner: f.Ref, Do: func(ctx context.Context) error {
		stored, err := l.config.Counts.StoreCount(ctx, f, count)
		if stored {
			// The next tick may come before the next pass.
			l.mu.Lock()
			subject.stored.Count, subject.input.Count = count, count
			subject.stored.CountUnrecorded = false
			l.mu.Unlock()
			l.Trigger()
		}
		return err
	}}
}
