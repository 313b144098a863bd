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

// ListGroups gives a namespace's FunctionGroups, from the API server so that a write through any provider shows,
// and the dependencies of its functions. A cycle whose halves come through two providers at once ends up as a condition.
func (s Functions) ListGroups(ctx context.Context, namespace string) ([]v1.FunctionGroup, group.Calls, error) {
	var groups v1.FunctionGroupList
	if err := s.Live.List(ctx, &groups, client.InNamespace(namespace)); err != nil {
		return nil, nil, explain(err, nil, nil)
	}
	calls := group.Calls{}
	for _, read := range s.Lookup.functions() {
		if f := read.Wanted; f != nil && f.Namespace == namespace && len(f.Dependencies) > 0 {
			calls[kubeobject.RefOf(read.Object)] = f.Dependencies
		}
	}
	return presentable(groups.Items), calls, nil
}

func presentable(groups []v1.FunctionGroup) []v1.FunctionGroup {
	for i := range groups {
		groups[i].ManagedFields = nil
	}
	slices.SortFunc(groups, group.ByName)
	return groups
}

// PutGroup creates a FunctionGroup, or replaces its spec.
func (s Functions) PutGroup(ctx context.Context, object v1.FunctionGroup) error {
	return explain(retry.RetryOnConflict(onConflict, func() error {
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

// DeleteGroup removes a declared FunctionGroup, and leaves its functions alone.
func (s Functions) DeleteGroup(ctx context.Context, ref function.Ref) error {
	var found v1.FunctionGroup
	err := s.Live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &found)
	if err == nil && group.Derived(&found) {
		return group.NotFound(ref)
	} else if err == nil {
		err = s.Client.Delete(ctx, &found)
	}
	return explain(err, group.NotFound(ref), nil)
}
