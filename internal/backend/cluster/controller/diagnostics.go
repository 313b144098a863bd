package controller

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	// diagnoseTimeout bounds one round of diagnosis of a pod, as a kubelet may be slow to answer.
	diagnoseTimeout = 10 * time.Second
	// exitDiagnosisTries is how many times the controller tries to find the cause of an exit before the status does
	// without it.
	exitDiagnosisTries = 3
)

// podDiagnostics holds what a pod's status does not show about a slow start or an exit. Two reconcilers find that out from
// events, logs and ports, and passes only read the result. The zero value is ready for use, and safe for concurrent use.
type podDiagnostics struct {
	starts, exits diagnoses

	mu sync.Mutex // guards lastOutput
	// lastOutput has the last lines of each SharePod's latest failed replica, until the SharePod's status has them.
	lastOutput map[types.UID]*v1.LastWords
}

// diagnosis is one reconciler's progress with one pod.
type diagnosis struct {
	pod types.UID
	kubeobject.Findings
	// lastExit is the ID of the pod's last container that was seen to have exited, or is empty.
	lastExit string
	// began is when the diagnosis of the present container began, and due is when the next round should run.
	began, due time.Time
	tries      int
}

// diagnoses holds one reconciler's diagnosis of each pod.
type diagnoses struct {
	mu    sync.Mutex // guards byPod
	byPod map[client.ObjectKey]diagnosis
}

// of returns a pod's diagnosis, or the zero value if the pod has not been diagnosed.
func (d *diagnoses) of(pod *corev1.Pod) diagnosis {
	d.mu.Lock()
	defer d.mu.Unlock()
	if found := d.byPod[keyOf(pod)]; found.pod == pod.UID {
		return found
	}
	return diagnosis{}
}

func (d *diagnoses) set(key client.ObjectKey, next diagnosis) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byPod == nil {
		d.byPod = map[client.ObjectKey]diagnosis{}
	}
	d.byPod[key] = next
}

func (d *diagnoses) forget(key client.ObjectKey) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byPod, key)
}

// needsDiagnosis tells whether a pod is starting, or has had a container exit. Nothing runs in a simulated pod.
func needsDiagnosis(pod *corev1.Pod) bool {
	return !kubeobject.Simulated(pod) && (isStarting(pod) || kubeobject.LastExit(pod) != nil)
}

func isStarting(pod *corev1.Pod) bool {
	return kubeobject.Loading(pod) || kubeobject.CreatingContainers(pod)
}

// findings gives a pass what is known of a pod beyond its status. The pod's version is nil where its SharePod is invalid or gone.
func (c *controller) findings(o *observation, pod *corev1.Pod, version *kubeobject.Function) kubeobject.Findings {
	if version == nil || !needsDiagnosis(pod) {
		return kubeobject.Findings{}
	}
	found, start := c.diagnostics.exits.of(pod).Findings, c.diagnostics.starts.of(pod).Findings
	found.Stall, found.StartProgress = start.Stall, start.StartProgress
	found.Listening, found.Answer = start.Listening, start.Answer
	if kubeobject.Loading(pod) {
		found.Overdue = version.Overdue(pod, o.now)
		c.loop.PassAgainIn(time.Second) // No event announces that a start has become overdue.
	}
	return found
}

// podToDiagnose gives a pod and its version, or nil for both where there is nothing to find out.
func (c *controller) podToDiagnose(ctx context.Context, key client.ObjectKey) (*corev1.Pod, *kubeobject.Function) {
	pod := kubeclient.Find[corev1.Pod](ctx, c.Client, key.Namespace, key.Name)
	if pod == nil || !needsDiagnosis(pod) {
		return nil, nil
	}
	version := c.findSharePod(ctx, key.Namespace, kubeobject.FunctionOf(pod).Name).Of(pod.Labels[kubeobject.LabelRevision])
	if version == nil {
		return nil, nil
	}
	return pod, version
}

