package kubeobject

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
)

// keyReplacesHung is the annotation of a pod that replaces a hung pod. It has the text of that pod's failure.
const keyReplacesHung = "faas-slice/replaces-hung"

func annotateReplacement(pod *corev1.Pod, cause string) {
	if cause != "" {
		pod.Annotations[keyReplacesHung] = cause
	}
}

// countReplacementAsRestart shows the start of a pod that replaces a hung pod as its first restart. The status and the
// metrics then give the cause, as they do on one machine. A pod that is not known to exist yet does not count, as it would
// count again once it does.
func countReplacementAsRestart(pod *corev1.Pod, r *model.Replica) {
	cause := pod.Annotations[keyReplacesHung]
	if cause == "" || r.Created.IsZero() {
		return
	}
	if r.Restarts == 0 {
		r.LastFailure = failure.Failure{Reason: failure.Hung, Text: cause}
	}
	r.Restarts++
}
