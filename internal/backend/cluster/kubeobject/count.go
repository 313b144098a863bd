package kubeobject

import (
	"encoding/json"
	"strconv"
	"time"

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

// Noted tells whether a SharePod has a note of a count, without which a change by hand cannot be told.
func Noted(object *v1.SharePod) bool { return object.Annotations[keyCount] != "" }

// Scaled tells whether faas-slice may change a SharePod's count: it was deployed through the API, or has a scaling label.
func Scaled(object *v1.SharePod) bool {
	return (object.Annotations[keyDeploys] != "" || function.HasScalingLabel(object.Labels)) && !Simulated(object)
}

// Extra counts the replicas of a valid function that give way to others. One whose count only its user sets has none.
func (v Versions) Extra(scaledBy map[function.Ref]string) int {
	if !Scaled(v.Object) && scaledBy[RefOf(v.Object)] == "" {
		return 0
	}
	return v.Wanted.Extra(DesiredOf(v.Object).Count)
}

// CountNow gives a SharePod's count, as set by hand just now where someone has set it and no note has been taken yet.
// A manifest that comes with more than its minimum counts as that too.
func CountNow(object *v1.SharePod, scaling function.Scaling, now time.Time) function.Count {
	count := DesiredOf(object).Count
	if noted, found := notedCount(object); found && noted.Replicas != count.Replicas || !found && count.Replicas > scaling.Min {
		return function.ByHand(count.Replicas, now)
	}
	return count
}
