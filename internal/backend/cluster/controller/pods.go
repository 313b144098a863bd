package controller

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
)

// vetFor is how long a pass may spend on dry runs.
const vetFor = 2 * time.Second

// start creates a pod. Its booking counts unless the API server says clearly that it did not.
func (c *controller) start(ctx context.Context, f *kubeobject.Function, start fleet.Start, now time.Time) error {
	version := versionKey{owner: f.Object.UID, revision: f.Revision}
	if c.held(version, now).Reason != "" {
		return nil // An earlier pod of this pass was refused, and this one would be too.
	}
	found, err := c.find(ctx, f)
	if err != nil {
		c.holdBack(version, err.Error(), false, now)
		return nil
	}
	pod := f.NewPod(start, c.Pods, found)
	err = c.Client.Create(ctx, pod)
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "PodSecurity") && c.Pods.DrainHost != "" {
		// Pod Security's baseline refuses a hook that names a host.
		options := c.Pods
		options.DrainHost = ""
		pod = f.NewPod(start, options, found)
		err = c.Client.Create(ctx, pod)
	}

	created := creation{pod: pod, lookUp: now.Add(lookUpAfter)}
	if refused(err) {
		reason := "the cluster refuses its pod: " + err.Error()
		if c.lacksRuntimeClass(err) {
			reason += "; " + runtimeClassCure
		}
		c.holdBack(version, reason, false, now)
		return nil
	} else if err != nil {
		created.lookUp, created.problem = now.Add(undecidedFor), "its pod could not be created: "+err.Error()
		created.again = now.Add(time.Second)
		c.holdBack(version, created.problem, false, now)
	} else {
		kubeobject.Trim(pod)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending.created[keyOf(pod)] = created
	return err
}

// vet asks the API server, once, whether a version's pod is valid, before an old one is stopped to make room for it.
func (c *controller) vet(ctx context.Context, o *observation, f *kubeobject.Function) fleet.StartBackoff {
	version := versionKey{owner: f.Object.UID, revision: f.Revision}
	verdict, known := c.vetted[version]
	// Past the time for that, a version goes unvetted, and its first pod tells.
	if !known && f.Slice != nil && time.Since(o.began) < vetFor {
		ctx, cancel := context.WithTimeout(ctx, vetFor)
		defer cancel()
		if err := c.Client.Create(ctx, f.NewPod(fleet.Start{Name: f.Name + "-" + f.Revision}, c.Pods, kubeobject.Found{}), client.DryRunAll); apierrors.IsInvalid(err) {
			verdict = fleet.StartBackoff{Reason: "the cluster refuses its pod: " + err.Error(), Since: o.Now}
		}
	}
	o.vetted[version] = verdict
	return verdict
}

// dueAgain gives the pods whose create got no answer and is to be repeated now.
func (c *controller) dueAgain(now time.Time) (pods []*corev1.Pod) {
	for key, created := range c.pending.created {
		if created.problem == "" {
			continue
		}
		c.passAgainIn(time.Second)
		if !now.Before(created.again) {
			created.again, pods = now.Add(time.Second), append(pods, created.pod.DeepCopy())
			created.lookUp = now.Add(undecidedFor)
			c.pending.created[key] = created
		}
	}
	return pods
}

// startAgain repeats a create. A clear answer ends the repeating, and the pod then counts until it shows or is looked up.
func (c *controller) startAgain(ctx context.Context, pod *corev1.Pod) error {
	if err := c.Client.Create(ctx, pod); err != nil && !refused(err) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	created := c.pending.created[keyOf(pod)]
	created.problem = ""
	c.pending.created[keyOf(pod)] = created
	return nil
}

// refused tells whether the API server has said clearly that it did nothing.
func refused(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.Status().Code < http.StatusInternalServerError
}
