package controller

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	// writers is how many requests to the API server are under way at once.
	writers = 16
	// A pass spends this long on each kind of write and leaves the rest to the next,
	// so that ten thousand new pods hold up no drain and no status.
	podsFor, reportsFor = 2 * time.Second, 500 * time.Millisecond
)

// batch runs writes side by side.
type batch struct {
	*controller
	term  context.Context
	group errgroup.Group
	until time.Time
}

// write starts a write, and tells whether there was time for it. One that fails is tried again in a later pass.
func (b *batch) write(what string, do func(context.Context) error) bool {
	if time.Now().After(b.until) {
		b.passAgainIn(time.Millisecond)
		return false
	}
	b.group.Go(func() error {
		if b.term.Err() != nil {
			return nil
		}
		// A write that is cut off may still take effect, after the next leader has listed the pods. So it is let finish.
		ctx, cancel := context.WithCancel(context.WithoutCancel(b.term))
		defer cancel()
		defer context.AfterFunc(b.term, func() { time.AfterFunc(lastWrites, cancel) })()
		if err := do(ctx); err != nil && b.term.Err() == nil {
			b.Log.Warn(what, "error", err)
			b.passAgainIn(4 * retryEvery)
		}
		return nil
	})
	return true
}

// carryOut makes the plan's writes.
func (c *controller) carryOut(term context.Context, seen *observation, plan fleet.Plan, now time.Time) {
	b := &batch{controller: c, term: term, until: time.Now().Add(podsFor)}
	b.group.SetLimit(writers)
	// Both read what the writers change, so they come before the first.
	creates, changes := c.dueAgain(now), c.changesDue(seen, plan, now)
	for _, pod := range creates {
		b.write("creating a pod", func(ctx context.Context) error { return c.startAgain(ctx, pod) })
	}
	for _, pod := range seen.leaving {
		b.write("ending a pod", func(ctx context.Context) error { return c.advance(ctx, pod, now) })
	}
	for _, ch := range changes {
		b.write("changing a pod's booking", func(ctx context.Context) error { return c.change(ctx, ch, now) })
	}
	for _, stop := range plan.Stop {
		b.write("stopping a pod", func(ctx context.Context) error { return c.stop(ctx, seen.pod(stop.Function.Namespace, stop.Name), now) })
	}
	for _, ref := range plan.Expired {
		object := seen.functions[ref].Object.DeepCopy()
		b.write("removing a temporary copy", func(ctx context.Context) error {
			return ignoreReplaced(c.Client.Delete(ctx, object, client.Preconditions{ResourceVersion: &object.ResourceVersion}))
		})
	}

	b.until = time.Now().Add(podsFor)
	unfinished := map[function.Ref]bool{}
	for _, start := range plan.Start {
		f := seen.functions[start.Function].Of(start.Revision)
		if !b.write("creating a pod", func(ctx context.Context) error { return c.start(ctx, f, start, now) }) {
			unfinished[start.Function] = true
		}
	}

	b.until = time.Now().Add(reportsFor)
	for _, write := range seen.hpaWrites {
		b.write("keeping an HPA", write)
	}
	b.until = time.Now().Add(reportsFor)
	for ref, status := range plan.Statuses {
		if f := seen.functions[ref]; !unfinished[ref] {
			if next, changed := c.nextStatus(seen, f, status); changed {
				b.write("writing a SharePod's status", func(ctx context.Context) error { return c.writeStatus(ctx, f, next) })
			}
		}
	}
	if len(unfinished) == 0 {
		b.until = time.Now().Add(reportsFor)
		for _, write := range c.profileWrites(seen) {
			b.write("keeping a FunctionProfile", write)
		}
		b.until = time.Now().Add(reportsFor)
		for _, write := range c.groupWrites(seen, plan) {
			b.write("keeping a FunctionGroup", write)
		}
		b.until = time.Now().Add(reportsFor)
		for node, ledger := range changedLedgers(seen, plan.Usage) {
			b.write("writing a GPUNode's bookings", func(ctx context.Context) error { return c.writeLedger(ctx, node, ledger) })
		}
	}
	_ = b.group.Wait() // No write returns an error to the group.
}

// ignoreReplaced drops the errors that come of a stale cache. The event that corrects it starts another pass.
func ignoreReplaced(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
