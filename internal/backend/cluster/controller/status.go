package controller

import (
	"context"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// maxEventNoteBytes and maxMessageBytes bound the note of an event and a message in a SharePod's status.
const maxEventNoteBytes, maxMessageBytes = 1 << 10, 8 << 10

// statusWrites bring the SharePods' statuses up to date.
func (c *controller) statusWrites(o *observation, d *control.Decision, backlog *createBacklog) (writes []control.Write) {
	for i := range d.Functions {
		f := &d.Functions[i]
		ref, read := f.Ref, o.functions[f.Ref]
		if o.undecided[f.Ref] {
			continue // Until then, the status would wrongly say that the function is failing or invalid.
		}
		next := c.nextStatus(read, d, f)
		if reflect.DeepEqual(next, read.Object.Status) {
			continue
		}
		writes = append(writes, control.Write{
			Kind: "sharepod_status", Key: f.Ref, Owner: f.Ref,
			Begin: func() bool { return !backlog.has(ref) },
			Do:    func(ctx context.Context) error { return c.writeStatus(ctx, read, next) },
		})
	}
	return writes
}

// nextStatus gives the status that a SharePod should have.
func (c *controller) nextStatus(read kubeobject.Versions, d *control.Decision, f *control.Function) v1.SharePodStatus {
	stored, status := read.Object.Status, d.Statuses[f.Ref]
	next := stored
	next.Replicas = int32(status.Running)
	next.ReadyReplicas, next.AvailableReplicas = int32(status.Ready), int32(status.Ready)
	next.ReadyRevision = status.ReadyRevision
	next.FailedRevision, next.Failure = status.FailedRevision, truncate(status.Failure, maxMessageBytes)
	next.LastWords = c.diagnostics.outputFor(read.Object)
	next.Digests = c.digests(read, f.History)
	next.Details = kubeobject.EncodeDetails(status, 2*maxMessageBytes)
	residency := status.Residency
	residency.Why, residency.ParkError = truncate(residency.Why, maxMessageBytes), truncate(residency.ParkError, maxMessageBytes)
	next.Residency = kubeobject.EncodeResidency(residency)
	if wanted := read.Wanted; wanted != nil {
		next.Selector, next.Slice = function.LabelName+"="+wanted.Name, "CPU"
		if wanted.Slice != nil {
			next.Slice = wanted.Slice.String()
		}
	}
	// Store the last good version again only if it has changed. Within one revision, only the slice can change.
	if d.WantedIsLastGood(f) && (next.ReadyRevision != stored.ReadyRevision || next.Slice != stored.Slice) {
		next.ReadyVersion = read.Wanted.EncodeVersion()
	}

	ready := metav1.Condition{
		Type: v1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: read.Object.Generation,
		Reason: string(status.State), Message: truncate(status.Message(), maxMessageBytes),
	}
	if status.State == function.Ready {
		ready.Status = metav1.ConditionTrue
	}
	next.Conditions = slices.Clone(stored.Conditions)
	meta.SetStatusCondition(&next.Conditions, ready)
	return next
}

func truncate(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}

// writeStatus stores a SharePod's status, and records a warning event for each new problem.
func (c *controller) writeStatus(ctx context.Context, read kubeobject.Versions, next v1.SharePodStatus) error {
	object := read.Object.DeepCopy()
	object.Status = *next.DeepCopy()
	if err := c.Client.Status().Update(ctx, object); err != nil {
		return ignoreStale(err)
	}

	warn := func(reason, note string) {
		c.Events.Eventf(object, nil, corev1.EventTypeWarning, reason, "Reconcile", "%s", truncate(note, maxEventNoteBytes))
	}
	before, after := kubeobject.StatusOf(read.Object), kubeobject.StatusOf(object)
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
	for _, note := range c.newIgnoredFields(read) {
		warn("IgnoredFields", note)
	}
	return nil
}

// newIgnoredFields returns the notes on a SharePod's ignored fields that no event has reported yet, and marks them as
// reported.
func (c *controller) newIgnoredFields(read kubeobject.Versions) []string {
	if read.Wanted == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	warned := c.warnedNotes[read.Object.UID]
	c.warnedNotes[read.Object.UID] = read.Wanted.Notes
	return slices.DeleteFunc(slices.Clone(read.Wanted.Notes), func(note string) bool { return slices.Contains(warned, note) })
}
