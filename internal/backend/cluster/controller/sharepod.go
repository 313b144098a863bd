package controller

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// longestNote is the most that an event's note may hold.
const longestNote = 1024

// nextStatus gives a SharePod's status, and whether it differs from the one that it has.
func (c *controller) nextStatus(seen *observation, p kubeobject.Versions, status function.Status) (v1.SharePodStatus, bool) {
	const longestMessage = 8 << 10
	next := p.Object.Status
	next.Conditions = slices.Clone(next.Conditions)
	next.Replicas, next.ReadyReplicas, next.AvailableReplicas = int32(status.Running), int32(status.Ready), int32(status.Ready)
	// Shares change with no new revision, and a version that is brought back has the last ones.
	resized := p.Wanted != nil && p.Wanted.Revision == status.ReadyRevision && p.Wanted.Slice != nil && next.Slice != p.Wanted.Slice.String()
	if next.ReadyRevision != status.ReadyRevision || resized {
		next.ReadyRevision, next.ReadyVersion = status.ReadyRevision, p.Wanted.AsReady()
	}
	next.FailedRevision, next.Failure = status.FailedRevision, shorten(status.Failure, longestMessage)
	next.LastWords, next.Digests = cmp.Or(seen.lastWords[p.Object.UID], next.LastWords), c.digests(p)
	if f := p.Wanted; f != nil {
		next.Selector, next.Slice = function.LabelName+"="+f.Name, "CPU"
		if f.Slice != nil {
			next.Slice = f.Slice.String()
		}
	}
	condition := metav1.Condition{
		Type: v1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: p.Object.Generation,
		Reason: string(status.State), Message: shorten(status.Message(), longestMessage),
	}
	if status.State == function.Ready {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&next.Conditions, condition)
	return next, !reflect.DeepEqual(next, p.Object.Status)
}

func shorten(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}

// writeStatus also records an event where there is something new to warn of.
func (c *controller) writeStatus(ctx context.Context, p kubeobject.Versions, next v1.SharePodStatus) error {
	object := p.Object.DeepCopy()
	object.Status = *next.DeepCopy()
	if err := c.Client.Status().Update(ctx, object); err != nil {
		return ignoreReplaced(err)
	}

	warn := func(reason, note string) {
		c.Events.Eventf(object, nil, corev1.EventTypeWarning, reason, "Reconcile", "%s", shorten(note, longestNote))
	}
	before, after := kubeobject.StatusOf(p.Object), kubeobject.StatusOf(object)
	switch after.State {
	case function.Invalid:
		if after.Message() != before.Message() {
			warn(string(after.State), after.Message())
		}
	case function.Waiting, function.Failing:
		if after.State != before.State {
			warn(string(after.State), after.Message())
		}
	}
	if after.FailedRevision != before.FailedRevision && after.FailedRevision != "" {
		warn("UpdateFailed", "the previous version runs in the new one's place: "+after.Failure)
	}
	if p.Wanted != nil {
		for _, warning := range p.Wanted.Notes {
			if !strings.Contains(before.Message(), warning) {
				warn("IgnoredFields", warning)
			}
		}
	}
	return nil
}
