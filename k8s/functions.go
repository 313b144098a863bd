package k8s

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Functions stores functions as SharePods, with their groups and profiles.
type Functions struct {
	// Client reads from the cache, and Live from the API server.
	Client client.Client
	Live   client.Reader
	Lookup *FunctionLookup
	// Peers is the group of all providers, which is told of each write and knows each function's load.
	Peers  *peers.Group
	Agents *kubeclient.Agents
}

// Create stores a new function.
func (s Functions) Create(ctx context.Context, f *function.Function) error {
	object := &v1.SharePod{}
	if err := s.store(ctx, object, f, f.InitialDesired()); err != nil {
		return err
	}
	return s.create(ctx, object)
}

func (s Functions) create(ctx context.Context, object *v1.SharePod) error {
	if err := s.Client.Create(ctx, object); apierrors.IsNotFound(err) {
		return refusal.NotFound("namespace %q does not exist; create it", object.Namespace)
	} else if err != nil {
		return toRefusal(err, nil, kubeobject.RefOf(object).Exists())
	}
	s.announce(ctx, object)
	return nil
}

// Update replaces a function.
func (s Functions) Update(ctx context.Context, f *function.Function) error {
	return s.change(ctx, f.Ref, func(object *v1.SharePod) error {
		return s.store(ctx, object, f, f.DesiredAfterDeploy(kubeobject.DeploymentOf(object), kubeobject.DesiredOf(object)))
	})
}

// Admit makes the checks of Create and Update, and stores nothing.
func (s Functions) Admit(ctx context.Context, f *function.Function) error {
	return s.store(ctx, &v1.SharePod{}, f, f.InitialDesired())
}

// Scale sets a function's replica count as a user asked for it.
func (s Functions) Scale(ctx context.Context, ref function.Ref, replicas int) error {
	return s.change(ctx, ref, func(object *v1.SharePod) error {
		kubeobject.SetCount(object, function.ByHand(replicas, time.Now()))
		return nil
	})
}

// Wake raises a function that is scaled to zero to its minimum count, unless faas-slice may not scale the function.
func (s Functions) Wake(ctx context.Context, ref function.Ref) error {
	if cached := s.Lookup.find(ctx, ref); cached != nil && !kubeobject.MayAutoscale(cached) {
		return nil
	}
	return s.change(ctx, ref, func(object *v1.SharePod) error {
		if f, err := kubeobject.Parse(object, s.Lookup.limits); err == nil {
			kubeobject.SetCount(object, f.Woken(kubeobject.DesiredOf(object).Count))
		}
		return nil
	})
}

// Delete removes a function. Its pods finish their calls first.
func (s Functions) Delete(ctx context.Context, ref function.Ref) error {
	object := &v1.SharePod{}
	object.Name, object.Namespace = ref.Name, ref.Namespace
	if err := s.Client.Delete(ctx, object); err != nil {
		return toRefusal(err, ref.NotFound(), nil)
	}
	s.Peers.Announce(ctx, peers.Write{Namespace: ref.Namespace, Name: ref.Name})
	return nil
}

// admit refuses a function whose slice could fit on none of the cluster's GPUs.
func (s Functions) admit(ctx context.Context, f *function.Function) error {
	gpus, err := kubeclient.GPUs(ctx, s.Client)
	if err != nil {
		return err
	}
	return fleet.Admit(f, gpus)
}

// store checks a function against the cluster's GPUs, secrets and claims, and writes it into the object in memory.
func (s Functions) store(ctx context.Context, object *v1.SharePod, f *function.Function, desired function.Desired) error {
	if err := s.admit(ctx, f); err != nil {
		return err
	}
	pullSecrets, err := s.checkSecrets(ctx, f)
	if err := cmp.Or(err, s.checkClaims(ctx, f)); err != nil {
		return err
	}
	return kubeobject.Store(object, f, desired, pullSecrets...)
}

// change reads a SharePod from the API server, lets edit change it, and retries on a conflict. It sends only the
// difference as a patch, so that fields which this program does not know stay as they are.
func (s Functions) change(ctx context.Context, ref function.Ref, edit func(*v1.SharePod) error) error {
	var object *v1.SharePod
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		object = &v1.SharePod{}
		if err := s.Live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, object); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(object.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if err := edit(object); err != nil {
			return err
		}
		return s.Client.Patch(ctx, object, patch)
	})
	if err != nil {
		return toRefusal(err, ref.NotFound(), nil)
	}
	s.announce(ctx, object)
	return nil
}

// announce tells all providers of a write, so that the client's next request sees the write at any of them.
func (s Functions) announce(ctx context.Context, written *v1.SharePod) {
	s.Peers.Announce(ctx, peers.Write{Namespace: written.Namespace, Name: written.Name, ResourceVersion: written.ResourceVersion})
}

// Get describes a function.
func (s Functions) Get(ctx context.Context, ref function.Ref) (types.FunctionStatus, error) {
	object := s.Lookup.find(ctx, ref)
	if object == nil {
		return types.FunctionStatus{}, ref.NotFound()
	}
	return s.describe(object), nil
}

// List describes a namespace's functions, sorted by name.
func (s Functions) List(ctx context.Context, namespace string) ([]types.FunctionStatus, error) {
	var objects v1.SharePodList
	if err := s.Client.List(ctx, &objects, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	var list []types.FunctionStatus
	for i := range objects.Items {
		if object := &objects.Items[i]; object.DeletionTimestamp == nil {
			list = append(list, s.describe(object))
		}
	}
	slices.SortFunc(list, func(a, b types.FunctionStatus) int { return strings.Compare(a.Name, b.Name) })
	return list, nil
}

// Consumption adds up the CPU and host memory that a function's pods use.
func (s Functions) Consumption(ctx context.Context, ref function.Ref) (*types.FunctionUsage, error) {
	pods, err := kubeclient.Consumption(ctx, s.Live, ref)
	if err != nil {
		return nil, err
	}
	var sum types.FunctionUsage
	for _, pod := range pods {
		sum.CPU += pod.CPU
		sum.TotalMemoryBytes += pod.TotalMemoryBytes
	}
	return &sum, nil
}

func (s Functions) describe(object *v1.SharePod) types.FunctionStatus {
	var calls uint64
	for _, load := range s.Peers.Loads(kubeobject.RefOf(object)) {
		calls += uint64(load.Ended)
	}
	return function.Describe(kubeobject.DeploymentOf(object), object.CreationTimestamp.UTC(), kubeobject.StatusOf(object), calls)
}
