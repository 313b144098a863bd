package kubeobject

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// DrainPath is what a pod's preStop hook asks the provider for, followed by the pod's namespace and name.
const DrainPath = "/drain/"

// PodOptions are the operator's choices for all pods.
type PodOptions struct {
	// RuntimeClass is that of pods with a slice; empty for none.
	RuntimeClass string
	// NonRoot runs functions as function.NonRootUID.
	NonRoot bool
	// DrainHost and DrainPort reach the provider from a kubelet. With no host, a pod that someone else deletes
	// sleeps for a moment in place of waiting for its calls.
	DrainHost string
	DrainPort int32
}

// Found is what a pod needs from other objects. The zero value will do where there are none.
type Found struct {
	// SecretKeys has the key that each secret's variable takes.
	SecretKeys map[string]string
	// AccountLogins are the pull secrets of its service account.
	AccountLogins []corev1.LocalObjectReference
	// Attaches is the Storage's.
	Attaches []string
	Pull     Pull
}

// NewPod gives the pod of a replica. What faas-slice adds exists only here, and never in the SharePod.
func (f *Function) NewPod(start fleet.Start, options PodOptions, found Found) *corev1.Pod {
	labels, annotations := f.Lasting()
	dropNRIRequests(annotations)
	for key, value := range labels {
		labels[key] = strings.TrimSpace(value)
	}
	for key, value := range selectorLabels(f.Object) {
		// The default selector gives way to a label that the user wrote.
		if _, written := labels[key]; !written || f.Object.Spec.Selector != nil {
			labels[key] = value
		}
	}
	labels[function.LabelName], labels[LabelRevision] = f.Name, f.Revision
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: start.Name, Namespace: f.Namespace, Labels: labels, Annotations: annotations,
			OwnerReferences: []metav1.OwnerReference{f.AsOwner()},
		},
		Spec: *f.PodSpec.DeepCopy(),
	}
	f.addServer(&pod.Spec, found.SecretKeys)
	noteSecretsInEnv(pod)
	f.addPull(pod, found)
	attach(pod, found.Attaches, start.Booking != nil)
	f.addProbes(&pod.Spec.Containers[0])
	f.addIdentity(&pod.Spec, options)
	f.addDrain(pod, options)
	f.keepToItsWorld(&pod.Spec)
	if Simulated(f.Object) {
		options.RuntimeClass = "" // A cluster with no real GPU has none.
	}
	addSlice(pod, start, options)
	preferNear(&pod.Spec, start.Near)
	return pod
}

// addProbes leaves the user's own probes alone. The ready path is no readiness probe, since a watchdog
// that is merely busy answers it with 429.
func (f *Function) addProbes(container *corev1.Container) {
	if container.StartupProbe == nil {
		container.StartupProbe = f.probeOf(f.Ready)
		container.StartupProbe.FailureThreshold = int32(seconds(f.StartTimeout)/int64(container.StartupProbe.PeriodSeconds) + 1)
	}
	if container.LivenessProbe == nil && f.Health != nil {
		container.LivenessProbe = f.probeOf(*f.Health)
	}
}

func (f *Function) probeOf(p function.Probe) *corev1.Probe {
	probe := &corev1.Probe{
		InitialDelaySeconds: int32(seconds(p.InitialDelay)), PeriodSeconds: int32(max(seconds(p.Period), 1)),
		TimeoutSeconds: int32(seconds(p.Timeout)), FailureThreshold: int32(p.Failures),
		// A container that fails its probe has no calls to drain.
		TerminationGracePeriodSeconds: new(seconds(model.StopGrace)),
	}
	if port := intstr.FromInt32(int32(f.Server.Port)); p.Path == "" {
		probe.TCPSocket = &corev1.TCPSocketAction{Port: port}
	} else {
		probe.HTTPGet = &corev1.HTTPGetAction{Port: port, Path: p.Path}
	}
	return probe
}

func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// addDrain holds SIGTERM back until the pod's calls have ended, whoever deletes it.
func (f *Function) addDrain(pod *corev1.Pod, options PodOptions) {
	stop := seconds(model.StopGrace)
	if written := pod.Spec.TerminationGracePeriodSeconds; written != nil {
		stop = max(*written, 1)
	}
	container := &pod.Spec.Containers[0]
	if container.Lifecycle == nil {
		container.Lifecycle = &corev1.Lifecycle{}
	}
	switch {
	case container.Lifecycle.PreStop != nil:
	case options.DrainHost == "":
		stop += seconds(standInSleep)
		container.Lifecycle.PreStop = &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds(standInSleep)}}
	default:
		container.Lifecycle.PreStop = &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{
			Host: options.DrainHost, Port: intstr.FromInt32(options.DrainPort), Path: DrainPath + pod.Namespace + "/" + pod.Name,
		}}
	}
	pod.Annotations[keyStopSeconds] = strconv.FormatInt(stop, 10)
	pod.Spec.TerminationGracePeriodSeconds = new(seconds(f.Silence) + seconds(detachPatience) + stop)
}

func addSlice(pod *corev1.Pod, start fleet.Start, options PodOptions) {
	// CUDA images ask for all GPUs by default, so every other container is told that it has none.
	for i, container := range allContainers(&pod.Spec) {
		booking := start.Booking
		if i > 0 {
			booking = nil
		}
		env := sliceenv.For(booking, start.GPU, sliceenv.ContainerPipes)
		for _, name := range slices.Sorted(maps.Keys(env)) {
			container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: env[name]})
		}
	}
	container := &pod.Spec.Containers[0]
	container.Env = slices.Insert(container.Env, 0, corev1.EnvVar{Name: "OPENFAAS_NAME", Value: pod.Labels[function.LabelName]})
	delete(container.Resources.Limits, nvidiaGPU)
	delete(container.Resources.Requests, nvidiaGPU)
	if start.Booking == nil {
		return
	}

	booking, _ := json.Marshal(start.Booking) // It holds only strings and numbers.
	pod.Annotations[keyBooking] = string(booking)
	pod.Labels[labelOnGPU] = "true"
	if container.Resources.Limits == nil {
		container.Resources.Limits = corev1.ResourceList{}
	}
	container.Resources.Limits[Resource(start.GPU.UUID)] = resource.MustParse("1")
	coverParkedSize(&container.Resources, start.Booking.HostMemory())
	if pod.Spec.RuntimeClassName == nil && options.RuntimeClass != "" {
		pod.Spec.RuntimeClassName = &options.RuntimeClass
	}
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, gpuToleration)
	pin(&pod.Spec, start.GPU.Node)
}

// coverParkedSize adds to the memory request, and to the limit where there is one. With only a limit, that is the request too.
func coverParkedSize(resources *corev1.ResourceRequirements, size slice.Bytes) {
	if size == 0 {
		return
	}
	add := func(list corev1.ResourceList) {
		list[corev1.ResourceMemory] = *resource.NewQuantity(list.Memory().Value()+int64(size), resource.BinarySI)
	}
	limited := !resources.Limits.Memory().IsZero()
	if limited {
		add(resources.Limits)
	}
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	if _, requested := resources.Requests[corev1.ResourceMemory]; requested || !limited {
		add(resources.Requests)
	}
}
