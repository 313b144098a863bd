package simulate

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Scale brings the set to its count. Whatever it leaves half done, the next call finishes.
func (s *Set) Scale(ctx context.Context, c client.Client, progress Progress) error {
	plan, repairs, err := s.plan(ctx, c)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster lacks faas-slice's custom resources; install the chart first: %w", err)
	} else if err != nil {
		return fmt.Errorf("reading the cluster (--kubeconfig, --context): %w", err)
	}
	if err := s.check(ctx, c, plan.add, progress); err != nil {
		return err
	}
	if len(plan.skipped) > 0 {
		progress.say("skipping %d name(s) held by objects outside the set or being deleted, first %s", len(plan.skipped), plan.skipped[0])
	}
	if err := s.carryOut(ctx, c, plan, repairs, progress); err != nil {
		return fmt.Errorf("%w; the same command carries on from here", err)
	}
	progress.say("%s has %d %s(s): %d created, %d deleted", s.name, s.replicas, s.kind.noun(), len(plan.add), len(plan.remove))
	if s.replicas == 0 {
		return nil
	}
	var oldest string
	if len(plan.keep) > 0 {
		oldest = plan.keep[0].name
	} else {
		oldest = s.nameOf(plan.add[0])
	}
	if advice := s.kind.advice(ctx, c, oldest); advice != "" {
		progress.say("warning: %s", advice)
	}
	return nil
}

// plan reads the names of all objects of the kind, since strangers may hold some of the series.
func (s *Set) plan(ctx context.Context, c client.Client) (plan change, repairs []task, err error) {
	var members []member
	taken := map[string]bool{}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(s.kind.groupVersionKind().GroupVersion().WithKind(s.kind.groupVersionKind().Kind + "List"))
	if err := eachListed(ctx, c, list, s.namespace, func(object client.Object) {
		if labelled(object, s.name) && object.GetDeletionTimestamp() == nil {
			members = append(members, member{name: object.GetName(), uid: object.GetUID(), created: object.GetCreationTimestamp().Time})
		} else {
			taken[object.GetName()] = true
		}
	}); err != nil {
		return change{}, nil, err
	}
	if !s.hasGPUNodes() {
		return s.resize(members, taken, s.replicas), nil, nil
	}
	found, err := listGPUNodes(ctx, c, s.name)
	if err != nil {
		return change{}, nil, err
	}
	maps.Copy(taken, found.strangers)
	plan = s.resize(members, taken, s.replicas)
	return plan, found.repairs(c, plan.keep, taken), nil
}

// eachListed reads a page at a time. Empty tells the kind.
func eachListed(ctx context.Context, c client.Reader, empty client.ObjectList, namespace string, visit func(client.Object)) error {
	return pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list := empty.DeepCopyObject().(client.ObjectList)
		return list, c.List(ctx, list, client.InNamespace(namespace), client.Limit(page.Limit), client.Continue(page.Continue))
	}).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(client.Object))
		return nil
	})
}

// check builds every new object and has the API server judge it, before any is made.
func (s *Set) check(ctx context.Context, c client.Client, indexes []int, progress Progress) error {
	for _, index := range indexes {
		if _, _, err := s.build(index); err != nil || ctx.Err() != nil {
			return firstOf(ctx, err)
		}
	}
	if s.template.builtIn {
		indexes = indexes[:min(len(indexes), 1)] // The others differ from it in name alone.
	}
	return progress.run(ctx, "checking", len(indexes), s.each(indexes, func(ctx context.Context, object client.Object, doc *document) error {
		err := s.kind.rehearse(ctx, c, object)
		if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
			return explain("checking", object, err)
		}
		return doc.blame(err, func() error {
			object, err := s.decode(doc)
			if err != nil {
				return err
			}
			return s.kind.rehearse(ctx, c, object)
		})
	}))
}

func (s *Set) carryOut(ctx context.Context, c client.Client, plan change, repairs []task, progress Progress) error {
	var removals []task
	for _, m := range slices.Backward(plan.remove) {
		object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: m.name, Namespace: s.namespace, UID: m.uid}}
		object.SetGroupVersionKind(s.kind.groupVersionKind())
		removals = append(removals, func(ctx context.Context) error { return remove(ctx, c, object) })
	}
	if err := progress.run(ctx, "deleting", len(removals), slices.Values(removals)); err != nil {
		return err
	}
	if err := progress.run(ctx, "putting GPUNodes in order", len(repairs), slices.Values(repairs)); err != nil {
		return err
	}
	return progress.run(ctx, "creating", len(plan.add), s.each(plan.add, func(ctx context.Context, object client.Object, _ *document) error {
		return explain("creating", object, s.kind.create(ctx, c, object))
	}))
}

// each builds an object only when a writer is about to take it, so that memory does not grow with the count.
func (s *Set) each(indexes []int, do func(context.Context, client.Object, *document) error) iter.Seq[task] {
	return func(yield func(task) bool) {
		for _, index := range indexes {
			object, doc, err := s.build(index)
			if !yield(func(ctx context.Context) error {
				if err != nil {
					return err
				}
				return do(ctx, object, doc)
			}) {
				return
			}
		}
	}
}

// remove deletes the very object that was listed. A conflict means that another has its name by now.
func remove(ctx context.Context, c client.Client, object client.Object) error {
	err := c.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
	if apierrors.IsConflict(err) {
		return nil
	}
	return explain("deleting", object, client.IgnoreNotFound(err))
}

func explain(doing string, object client.Object, err error) error {
	if err != nil {
		return fmt.Errorf("%s %s: %w", doing, object.GetName(), err)
	}
	return nil
}
