package kubeobject

import (
	"encoding/json"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// keyCount is the annotation with the last replica count that faas-slice wrote or recorded. If that count differs from
// spec.replicas, someone else has scaled the SharePod.
const keyCount = "faas-slice/count"

// DesiredOf reads a SharePod's replica count and its counts of deploys.
func DesiredOf(object *v1.SharePod) function.Desired {
	desired := function.Desired{Count: function.Count{Replicas: 1}}
	if object.Spec.Replicas != nil {
		desired.Replicas = int(*object.Spec.Replicas)
	}
	if recorded, found := recordedCount(object); found && recorded.Replicas == desired.Replicas {
		desired.Count = recorded
	}
	desired.Deploys, _ = strconv.Atoi(object.Annotations[keyDeploys]) // A SharePod from kubectl has none, which means 0.
	desired.Amended = object.Annotations[keyAmended] != ""
	desired.Pushes, _ = strconv.Atoi(object.Annotations[keyPushes]) // The annotation is left out for 0.
	return desired
}

func recordedCount(object *v1.SharePod) (count function.Count, found bool) {
	text, found := object.Annotations[keyCount]
	return count, found && json.Unmarshal([]byte(text), &count) == nil
}

// SetCount sets a SharePod's spec.replicas, and records in an annotation how the count came about.
func SetCount(object *v1.SharePod, count function.Count) {
	text, _ := json.Marshal(count) // Numbers, text and a time always marshal.
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, keyCount, string(text))
	object.Spec.Replicas = new(int32(count.Replicas))
}

// MayAutoscale tells whether faas-slice may change a SharePod's replica count. It may if the SharePod was deployed through
// the API or has a scaling label, and is not simulated.
func MayAutoscale(object *v1.SharePod) bool {
	return (object.Annotations[keyDeploys] != "" || function.HasScalingLabel(object.Labels)) && !Simulated(object)
}

// countEdited tells whether someone has changed spec.replicas since faas-slice last recorded a count.
// A manifest that comes with more than its minimum counts as such an edit too.
func countEdited(object *v1.SharePod, replicas int, scaling function.Scaling) bool {
	if recorded, found := recordedCount(object); found {
		return recorded.Replicas != replicas
	}
	return replicas > scaling.Min
}
