package kubeobject

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// WeightsReport is a weights pod's line of output, or its termination message.
type WeightsReport struct {
	weights.Download
	// WrongChecksum says that the Failure is a file with other bytes than the manifest lists.
	WrongChecksum bool `json:"wrongChecksum,omitempty"`
}

// ReadWeightsReport parses what a weights pod has written. It returns nil for any other text.
func ReadWeightsReport(text string) *WeightsReport {
	var report WeightsReport
	if json.Unmarshal([]byte(text), &report) != nil || report.Done < 0 || report.Done > report.Total ||
		report.Total == 0 && report.Failure == "" {
		return nil
	}
	return &report
}

// WhyWeightsPodWaits says what the status of a weights pod that has not started shows it to wait for, or gives "".
func WhyWeightsPodWaits(pod *corev1.Pod) string {
	if reason, _ := Unschedulable(pod); reason != "" {
		return fmt.Sprintf("the pod %s cannot be scheduled: %s", pod.Name, reason)
	}
	switch waiting := MainContainer(pod).State.Waiting; {
	case waiting == nil || creating(waiting):
		return ""
	case pullFailed(waiting):
		return fmt.Sprintf("the pod %s cannot pull faas-slice's image: %s; if its registry needs a login, "+
			"list a docker-registry secret in the default service account of %s", pod.Name, pullError(waiting), pod.Namespace)
	default:
		return fmt.Sprintf("the pod %s cannot start: %s", pod.Name, cmp.Or(waiting.Message, waiting.Reason))
	}
}

// WhyWeightsPodFailed explains a weights pod whose phase is Failed, unless its process has left a report. The result
// interrupted says that its node ended it, as by an eviction, so nothing is wrong with the weights.
func WhyWeightsPodFailed(pod *corev1.Pod) (why string, interrupted bool) {
	ended := MainContainer(pod).State.Terminated
	if pod.Status.Reason != "" || ended == nil {
		return fmt.Sprintf("the node ended the pod %s, and another will go on: %s",
			pod.Name, cmp.Or(pod.Status.Message, pod.Status.Reason)), true
	}
	return fmt.Sprintf("the pod %s ended with exit code %d: %s", pod.Name, ended.ExitCode, cmp.Or(ended.Message, ended.Reason)), false
}
