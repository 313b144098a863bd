package kubeobject

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// StatusOf reads back what the controller last wrote. A function that the controller has yet to act on is starting.
func StatusOf(object *v1.SharePod) function.Status {
	status := function.Status{
		State: function.Starting, Details: function.Details{Text: "accepted; waiting for the controller"},
		Wanted: DesiredOf(object).Replicas, Running: int(object.Status.Replicas), Ready: int(object.Status.ReadyReplicas),
		History: historyOf(object),
	}
	ready := meta.FindStatusCondition(object.Status.Conditions, v1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != object.Generation {
		return status
	}
	status.State, status.Details = function.State(ready.Reason), function.Details{Text: ready.Message}
	var details function.Details
	if json.Unmarshal([]byte(object.Status.Details), &details) == nil {
		status.Details = details
	}
	return status
}

// EncodeDetails gives the facts behind a status's message as a SharePod stores them, so that any provider can word the
// message for the moment at which it is read, and tell where the model is. It gives "" where the condition's message will
// do: for a function that has no place and nothing starting, waiting or failing, and where the facts would take more
// bytes than the limit.
func EncodeDetails(status function.Status, limit int) string {
	if status.Starting == 0 && status.Waiting == 0 && status.Place == "" && status.KindOfFailure == "" {
		return ""
	}
	encoded, err := json.Marshal(status.Details)
	if err != nil || len(encoded) > limit {
		return ""
	}
	return string(encoded)
}

// EncodeResidency gives a function's residency as a SharePod stores it. The zero value is stored as "".
func EncodeResidency(residency function.Residency) string {
	if residency == (function.Residency{}) {
		return ""
	}
	encoded, _ := json.Marshal(residency) // Strings, numbers and a time always marshal.
	return string(encoded)
}

func historyOf(object *v1.SharePod) function.History {
	status := &object.Status
	history := function.History{
		ReadyRevision: status.ReadyRevision, FailedRevision: status.FailedRevision, Failure: status.Failure,
	}
	if status.Residency != "" {
		// With an unreadable residency the function counts as never stopped, and starts again where there is room.
		_ = json.Unmarshal([]byte(status.Residency), &history.Residency)
	}
	return history
}
