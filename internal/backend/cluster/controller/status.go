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

// These bound what an event's note and a status hold, in bytes.
const longestNote, longestMessage = 1 << 10, 8 << 10

// statusWrites bring the SharePods' statuses up to date.
func (c *controller) statusWrites(o *observation, d *control.Decision, backlog *createBacklog) (writes []control.Write) {
	for i := range d.Functions {
		f := &d.Functions[i]
		read := o.functions[f.Ref]
		if o.awaitingDryRun[f.Ref] {
			continue // For that moment it would read as failing.
		}
		next := c.nextStatus(read, d, f)
		if reflect.DeepEqual(next, read.Object.Status) {
			continue
		}
		writes = append(writes, control.Write{
			Kind: "sharepod_status", Key: f.Ref, Owner: f.Ref,
			Begin: func() bool { return !backlog.has(f.Ref) },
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
	next.FailedRevision, next.Failure = status.FailedRevision, shorten(status.Failure, longestMessage)
	next.LastWords = c.diagnostics.outputFor(read.Object)
	next.Digests = c.digests(read, f.History)
	next.Details = kubeobject.EncodeDetails(status, 2*longestMessage)
	if wanted := read.Wanted; wanted != nil {
		next.Selector, next.Slice = function.LabelName+"="+wanted.Name, "CPU"
		if wanted.Slice != nil {
			next.Slice = wanted.Slice.String()
		}
	}
	// Of what matters to a replica, only the slice can change within a revision.
	if d.WantedIsLastGood(f) && (next.ReadyRevision != stored.ReadyRevision || next.Slice != stored.Slice) {
		next.ReadyVersion = read.Wanted.AsReady()
	}

	ready := metav1.Condition{
		Type: v1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: read.Object.Generation,
		Reason: string(status.State), Message: shorten(status.Message(), longestMessage),
	}
	if status.State == function.Ready {
		ready.Status = metav1.ConditionTrue
	}
	next.Conditions = slices.Clone(stored.Conditions)
	meta.SetStatusCondition(&next.Conditions, ready)
	return next
}

func shorten(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}

// writeStatus also records an event where there is something new to warn of.
func (c *controller) writeStatus(ctx context.Context, read kubeobject.Versions, next v1.SharePodStatus) error {
	object := read.Object.DeepCopy()
	object.Status = *next.DeepCopy()
	if err := c.Client.Status().Update(ctx, object); err != nil {
		return ignoreStale(err)
	}

	warn := func(reason, note string) {
		c.Events.Eventf(object, nil, corev1.EventTypeWarning, reason, "Reconcile", "%s", shorten(note, longestNote))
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

// newIgnoredFields gives the notes on a SharePod's ignored fields that no event has told of, and counts them as told.
func (c *controller) newIgnoredFields(read kubeobject.Versions) []string {
	if read.Wanted == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	warned := c.warnedOf[read.Object.UID]
	c.warnedOf[read.Object.UID] = read.Wanted.Notes
	return slices.DeleteFunc(slices.Clone(read.Wanted.Notes), func(note string) bool { return slices.Contains(warned, note) })
}
