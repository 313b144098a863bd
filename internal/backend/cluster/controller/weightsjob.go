package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/weights/store"
)

const (
	// firstBackOff is how long a failed fetch, removal or look-up of defaults waits. Each further failure doubles that, up to
	// longestBackOff. That is slower than on one machine, since each attempt is a pod.
	firstBackOff, longestBackOff = 5 * time.Second, 5 * time.Minute
	// maxReasonBytes bounds a sentence in a record, since all of a claim's records share its room for annotations.
	maxReasonBytes = 1 << 10
)

func retryDelay(failures int) time.Duration {
	return min(firstBackOff<<min(failures-1, 16), longestBackOff)
}

// weightsJob is the work on one model on one claim. Each step changes the record or the pod, and the event of that change
// leads to the next step.
type weightsJob struct {
	*claimView
	ref    kubeobject.WeightsRef
	record *kubeobject.WeightsRecord
	// pod is the weights pod, or nil.
	pod *corev1.Pod
	// wantedBy are the versions with these weights.
	wantedBy []*kubeobject.Function
	// again is how soon the next step is due without an event, or 0 for never.
	again time.Duration
}

func (j *weightsJob) step(ctx context.Context) error {
	record := j.record
	switch {
	case record.Remove && j.isUsed():
		record.Remove = false
		record.ForgetFailures()
		return j.save(ctx)
	case j.pod != nil:
		j.again = pollWeightsEvery
		return j.followPod(ctx)
	case record.Remove && record.Complete:
		// No file is removed before the cache shows this write, after which no pass starts a replica with them.
		record.Complete = false
		return j.save(ctx)
	case record.Remove:
		return j.startRemoval(ctx)
	case len(j.wantedBy) > 0 && (!record.Complete || j.isInDoubt()):
		return j.startFetch(ctx)
	}
	return nil
}

func (j *weightsJob) isUsed() bool { return len(j.wantedBy) > 0 || len(j.users()[j.ref]) > 0 }

// isInDoubt tells whether a replica that is newer than the last look at the files has exited. Someone may have deleted
// them, so a pod looks again. That pod holds up no replica, unless it finds files missing.
func (j *weightsJob) isInDoubt() bool {
	return slices.ContainsFunc(j.replicas, func(pod corev1.Pod) bool {
		return pod.CreationTimestamp.After(j.record.Checked) && !kubeobject.Leaving(&pod) && kubeobject.LastExit(&pod) != nil &&
			slices.Contains(kubeobject.WeightsOfPod(&pod), j.ref)
	})
}

// isBackingOff tells whether the next attempt is not due yet, and then asks for a step at its time.
func (j *weightsJob) isBackingOff() bool {
	j.again = max(time.Until(j.record.RetryAt), 0)
	return j.again > 0
}

func (j *weightsJob) startFetch(ctx context.Context) error {
	record := j.record
	var revisions []string
	for _, f := range j.wantedBy {
		revisions = append(revisions, f.Revision)
		if !slices.Contains(record.For, f.Revision) {
			record.ForgetFailures() // The deploy may have brought the cure.
		}
	}
	if j.isBackingOff() {
		return nil
	}
	record.For = revisions
	f, nodes := j.chooseFetcher(ctx)
	if f == nil {
		record.Failure, record.Waits = "", "no node could run it now, and its claim is to be bound on one that can"
		j.again = pollWeightsEvery
		return j.save(ctx)
	}
	token, _, err := j.hubToken(ctx, f.Object)
	if _, lasting := errors.AsType[*refusal.Error](err); lasting {
		return j.failed(ctx, err.Error())
	} else if err != nil {
		return err
	}
	pullSecrets, err := j.accountPullSecrets(ctx, f.Namespace, cmp.Or(f.PodSpec.ServiceAccountName, f.ServiceAccount))
	if err != nil {
		return err
	}
	if !record.Complete {
		record.Group = f.FSGroup()
	}
	return j.createPod(ctx, j.Weights.Template.NewFetchPod(j.claim, record, f, nodes, token, pullSecrets))
}

func (j *weightsJob) startRemoval(ctx context.Context) error {
	if j.isBackingOff() {
		return nil
	}
	if j.claim.Spec.VolumeName == "" {
		return j.forget(ctx) // The claim has no volume, so nothing has been written.
	}
	pullSecrets, err := j.accountPullSecrets(ctx, j.claim.Namespace, "")
	if err != nil {
		return err
	}
	fetchedOn := j.findNode(ctx, j.record.Node)
	return j.createPod(ctx, j.Weights.Template.NewRemovePod(j.claim, j.record, fetchedOn, j.attachment(ctx), pullSecrets))
}

// createPod stores the record first, so that no file is ever on a claim without one, and so that nothing is started on the
// word of a stale cache.
func (j *weightsJob) createPod(ctx context.Context, pod *corev1.Pod) error {
	if j.Weights.Template.Image == "" {
		return j.failed(ctx, "the provider has no pod to take faas-slice's image from (--pod-name)")
	}
	j.record.Waits = ""
	if err := j.save(ctx); err != nil {
		return err
	}
	j.again = pollWeightsEvery
	err := j.Client.Create(ctx, pod.DeepCopy())
	if apierrors.IsForbidden(err) {
		// A LimitRange may refuse the pod's requests and limits, and will then give it some that it allows.
		withoutResources := pod.DeepCopy()
		withoutResources.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
		if j.Client.Create(ctx, withoutResources) == nil {
			return nil
		}
	}
	if err = client.IgnoreAlreadyExists(err); refused(err) {
		return j.failed(ctx, "the cluster refuses the pod for that: "+err.Error())
	}
	return err
}