// diagnoseStart finds out what a pod that is slow to start is waiting for. It asks less often the longer the start takes.
func (c *controller) diagnoseStart(ctx context.Context, key client.ObjectKey) (again time.Duration, err error) {
	pod, version := c.podToDiagnose(ctx, key)
	if pod == nil {
		c.diagnostics.starts.forget(key)
		return 0, nil
	}
	if !isStarting(pod) {
		return 0, nil // The findings stay, as they may explain the container's exit.
	}
	d, lastExit := c.diagnostics.starts.of(pod), ""
	if exit := kubeobject.LastExit(pod); exit != nil {
		lastExit = exit.ContainerID
	}
	if d.pod == "" || d.lastExit != lastExit {
		d.pod, d.lastExit = pod.UID, lastExit
		d.began, d.due = time.Now(), time.Now().Add(failure.NextDiagnosisDelay(0))
	}
	if !time.Now().Before(d.due) {
		c.diagnose(ctx, &d, func(ctx context.Context) error { return c.inspectStart(ctx, pod, version, &d.Findings) })
		defer c.loop.Trigger()
	}
	c.diagnostics.starts.set(key, d)
	return max(time.Until(d.due), time.Millisecond), nil
}

// diagnoseExit finds out why a pod's container last exited.
func (c *controller) diagnoseExit(ctx context.Context, key client.ObjectKey) (again time.Duration, err error) {
	pod, version := c.podToDiagnose(ctx, key)
	if pod == nil {
		c.diagnostics.exits.forget(key)
		return 0, nil
	}
	exit, d := kubeobject.LastExit(pod), c.diagnostics.exits.of(pod)
	if exit == nil || exit.ContainerID == d.Ended || kubeobject.Leaving(pod) {
		return 0, nil
	}
	if exit.ContainerID != d.lastExit {
		d.pod, d.lastExit, d.tries = pod.UID, exit.ContainerID, 0
		d.began, d.due = time.Now(), time.Now()
		d.NeverReady = kubeobject.NeverReady(pod, version.StartTimeout)
	}
	if !time.Now().Before(d.due) {
		c.diagnose(ctx, &d, func(ctx context.Context) error { return c.findExitCause(ctx, pod, version, &d.Findings) })
		if d.tries >= exitDiagnosisTries {
			d.Ended = d.lastExit
		}
		defer c.loop.Trigger()
	}
	c.diagnostics.exits.set(key, d)
	return max(time.Until(d.due), time.Millisecond), nil
}

// diagnose runs one round of diagnosis, and sets when the next is due. A failure is only logged, as the next round
// tries again.
func (c *controller) diagnose(term context.Context, d *diagnosis, ask func(context.Context) error) {
	ctx, cancel := context.WithTimeout(term, diagnoseTimeout)
	defer cancel()
	if err := client.IgnoreNotFound(ask(ctx)); err != nil && term.Err() == nil {
		c.Log.Warn("asking why a pod is not ready", "error", err)
	}
	d.tries++
	d.due = time.Now().Add(failure.NextDiagnosisDelay(time.Since(d.began)))
}

// keepOutput keeps a failed replica's last lines, unless later lines are known. The order must be checked, since a new
// leader diagnoses old exits too.
func (p *podDiagnostics) keepOutput(sharePod types.UID, output *v1.LastWords) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastOutput == nil {
		p.lastOutput = map[types.UID]*v1.LastWords{}
	}
	if kubeobject.EndsAfter(output, p.lastOutput[sharePod]) {
		p.lastOutput[sharePod] = output
	}
}

// outputFor gives the last lines that a SharePod's status should have.
func (p *podDiagnostics) outputFor(object *v1.SharePod) *v1.LastWords {
	p.mu.Lock()
	defer p.mu.Unlock()
	if output := p.lastOutput[object.UID]; output != nil && kubeobject.EndsAfter(output, object.Status.LastWords) {
		return output
	}
	return object.Status.LastWords
}

// forgetStoredOutput drops the lines that a status has by now, and those of SharePods that are gone.
func (p *podDiagnostics) forgetStoredOutput(sharePods map[types.UID]*kubeobject.Versions) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.lastOutput, func(uid types.UID, output *v1.LastWords) bool {
		return sharePods[uid] == nil || !kubeobject.EndsAfter(output, sharePods[uid].Object.Status.LastWords)
	})
}
