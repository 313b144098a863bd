package kubeobject

import (
	"net/http"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// LabelSimulated is on every object that "faas-slice simulate" makes. Its value names the set of objects that were made
// together. The label's key is also the key of the taint on simulated nodes.
const LabelSimulated = "simulated.faas-slice/set"

// SimulatedTaint keeps everything real off a simulated node.
var SimulatedTaint = corev1.Taint{Key: LabelSimulated, Effect: corev1.TaintEffectNoSchedule}

// Simulated tells whether a node, a SharePod or a pod is part of a simulated fleet, where nothing really runs.
func Simulated(object metav1.Object) bool {
	_, labelled := object.GetLabels()[LabelSimulated]
	return labelled
}

// SimulatedCallRefusal returns the error that a call to a simulated function gets.
func SimulatedCallRefusal(ref function.Ref) error {
	return refusal.Public(http.StatusServiceUnavailable,
		"%s is simulated: nothing runs in its pods, so it takes no calls", ref)
}

// separateSimulatedFromReal restricts a simulated function's pods to simulated nodes. It keeps a real function's pods
// off those nodes, even if the pods tolerate every taint.
func (f *Function) separateSimulatedFromReal(spec *corev1.PodSpec) {
	rule := corev1.NodeSelectorRequirement{Key: LabelSimulated, Operator: corev1.NodeSelectorOpDoesNotExist}
	if Simulated(f.Object) {
		rule.Operator = corev1.NodeSelectorOpExists
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: LabelSimulated, Operator: corev1.TolerationOpExists})
	} else if !scheduling.TolerationsTolerateTaint(logr.Discard(), spec.Tolerations, &SimulatedTaint, false) {
		return
	}
	addToRequiredNodeAffinity(spec, func(term *corev1.NodeSelectorTerm) {
		term.MatchExpressions = append(term.MatchExpressions, rule)
	})
}