// followPod records a pod's progress and its outcome, and deletes it once it is over or of no use.
func (j *weightsJob) followPod(ctx context.Context) error {
	pod, record := j.pod, j.record
	removes := pod.Labels[kubeobject.LabelWeightsTask] == kubeobject.RemoveCommand
	switch {
	case pod.DeletionTimestamp != nil || pod.UID == record.Pod:
		return j.deleteWeightsPod(ctx, pod)
	case removes && pod.Status.Phase == corev1.PodSucceeded && j.claim.Annotations[record.Key()] != "":
		return j.forget(ctx)
	case removes != record.Remove || !removes && !j.isUsed():
		return j.deleteWeightsPod(ctx, pod)
	case kubeobject.Terminal(pod):
		return j.recordOutcome(ctx)
	case pod.Status.Phase != corev1.PodRunning && j.isMisplaced(ctx):
		return j.deleteWeightsPod(ctx, pod)
	case time.Since(record.Polled) < pollWeightsEvery:
		j.again = pollWeightsEvery - time.Since(record.Polled)
		return nil
	}
	before := record.Encode()
	record.Node = cmp.Or(pod.Spec.NodeName, record.Node)
	if err := j.poll(ctx); err != nil && ctx.Err() == nil {
		// The pod does its work all the same, and its status will show the outcome.
		j.Log.Debug("asking a weights pod for its progress", "pod", pod.Name, "error", err)
	}
	if record.Encode() == before {
		return nil
	}
	record.Polled = time.Now()
	return j.save(ctx)
}

// poll puts into the record what the pod waits for, or how far it has got. The last attempt's failure stays until then.
func (j *weightsJob) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollWeightsEvery)
	defer cancel()
	pod, record := j.pod, j.record
	if node := pod.Spec.NodeName; node != "" && kubeobject.NodeLost(j.findNode(ctx, node)) {
		record.Failure, record.Waits = "", "the pod "+pod.Name+" is on the node "+node+", which is not ready"
		return nil
	}
	if pod.Status.Phase == corev1.PodRunning {
		record.Waits = ""
		return j.Logs.Read(ctx, pod, corev1.PodLogOptions{TailLines: new(int64(1))}, func(_ time.Time, line string) {
			if report := kubeobject.ReadWeightsReport(line); report != nil && report.Failure == "" {
				record.Failure = ""
				j.recordReport(report)
			}
		})
	}
	waits := kubeobject.WhyWeightsPodWaits(pod)
	if waits == "" && kubeobject.CreatingContainers(pod) && time.Since(pod.CreationTimestamp.Time) > pollWeightsEvery {
		events, err := j.events(ctx, pod)
		if err != nil {
			return err
		}
		if cause := cmp.Or(kubeobject.WhyNotCreated(events)); cause != "" {
			waits = "the pod " + pod.Name + " has not started: " + cause
		}
	}
	record.Waits = truncate(waits, maxReasonBytes)
	if waits != "" {
		record.Failure = ""
	}
	return nil
}

// recordReport takes in what a pod's process says. A fetch says nothing where all the files are there.
func (j *weightsJob) recordReport(report *kubeobject.WeightsReport) {
	j.record.Complete = false
	if report.Total > 0 {
		j.record.Done, j.record.Waits = report.Done, truncate(report.Waits, maxReasonBytes)
	}
}

func (j *weightsJob) recordOutcome(ctx context.Context) error {
	pod, record := j.pod, j.record
	record.Pod, record.Node = pod.UID, cmp.Or(pod.Spec.NodeName, record.Node)
	if pod.Status.Phase == corev1.PodSucceeded {
		record.ForgetFailures()
		if !record.Complete {
			record.Complete, record.Fetched = true, time.Now().UTC().Truncate(time.Second)
		}
		record.Done, record.Checked, record.For = record.Total, pod.CreationTimestamp.UTC(), nil
		return j.save(ctx)
	}
	if ended := kubeobject.LastExit(pod); ended != nil {
		if report := kubeobject.ReadWeightsReport(ended.Message); report != nil && report.Failure != "" {
			j.recordReport(report)
			if report.WrongChecksum {
				return j.backOff(ctx, "", report.Failure, store.RetryDelay(store.ErrChecksum, record.Failures+1))
			}
			return j.failed(ctx, report.Failure)
		}
	}
	why, interrupted := kubeobject.WhyWeightsPodFailed(pod)
	if interrupted {
		return j.backOff(ctx, why, "", retryDelay(record.Failures+1))
	}
	return j.failed(ctx, why)
}

func (j *weightsJob) failed(ctx context.Context, why string) error {
	return j.backOff(ctx, "", why, retryDelay(j.record.Failures+1))
}

// backOff records an attempt that has not succeeded. A mere look at complete weights is not tried again.
func (j *weightsJob) backOff(ctx context.Context, waits, failure string, delay time.Duration) error {
	record := j.record
	if record.Complete {
		record.Checked = time.Now().UTC()
		return j.save(ctx)
	}
	record.Waits, record.Failure = truncate(waits, maxReasonBytes), truncate(failure, maxReasonBytes)
	record.Failures++
	j.again, record.RetryAt = delay, time.Now().UTC().Add(delay)
	return j.save(ctx)
}

func (j *weightsJob) save(ctx context.Context) (err error) {
	j.claim, err = kubeclient.SetClaimAnnotation(ctx, j.Client, j.claim, j.record.Key(), j.record.Encode())
	return err
}

func (j *weightsJob) forget(ctx context.Context) (err error) {
	j.claim, err = kubeclient.SetClaimAnnotation(ctx, j.Client, j.claim, j.record.Key(), "")
	return err
}
