package controller

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// sweepEvery is the longest time between two passes. Each drops the profiles that no pod uses from every GPUNode.
const sweepEvery = time.Minute

// profileWrites gives a write for each profile that is not as it should be. That of an invalid function stays,
// and that of a deleted one goes with its SharePod.
func (c *controller) profileWrites(o *observation) (writes []func(context.Context) error) {
	for ref, read := range o.functions {
		f, found := read.Wanted, o.profiles[ref]
		if f != nil && found != nil && found.Status.Code != "" && found.Status.Code != f.Code {
			writes = append(writes, func(ctx context.Context) error { return c.dropSpeeds(ctx, found.DeepCopy()) })
			continue
		}
		if f == nil || f.Profile == nil && found == nil ||
			f.Profile != nil && found != nil && reflect.DeepEqual(*f.Profile, found.Spec) && metav1.IsControlledBy(found, f.Object) {
			continue
		}
		writes = append(writes, func(ctx context.Context) error {
			if f.Profile == nil {
				return ignoreReplaced(c.Client.Delete(ctx, found.DeepCopy(), client.Preconditions{UID: &found.UID}))
			}
			next := cmp.Or(found.DeepCopy(), &v1.FunctionProfile{ObjectMeta: metav1.ObjectMeta{Name: ref.Name, Namespace: ref.Namespace}})
			next.Spec, next.OwnerReferences = *f.Profile.DeepCopy(), []metav1.OwnerReference{f.AsOwner()}
			if found == nil {
				return client.IgnoreAlreadyExists(c.Client.Create(ctx, next))
			}
			return ignoreReplaced(c.Client.Update(ctx, next))
		})
	}
	return writes
}

// dropSpeeds removes what was measured of other code.
func (c *controller) dropSpeeds(ctx context.Context, profile *v1.FunctionProfile) error {
	profile.Status = v1.FunctionProfileStatus{}
	return ignoreReplaced(c.Client.Status().Update(ctx, profile))
}

// profilesInUse lists, for each node, the profiles of its live pods. A hash is that of the stored profile,
// so an agent that fetches it never gets an older one.
func (o *observation) profilesInUse() map[string][]v1.ProfileInUse {
	byNode := map[string][]v1.ProfileInUse{}
	for ref, profile := range o.profiles {
		for _, r := range o.Replicas[ref] {
			if r.Booking != nil && r.Phase != model.Ended {
				node := o.nodeOf[r.Booking.GPUs.First()]
				byNode[node] = append(byNode[node], v1.ProfileInUse{Namespace: ref.Namespace, Name: ref.Name, Hash: profile.Spec.Hash})
			}
		}
	}
	for node, list := range byNode {
		slices.SortFunc(list, func(a, b v1.ProfileInUse) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		byNode[node] = slices.Compact(list)
	}
	return byNode
}
