package controller

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/openfaas/faas-provider/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/weights/defaulting"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// reconcileDefaults does for a SharePod that was written past the API what the API does at a deploy: it fills in the
// engine's settings, and pins the weights. It leaves alone a SharePod whose defaults are up to date.
func (c *controller) reconcileDefaults(ctx context.Context, key client.ObjectKey) (again time.Duration, err error) {
	read := c.findSharePod(ctx, key.Namespace, key.Name)
	if !errors.Is(read.Err, function.ErrNeedsDefaults) {
		c.defaultsFailures.forget(key)
		return 0, nil
	}
	last := c.defaultsFailures.of(read.Object)
	if left := time.Until(last.retryAt); left > 0 {
		return left, nil
	}
	defaulted, err := c.lookUpDefaults(ctx, read.Object)
	if err == nil {
		object := read.Object.DeepCopy()
		kubeobject.StoreDefaults(object, defaulted)
		// The lock keeps these defaults from landing on a deploy or an edit that has come meanwhile.
		err = c.Client.Patch(ctx, object, client.MergeFromWithOptions(read.Object, client.MergeFromWithOptimisticLock{}))
	}
	if ignoreStale(err) == nil {
		return 0, nil
	}
	again = retryDelay(last.count + 1)
	c.defaultsFailures.set(read.Object, defaultsFailure{why: err.Error(), count: last.count + 1, retryAt: time.Now().Add(again)})
	c.loop.Trigger()
	return again, nil
}

// lookUpDefaults returns a SharePod's deployment with its defaults.
func (c *controller) lookUpDefaults(ctx context.Context, object *v1.SharePod) (types.FunctionDeployment, error) {
	d := kubeobject.DeploymentOf(object)
	gpus, gpusErr := kubeclient.GPUs(ctx, c.Client)
	selector, token, err := c.hubToken(ctx, object)
	if err := errors.Join(gpusErr, err, kubeobject.CheckHubEndpoint(object)); err != nil {
		return d, err
	}
	if selector != nil && function.HubTokenSecretOf(d) == "" {
		// The container's own HF_TOKEN names the secret, which a deployment would list.
		d.Secrets = append(slices.Clone(d.Secrets), function.HubTokenSecret)
	}
	return defaulting.Defaulter{
		Limits: c.Limits, GPUs: gpus, Secret: func(context.Context, function.SecretRef) (string, error) { return token, nil },
	}.Default(ctx, d)
}

// defaultsFailure is why the defaults of a SharePod could not be filled in.
type defaultsFailure struct {
	// object is the SharePod as it was then.
	object  *v1.SharePod
	why     string
	count   int
	retryAt time.Time
}

// defaultsFailures has each SharePod's last failure. The zero value is ready for use, and safe for concurrent use.
type defaultsFailures struct {
	mu    sync.Mutex // guards byKey
	byKey map[client.ObjectKey]defaultsFailure
}

// of returns the zero value unless a SharePod has had a failure since its user last changed it.
func (d *defaultsFailures) of(object *v1.SharePod) defaultsFailure {
	d.mu.Lock()
	defer d.mu.Unlock()
	failure := d.byKey[client.ObjectKeyFromObject(object)]
	then := failure.object
	if then == nil || then.UID != object.UID || !reflect.DeepEqual(then.Spec.PodSpec, object.Spec.PodSpec) ||
		!maps.Equal(then.Labels, object.Labels) || !maps.Equal(then.Annotations, object.Annotations) {
		return defaultsFailure{}
	}
	return failure
}

func (d *defaultsFailures) set(object *v1.SharePod, failure defaultsFailure) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byKey == nil {
		d.byKey = map[client.ObjectKey]defaultsFailure{}
	}
	failure.object = object
	d.byKey[client.ObjectKeyFromObject(object)] = failure
}

func (d *defaultsFailures) forget(key client.ObjectKey) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byKey, key)
}
