package kubeobject

import (
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// nodeRule tells whether the function's pods may run on a node, by the rules that the scheduler will hold them to.
func (f *Function) nodeRule() func(*corev1.Node) bool {
	spec := f.PodSpec.DeepCopy()
	f.keepToItsWorld(spec)
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec})
	tolerations := append(spec.Tolerations, gpuToleration)
	return func(node *corev1.Node) bool {
		matches, _ := affinity.Match(node)
		_, tainted := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, tolerations, func(t *corev1.Taint) bool {
			return t.Effect != corev1.TaintEffectPreferNoSchedule
		}, true)
		return matches && !tainted && (f.PodSpec.NodeName == "" || f.PodSpec.NodeName == node.Name)
	}
}

// preferNear asks the scheduler for a node that runs those functions.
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

// pin leaves the scheduler one node to check.
func pin(spec *corev1.PodSpec, node string) {
	narrow(spec, func(term *corev1.NodeSelectorTerm) {
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
		})
	})
}

// narrow adds to the nodes' required affinity. Its terms are alternatives, so each of the user's gets the addition.
func narrow(spec *corev1.PodSpec, add func(*corev1.NodeSelectorTerm)) {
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
