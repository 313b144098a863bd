package kubeobject

import (
	"encoding/json"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// keyCount holds the last count that faas-slice wrote or took note of. One that differs from spec.replicas
// shows that someone else has scaled the SharePod.
const keyCount = "faas-slice/count"

// DesiredOf reads the counts that a SharePod stores.
func DesiredOf(object *v1.SharePod) function.Desired {
	desired := function.Desired{Count: function.Count{Replicas: 1}}
	if object.Spec.Replicas != nil {
		desired.Replicas = int(*object.Spec.Replicas)
	}
	if noted, found := notedCount(object); found && noted.Replicas == desired.Replicas {
		desired.Count = noted
	}
	desired.Deploys, _ = strconv.Atoi(object.Annotations[keyDeploys]) // One from kubectl has none.
	desired.Amended = object.Annotations[keyAmended] != ""
	desired.Pushes, _ = strconv.Atoi(object.Annotations[keyPushes])
	return desired
}

func notedCount(object *v1.SharePod) (count function.Count, found bool) {
	text, found := object.Annotations[keyCount]
	return count, found && json.Unmarshal([]byte(text), &count) == nil
}

// SetCount writes a count, and how it came about.
func SetCount(object *v1.SharePod, count function.Count) {
	text, _ := json.Marshal(count) // It holds numbers, text and a time.
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, keyCount, string(text))
	object.Spec.Replicas = new(int32(count.Replicas))
}

// Scaled tells whether faas-slice may change a SharePod's count: it was deployed through the API, or has a scaling label.
func Scaled(object *v1.SharePod) bool {
	return (object.Annotations[keyDeploys] != "" || function.HasScalingLabel(object.Labels)) && !Simulated(object)
}

// countEdited tells whether someone has changed spec.replicas since faas-slice last recorded a count.
// A manifest that comes with more than its minimum counts as such an edit too.
func countEdited(object *v1.SharePod, replicas int, scaling function.Scaling) bool {
	if noted, found := notedCount(object); found {
		return noted.Replicas != replicas
	}
	return replicas > scaling.Min
}
