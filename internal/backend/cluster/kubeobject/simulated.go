package kubeobject

import (
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// LabelSimulated is on all that "faas-slice simulate" makes, with the set's name as its value.
// It is also the key of the taint on its nodes.
const LabelSimulated = "simulated.faas-slice/set"

// SimulatedTaint keeps everything real off a simulated node.
var SimulatedTaint = corev1.Taint{Key: LabelSimulated, Effect: corev1.TaintEffectNoSchedule}

// Simulated tells whether a node, a SharePod or a pod is part of a simulated fleet, where nothing really runs.
func Simulated(object metav1.Object) bool {
	_, labelled := object.GetLabels()[LabelSimulated]
	return labelled
}

// TakesNoCalls is the refusal for calling a simulated function.
func TakesNoCalls(ref function.Ref) error {
	return refusal.Unavailable("%s is simulated: nothing runs in its pods, so it takes no calls", ref)
}

// keepToItsWorld holds a simulated function's pods to simulated nodes, and keeps a real one's off them
// even if it tolerates every taint.
func (f *Function) keepToItsWorld(spec *corev1.PodSpec) {
	rule := corev1.NodeSelectorRequirement{Key: LabelSimulated, Operator: corev1.NodeSelectorOpDoesNotExist}
	if Simulated(f.Object) {
		rule.Operator = corev1.NodeSelectorOpExists
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: LabelSimulated, Operator: corev1.TolerationOpExists})
	} else if !scheduling.TolerationsTolerateTaint(logr.Discard(), spec.Tolerations, &SimulatedTaint, false) {
		return
	}
	narrow(spec, func(term *corev1.NodeSelectorTerm) { term.MatchExpressions = append(term.MatchExpressions, rule) })
}
