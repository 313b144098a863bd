package kubeobject

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// A weights pod fetches one model's weights to a claim, or removes them from it. It runs the provider's own image. It has
// no LabelRevision, so it is never taken for a replica.
const (
	// LabelWeightsTask is on every weights pod. Its value is the command of faas-slice that the pod runs.
	LabelWeightsTask = "faas-slice/weights-task"
	// FetchCommand gets the store's folder and the manifest's file. It prints a WeightsReport as a line of JSON each
	// second, and leaves one with a Failure as its termination message if it fails.
	FetchCommand = "fetch-weights"
	// RemoveCommand gets the store's folder and an ID, and fails in the same way.
	RemoveCommand = "remove-weights"

	// keyManifest is the annotation from which a fetching pod reads its manifest, which may be too long for an argument.
	keyManifest = "faas-slice/manifest"
	// keyFetchesFor is the annotation with the revision whose settings a fetching pod has.
	keyFetchesFor = "faas-slice/fetches-for"
	// keyNodes is the annotation with a hash of the nodes that a weights pod may run on.
	keyNodes = "faas-slice/nodes"

	weightsStorePath    = "/var/faas-slice/weights"
	weightsManifestPath = "/var/faas-slice/fetch"
)

// WeightsPodTemplate is what all of an installation's weights pods have in common.
type WeightsPodTemplate struct {
	// Image is the providers' own. It is empty where the provider does not run in a pod.
	Image       string
	PullPolicy  corev1.PullPolicy
	PullSecrets []corev1.LocalObjectReference
	// Env has the provider's variables that name a proxy. The hub's address is in each manifest.
	Env map[string]string
}

// WeightsNodes says where a weights pod may run. The zero value leaves that to the scheduler.
type WeightsNodes struct {
	// AttachedTo, where set, is the node that has the claim attached, while no other node can have it.
	AttachedTo *corev1.Node
	// Required, unless it is empty, names all the nodes that may be chosen, and Preferred names the best of them.
	Required, Preferred []string
	// SingleNodeVolumes has the claim's label, if only one node can mount the claim at a time.
	SingleNodeVolumes []string
}

func (n WeightsNodes) hash() string {
	names := slices.Sorted(slices.Values(n.Required))
	if n.AttachedTo != nil {
		names = []string{n.AttachedTo.Name}
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(names, " "))))
}

// AreThoseOf tells whether a weights pod was made for the same choice of nodes.
func (n WeightsNodes) AreThoseOf(pod *corev1.Pod) bool { return pod.Annotations[keyNodes] == n.hash() }

// WeightsPodName names the pod that works on one place of a claim. The pods that fetch and remove share the name, so the
// API server sees to it that no two of them exist at once, whichever leader makes them.
func WeightsPodName(claim *corev1.PersistentVolumeClaim, place WeightsPlace) string {
	return fmt.Sprintf("faas-slice-weights-%.10x", sha256.Sum256([]byte(string(claim.UID)+place.Key())))
}

// ClaimOfWeightsPod names the claim that a weights pod works on.
func ClaimOfWeightsPod(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.Name
	}
	return ""
}

// FetchesFor gives the revision whose settings a fetching pod has.
func FetchesFor(pod *corev1.Pod) string { return pod.Annotations[keyFetchesFor] }

// FSGroup gives the group to which the kubelet gives a function's cache. A weights pod has the same, so that no kubelet has
// to change the ownership of the files.
func (f *Function) FSGroup() int64 {
	if security := f.PodSpec.SecurityContext; security != nil && security.FSGroup != nil {
		return *security.FSGroup
	}
	return function.NonRootUID
}

// NewFetchPod builds the pod that fetches a function's weights. The token is nil for a function that has none.
func (t *WeightsPodTemplate) NewFetchPod(
	claim *corev1.PersistentVolumeClaim, record *WeightsRecord, f *Function, nodes WeightsNodes,
	token *corev1.SecretKeySelector, accountPullSecrets []corev1.LocalObjectReference,
) *corev1.Pod {
	pod := t.newPod(claim, record, slices.Concat(f.PodSpec.ImagePullSecrets, accountPullSecrets),
		FetchCommand, weightsStorePath, weightsManifestPath+"/manifest.json")
	manifest, _ := json.Marshal(f.Server.Weights) // It has just been decoded.
	pod.Annotations[keyManifest], pod.Annotations[keyFetchesFor] = string(manifest), f.Revision

	spec, container, own := &pod.Spec, &pod.Spec.Containers[0], f.PodSpec.DeepCopy()
	mount(spec, container, corev1.VolumeMount{Name: "manifest", MountPath: weightsManifestPath, ReadOnly: true},
		corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{
			Path: "manifest.json", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + keyManifest + "']"},
		}}}})
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		container.Env = append(container.Env, literalEnv(name, t.Env[name]))
	}
	if token != nil {
		container.Env = append(container.Env,
			corev1.EnvVar{Name: function.EnvHubToken, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: token}})
	}

	// The pod reaches the hub and the volume as the function's replicas would.
	spec.PriorityClassName, spec.HostAliases = own.PriorityClassName, own.HostAliases
	spec.DNSPolicy, spec.DNSConfig = own.DNSPolicy, own.DNSConfig
	if security := own.SecurityContext; security != nil {
		spec.SecurityContext.SupplementalGroups = security.SupplementalGroups
		spec.SecurityContext.SELinuxOptions = security.SELinuxOptions
	}
	if nodes.AttachedTo == nil {
		f.addNodeConstraints(spec, own)
	}
	addWeightsNodes(pod, nodes)
	return pod
}

