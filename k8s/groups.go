package k8s

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// ListGroups returns a namespace's FunctionGroups and the dependencies of its functions. It reads the groups from the
// API server, so that a write through any provider shows. If two providers each accept half of a dependency cycle at
// the same time, the cycle is reported later in the group's conditions.
func (s Functions) ListGroups(ctx context.Context, namespace string) ([]v1.FunctionGroup, group.Calls, error) {
	var groups v1.FunctionGroupList
	if err := s.Live.List(ctx, &groups, client.InNamespace(namespace)); err != nil {
		return nil, nil, toRefusal(err, nil, nil)
	}
	calls := group.Calls{}
	for _, read := range s.Lookup.functions() {
		if f := read.Wanted; f != nil && f.Namespace == namespace && len(f.Dependencies) > 0 {
			calls[kubeobject.RefOf(read.Object)] = f.Dependencies
		}
	}
	return sortedWithoutManagedFields(groups.Items), calls, nil
}

func sortedWithoutManagedFields(groups []v1.FunctionGroup) []v1.FunctionGroup {
	for i := range groups {
		groups[i].ManagedFields = nil
	}
	slices.SortFunc(groups, group.ByName)
	return groups
}

// PutGroup creates a FunctionGroup, or replaces its spec.
func (s Functions) PutGroup(ctx context.Context, object v1.FunctionGroup) error {
	return toRefusal(retry.RetryOnConflict(conflictBackoff, func() error {
		var found v1.FunctionGroup
		if err := s.Live.Get(ctx, client.ObjectKeyFromObject(&object), &found); apierrors.IsNotFound(err) {
			return s.Client.Create(ctx, &object)
		} else if err != nil {
			return err
		}
		found.Spec = object.Spec
		return s.Client.Update(ctx, &found)
	}), nil, nil)
}

// DeleteGroup removes a FunctionGroup that a user declared, and leaves its functions alone. A group that was derived
// from the functions' dependencies counts as not found.
func (s Functions) DeleteGroup(ctx context.Context, ref function.Ref) error {
	var found v1.FunctionGroup
	err := s.Live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &found)
	if err == nil && group.Derived(&found) {
		return group.NotFound(ref)
	} else if err == nil {
		err = s.Client.Delete(ctx, &found)
	}
	return toRefusal(err, group.NotFound(ref), nil)
}
