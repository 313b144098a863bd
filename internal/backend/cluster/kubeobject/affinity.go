package kubeobject

import (
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// nodeFilter returns a test of whether the function's pods may run on a node, by the same rules as the scheduler's:
// node affinity, taints and the node's name.
func (f *Function) nodeFilter() func(*corev1.Node) bool {
	spec := f.PodSpec.DeepCopy()
	f.separateSimulatedFromReal(spec)
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec})
	tolerations := append(spec.Tolerations, gpuToleration)
	return func(node *corev1.Node) bool {
		matches, _ := affinity.Match(node) // A malformed affinity matches no node.
		binding := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
		_, tainted := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, tolerations, binding, true)
		return matches && !tainted && (f.PodSpec.NodeName == "" || f.PodSpec.NodeName == node.Name)
	}
}

// preferNear asks the scheduler to prefer a node that runs a pod of one of the given functions.
func preferNear(spec *corev1.PodSpec, functions []string) {
	if len(functions) == 0 {
		return
	}
	preferred := &podAffinity(spec).PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{
		TopologyKey: corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: function.LabelName, Operator: metav1.LabelSelectorOpIn, Values: functions},
		}},
	}})
}

var gpuToleration = corev1.Toleration{Key: string(nvidiaGPU), Operator: corev1.TolerationOpExists}

// pinToNode restricts a pod to one node. It uses node affinity, so that the scheduler still checks that the pod fits.
func pinToNode(spec *corev1.PodSpec, node string) {
	addToRequiredNodeAffinity(spec, func(term *corev1.NodeSelectorTerm) {
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
		})
	})
}

// addToRequiredNodeAffinity calls add on each term of the pod's required node affinity, and creates a term if there is
// none. The terms are alternatives, so a new requirement must be in all of them.
func addToRequiredNodeAffinity(spec *corev1.PodSpec, add func(*corev1.NodeSelectorTerm)) {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	required := &spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if *required == nil || len((*required).NodeSelectorTerms) == 0 {
		*required = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}}
	}
	for i := range (*required).NodeSelectorTerms {
		add(&(*required).NodeSelectorTerms[i])
	}
}
