package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/control"
)

const (
	runtimeClassAdvice = `install NVIDIA's container toolkit, or set the chart's gpus.runtimeClassName to "" ` +
		"where that is the default runtime or the GPU Operator's NRI plugin is on"
	noAgentReports = "no agent has reported: label the GPU nodes faas-slice/gpu=true, " +
		"and if they have that label, read the events and logs of the DaemonSet faas-slice-agent"

	// recheckRuntimeClassAfter is how long the API server's answer about the RuntimeClass is trusted.
	recheckRuntimeClassAfter = 10 * time.Second
)

// runtimeClassCheck is the last answer to whether the RuntimeClass of GPU pods exists.
type runtimeClassCheck struct {
	missing bool
	expires time.Time
}

// whyNoGPU explains why the cluster has no GPU at all, and what to do about it. The namespace is that of any function,
// and is used for a dry run.
func (c *controller) whyNoGPU(o *observation, namespace string) string {
	for _, name := range slices.Sorted(maps.Keys(o.gpuNodes)) {
		if skipped := o.gpuNodes[name].Status.Skipped; len(skipped) > 0 {
			return fmt.Sprintf("the agent on %s skips GPUs (%s)", name, strings.Join(skipped, "; "))
		}
	}
	if c.runtimeClassMissing(o, namespace) {
		return fmt.Sprintf("no agent can start, as the cluster has no RuntimeClass %s: %s",
			c.Pods.RuntimeClass, runtimeClassAdvice)
	}
	return noAgentReports
}

// runtimeClassMissing tells whether the RuntimeClass was missing at the last check, and queues a new check if the last
// is old.
func (c *controller) runtimeClassMissing(o *observation, namespace string) bool {
	if c.Pods.RuntimeClass == "" {
		return false
	}
	c.loop.PassAgainIn(recheckRuntimeClassAfter)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !o.now.Before(c.runtimeClass.expires) {
		c.runtimeClass.expires = o.now.Add(recheckRuntimeClassAfter)
		o.checks = append(o.checks, control.Write{Kind: "dry_run", Key: c.Pods.RuntimeClass, Do: func(ctx context.Context) error {
			c.checkRuntimeClass(ctx, namespace)
			return nil
		}})
	}
	return c.runtimeClass.missing
}

// checkRuntimeClass finds out whether the RuntimeClass exists. It uses a dry run of a pod, which needs no permission
// beyond that to create pods.
func (c *controller) checkRuntimeClass(ctx context.Context, namespace string) {
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	err := c.Client.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "faas-slice-", Namespace: namespace},
		Spec: corev1.PodSpec{
			RuntimeClassName: new(c.Pods.RuntimeClass), Containers: []corev1.Container{{Name: "dry-run", Image: "dry-run"}},
		},
	}, client.DryRunAll)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runtimeClass.missing = c.lacksRuntimeClass(err)
	c.loop.Trigger()
}

// lacksRuntimeClass tells whether a pod was refused because the RuntimeClass of GPU pods does not exist. It matches the
// message, as the API server has no code for that cause.
func (c *controller) lacksRuntimeClass(err error) bool {
	return apierrors.IsForbidden(err) &&
		strings.Contains(err.Error(), fmt.Sprintf("RuntimeClass %q not found", c.Pods.RuntimeClass))
}
