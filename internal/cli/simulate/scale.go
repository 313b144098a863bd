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

// Scale creates or deletes objects until the set has the requested count. If it fails halfway, calling it again
// finishes the job.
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
		progress.printf("skipping %d name(s) held by objects outside the set or being deleted, first %s",
			len(plan.skipped), plan.skipped[0])
	}
	if err := s.apply(ctx, c, plan, repairs, progress); err != nil {
		return fmt.Errorf("%w; the same command carries on from here", err)
	}
	progress.printf("%s has %d %s(s): %d created, %d deleted", s.name, s.replicas, s.kind.noun(), len(plan.add),
		len(plan.remove))
	if s.replicas == 0 {
		return nil
	}
	var oldest string
	if len(plan.keep) > 0 {
		oldest = plan.keep[0].name
	} else {
		oldest = s.nameOf(plan.add[0])
	}
	if missingPrerequisite := s.kind.missingPrerequisite(ctx, c, oldest); missingPrerequisite != "" {
		progress.printf("warning: %s", missingPrerequisite)
	}
	return nil
}

// plan works out which members to keep, add and remove, and which GPUNodes need repair. It lists all objects of the
// kind, because objects outside the set may have taken some of the set's names.
func (s *Set) plan(ctx context.Context, c client.Client) (plan change, repairs []task, err error) {
	var members []member
	taken := map[string]bool{}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(s.kind.groupVersionKind().GroupVersion().WithKind(s.kind.groupVersionKind().Kind + "List"))
	if err := forEachListed(ctx, c, list, s.namespace, func(object client.Object) {
		if isInSet(object, s.name) && object.GetDeletionTimestamp() == nil {
			created := object.GetCreationTimestamp().Time
			members = append(members, member{name: object.GetName(), uid: object.GetUID(), created: created})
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
	maps.Copy(taken, found.foreign)
	plan = s.resize(members, taken, s.replicas)
	return plan, found.repairs(c, plan.keep, taken), nil
}

// forEachListed lists objects page by page, and calls visit for each. The argument empty is an empty list of the kind
// to read.
func forEachListed(
	ctx context.Context, c client.Reader, empty client.ObjectList, namespace string, visit func(client.Object),
) error {
	return pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list := empty.DeepCopyObject().(client.ObjectList)
		return list, c.List(ctx, list, client.InNamespace(namespace), client.Limit(page.Limit),
			client.Continue(page.Continue))
	}).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(client.Object))
		return nil
	})
}

// check builds every new object and submits it to the API server as a dry run, before any object is created.
func (s *Set) check(ctx context.Context, c client.Client, indexes []int, progress Progress) error {
	for _, index := range indexes {
		if _, _, err := s.build(index); err != nil || ctx.Err() != nil {
			return interruptedOr(ctx, err)
		}
	}
	if s.template.builtIn {
		// With the built-in template the objects differ only in name, so one dry run is enough.
		indexes = indexes[:min(len(indexes), 1)]
	}
	dryRun := func(ctx context.Context, object client.Object, doc *document) error {
		err := s.kind.dryRun(ctx, c, object)
		if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
			return wrapError("checking", object, err)
		}
		return doc.locateError(err, func() error {
			object, err := s.decode(doc)
			if err != nil {
				return err
			}
			return s.kind.dryRun(ctx, c, object)
		})
	}
	return progress.run(ctx, "checking", len(indexes), s.tasksFor(indexes, dryRun))
}

// apply deletes members, newest first, then repairs GPUNodes, and then creates the new members.
func (s *Set) apply(ctx context.Context, c client.Client, plan change, repairs []task, progress Progress) error {
	var removals []task
	for _, m := range slices.Backward(plan.remove) {
		metadata := metav1.ObjectMeta{Name: m.name, Namespace: s.namespace, UID: m.uid}
		object := &metav1.PartialObjectMetadata{ObjectMeta: metadata}
		object.SetGroupVersionKind(s.kind.groupVersionKind())
		removals = append(removals, func(ctx context.Context) error { return remove(ctx, c, object) })
	}
	if err := progress.run(ctx, "deleting", len(removals), slices.Values(removals)); err != nil {
		return err
	}
	if err := progress.run(ctx, "putting GPUNodes in order", len(repairs), slices.Values(repairs)); err != nil {
		return err
	}
	create := func(ctx context.Context, object client.Object, _ *document) error {
		return wrapError("creating", object, s.kind.create(ctx, c, object))
	}
	return progress.run(ctx, "creating", len(plan.add), s.tasksFor(plan.add, create))
}

// tasksFor yields a task that calls do for the object at each index. An object is built only when a writer is about to
// take its task, so that memory does not grow with the count.
func (s *Set) tasksFor(indexes []int, do func(context.Context, client.Object, *document) error) iter.Seq[task] {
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

// remove deletes the object only if it still has the UID that was listed. A conflict means that a different object has
// the name by now, so there is nothing to delete.
func remove(ctx context.Context, c client.Client, object client.Object) error {
	err := c.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
	if apierrors.IsConflict(err) {
		return nil
	}
	return wrapError("deleting", object, client.IgnoreNotFound(err))
}

// wrapError adds the action and the object's name to err. It returns nil if err is nil.
func wrapError(doing string, object client.Object, err error) error {
	if err != nil {
		return fmt.Errorf("%s %s: %w", doing, object.GetName(), err)
	}
	return nil
}