// addNodeConstraints keeps another pod to the nodes that the function's selector, affinity and tolerations allow. It takes
// over parts of own, which is a copy of the function's podSpec.
func (f *Function) addNodeConstraints(spec, own *corev1.PodSpec) {
	spec.NodeSelector, spec.Tolerations = own.NodeSelector, own.Tolerations
	if own.Affinity != nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: own.Affinity.NodeAffinity}
	}
	if own.NodeName != "" {
		pinToNode(spec, own.NodeName)
	}
	if f.Slice != nil {
		spec.Tolerations = append(spec.Tolerations, gpuToleration)
	}
	f.separateSimulatedFromReal(spec)
}

// NewRemovePod builds the pod that removes a record's files. The argument fetchedOn is the record's node, or nil if that
// is gone. A volume that only this node can mount needs its taints to be tolerated.
func (t *WeightsPodTemplate) NewRemovePod(
	claim *corev1.PersistentVolumeClaim, record *WeightsRecord, fetchedOn *corev1.Node, nodes WeightsNodes,
	accountPullSecrets []corev1.LocalObjectReference,
) *corev1.Pod {
	pod := t.newPod(claim, record, accountPullSecrets, RemoveCommand, weightsStorePath, record.ID)
	pod.Spec.Tolerations = tolerationsFor(cmp.Or(fetchedOn, &corev1.Node{}))
	if fetchedOn != nil {
		nodes.Preferred = []string{fetchedOn.Name} // It has the image.
	}
	addWeightsNodes(pod, nodes)
	return pod
}

// newPod builds what both kinds of weights pod have. It meets the Pod Security level restricted.
func (t *WeightsPodTemplate) newPod(
	claim *corev1.PersistentVolumeClaim, record *WeightsRecord, pullSecrets []corev1.LocalObjectReference, args ...string,
) *corev1.Pod {
	container := corev1.Container{
		Name: "weights", Image: t.Image, ImagePullPolicy: t.PullPolicy, Args: args,
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("512Mi")},
		},
		// The user is the same for all functions, as they share the store's folders.
		SecurityContext: restrictedContainer(function.NonRootUID),
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: WeightsPodName(claim, record.WeightsPlace), Namespace: claim.Namespace,
			// A service mesh's sidecar would keep the pod from ever ending.
			Labels: map[string]string{
				LabelWeightsTask: args[0], "app.kubernetes.io/name": "faas-slice", "app.kubernetes.io/component": "weights",
				"sidecar.istio.io/inject": "false",
			},
			Annotations: map[string]string{"linkerd.io/inject": "disabled"},
			// Several functions may wait for the pod, so it is the claim's. "kubectl drain" asks for a controller.
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: claim.Name, UID: claim.UID, Controller: new(true)},
			},
		},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			SecurityContext: &corev1.PodSecurityContext{
				FSGroup: new(record.Group), FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
			},
		},
	}
	// The providers' pull secrets work only where this namespace has secrets of the same names. The kubelet skips others.
	for _, secret := range slices.Concat(t.PullSecrets, pullSecrets) {
		if !slices.Contains(pod.Spec.ImagePullSecrets, secret) {
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, secret)
		}
	}
	mount(&pod.Spec, &container, corev1.VolumeMount{Name: "cache", MountPath: weightsStorePath, SubPath: record.storePath()},
		corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}})
	pod.Spec.Containers = []corev1.Container{container}
	return pod
}

// addWeightsNodes gives a weights pod its choice of nodes.
func addWeightsNodes(pod *corev1.Pod, nodes WeightsNodes) {
	spec := &pod.Spec
	pod.Annotations[keyNodes] = nodes.hash()
	if nodes.AttachedTo != nil {
		spec.Tolerations = tolerationsFor(nodes.AttachedTo)
		nodes.Required, nodes.Preferred = []string{nodes.AttachedTo.Name}, nil
	}
	// A term can name only one node, so each node has its own.
	termFor := func(node string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}
	}
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	affinity := cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	spec.Affinity.NodeAffinity = affinity
	if len(nodes.Required) > 0 {
		// These nodes were chosen by the function's own required affinity, which they can therefore replace.
		required := &corev1.NodeSelector{}
		for _, node := range nodes.Required {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, termFor(node))
		}
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = required
	}
	for _, node := range nodes.Preferred {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: 100, Preference: termFor(node)})
	}
	addSingleNodeClaims(pod, nodes.SingleNodeVolumes, nodes.AttachedTo != nil)
}
