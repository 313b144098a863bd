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
)

// DrainPath begins the URL path that a pod's preStop hook requests from the provider. The pod's namespace and name
// follow.
const DrainPath = "/drain/"

// PodOptions are the cluster administrator's settings for all functions' pods.
type PodOptions struct {
	// RuntimeClass is the RuntimeClass of pods that have a slice, or is empty for none.
	RuntimeClass string
	// NonRoot runs functions as function.NonRootUID.
	NonRoot bool
	// DrainHost and DrainPort are the address at which a kubelet reaches the provider. With no host, a pod that someone
	// else deletes sleeps for a moment instead of waiting for its calls to end.
	DrainHost string
	DrainPort int32
	// RequestParkingMemory makes a pod that can park request its parked memory itself, and not rely on its node's reservation.
	RequestParkingMemory bool
}

// PodDependencies is what a new pod needs from other objects in the cluster. The zero value is valid.
type PodDependencies struct {
	// SecretKeys has, by the name of a Secret, the key whose value goes into an environment variable.
	SecretKeys map[string]string
	// AccountPullSecrets are the image pull secrets of the pod's service account.
	AccountPullSecrets []corev1.LocalObjectReference
	// SingleNodeVolumes is Storage.SingleNodeVolumes: the claims that only one node can mount at a time.
	SingleNodeVolumes []string
	// Pull is what earlier pods of the same version have shown about its image.
	Pull Pull
	// DefaultResources are what admission, as by a LimitRange, gives the function's container. They are known only for a
	// pod that can park and has no memory limit of its own.
	DefaultResources corev1.ResourceRequirements
	// Replaces is the text of the failure of the hung pod that this pod replaces, or "".
	Replaces string
}

// NewPod builds the pod for a replica. What faas-slice adds to the podSpec exists only in the pod, and never in the
// SharePod.
func (f *Function) NewPod(start fleet.Start, options PodOptions, deps PodDependencies) *corev1.Pod {
	labels, annotations := f.ImmutableMetadata()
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
	f.addServerSettings(&pod.Spec, deps.SecretKeys)
	annotateSecretsInEnv(pod)
	annotateReplacement(pod, deps.Replaces)
	f.addImagePull(pod, deps)
	addSingleNodeClaims(pod, deps.SingleNodeVolumes, start.Booking != nil)
	f.addProbes(&pod.Spec.Containers[0])
	f.addServiceAccountAndUser(&pod.Spec, options)
	f.addPreStopHook(pod, options)
	f.separateSimulatedFromReal(&pod.Spec)
	if Simulated(f.Object) {
		options.RuntimeClass = "" // A cluster with no real GPU has no such RuntimeClass.
	}
	addSlice(pod, start, options)
	f.expandProcess(&pod.Spec.Containers[0])
	if start.Booking != nil {
		addParkingMemory(pod, start.Booking.HostMemory(), options, deps.DefaultResources)
	}
	preferNear(&pod.Spec, start.Near)
	return pod
}

// addProbes adds a startup and a liveness probe, unless the user wrote their own. The ready path is not used as a
// readiness probe, since an OpenFaaS watchdog that is merely busy answers it with 429.
func (f *Function) addProbes(container *corev1.Container) {
	if container.StartupProbe == nil {
		container.StartupProbe = f.probeOf(f.Ready)
		period := int64(container.StartupProbe.PeriodSeconds)
		container.StartupProbe.FailureThreshold = int32(ceilSeconds(f.StartTimeout)/period + 1)
	}
	if container.LivenessProbe == nil && f.Health != nil {
		container.LivenessProbe = f.probeOf(*f.Health)
	}
}

func (f *Function) probeOf(p function.Probe) *corev1.Probe {
	probe := &corev1.Probe{
		InitialDelaySeconds: int32(ceilSeconds(p.InitialDelay)), PeriodSeconds: int32(max(ceilSeconds(p.Period), 1)),
		TimeoutSeconds: int32(ceilSeconds(p.Timeout)), FailureThreshold: int32(p.Failures),
		// A container that fails its probe has no calls to drain.
		TerminationGracePeriodSeconds: new(ceilSeconds(model.StopGrace)),
	}
	if port := intstr.FromInt32(int32(f.Server.Port)); p.Path == "" {
		probe.TCPSocket = &corev1.TCPSocketAction{Port: port}
	} else {
		probe.HTTPGet = &corev1.HTTPGetAction{Port: port, Path: p.Path}
	}
	return probe
}

func ceilSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// addPreStopHook delays SIGTERM until the pod's calls have ended, whoever deletes the pod, and lengthens the grace
// period to match. A preStop hook that the user wrote stays.
func (f *Function) addPreStopHook(pod *corev1.Pod, options PodOptions) {
	stop := ceilSeconds(model.StopGrace)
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
		stop += ceilSeconds(fallbackPreStopSleep)
		container.Lifecycle.PreStop = &corev1.LifecycleHandler{
			Sleep: &corev1.SleepAction{Seconds: ceilSeconds(fallbackPreStopSleep)},
		}
	default:
		container.Lifecycle.PreStop = &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{
			Host: options.DrainHost, Port: intstr.FromInt32(options.DrainPort),
			Path: DrainPath + pod.Namespace + "/" + pod.Name,
		}}
	}
	pod.Annotations[keyStopSeconds] = strconv.FormatInt(stop, 10)
	pod.Spec.TerminationGracePeriodSeconds = new(ceilSeconds(f.CallTimeout) + ceilSeconds(detachTimeout) + stop)
}

// addSlice gives the pod its booking: the variables that limit it, each GPU's extended resource, and the GPUs' node. A
// pod with no booking gets only the variables, which hide all GPUs.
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

	booking, _ := json.Marshal(start.Booking) // Strings and numbers always marshal.
	pod.Annotations[keyBooking] = string(booking)
	pod.Labels[labelOnGPU] = "true"
	if container.Resources.Limits == nil {
		container.Resources.Limits = corev1.ResourceList{}
	}
	for _, uuid := range start.Booking.GPUs {
		container.Resources.Limits[GPUResourceName(uuid)] = resource.MustParse("1")
	}
	if pod.Spec.RuntimeClassName == nil && options.RuntimeClass != "" {
		pod.Spec.RuntimeClassName = &options.RuntimeClass
	}
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, gpuToleration)
	pinToNode(&pod.Spec, start.GPU.Node)
}
