package controller

import (
	"context"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// reconcileProfile keeps a FunctionProfile for each function that has a slice. An invalid function keeps the profile that
// it has, and a deleted function's profile goes with its SharePod.
func (c *controller) reconcileProfile(ctx context.Context, key client.ObjectKey) (again time.Duration, err error) {
	f := c.findSharePod(ctx, key.Namespace, key.Name).Wanted
	found := kubeclient.Find[v1.FunctionProfile](ctx, c.Client, key.Namespace, key.Name)
	switch {
	case f == nil, f.Profile == nil && found == nil:
		return 0, nil

	case found == nil:
		profile := &v1.FunctionProfile{Spec: *f.Profile.DeepCopy()}
		profile.Name, profile.Namespace, profile.OwnerReferences = key.Name, key.Namespace, []metav1.OwnerReference{f.AsOwner()}
		return 0, client.IgnoreAlreadyExists(c.Client.Create(ctx, profile))

	case found.Status.Code != "" && found.Status.Code != f.Code:
		// The speeds were measured on other code. The event of this write leads to any further change.
		profile := found.DeepCopy()
		profile.Status = v1.FunctionProfileStatus{}
		return 0, ignoreStale(c.Client.Status().Update(ctx, profile))

	case f.Profile == nil:
		return 0, ignoreStale(c.Client.Delete(ctx, found.DeepCopy(), client.Preconditions{UID: &found.UID}))

	case !reflect.DeepEqual(*f.Profile, found.Spec) || !metav1.IsControlledBy(found, f.Object):
		profile := found.DeepCopy()
		profile.Spec, profile.OwnerReferences = *f.Profile.DeepCopy(), []metav1.OwnerReference{f.AsOwner()}
		return 0, ignoreStale(c.Client.Update(ctx, profile))
	}
	return 0, nil
}
