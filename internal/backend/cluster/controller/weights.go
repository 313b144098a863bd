package controller

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// This file has the reconciler that fetches weights to a claim, and removes them. All its state is in the claim's records
// and in the weights pods, so a new leader simply goes on. A pass only reads the records.

// pollWeightsEvery is how often a weights pod is asked for its progress, and so how often that changes a status.
const pollWeightsEvery = 3 * time.Second

// Weights says how weights are fetched.
type Weights struct {
	Template kubeobject.WeightsPodTemplate
	// Cache has the weights pods, and Informers announces their changes.
	Cache     client.Reader
	Informers cache.Informers
}

// claimsConcerning names the claims whose weights a changed object may bear on.
func claimsConcerning(object client.Object) (claims []client.ObjectKey) {
	var refs []kubeobject.WeightsRef
	switch object := object.(type) {
	case *corev1.PersistentVolumeClaim:
		return []client.ObjectKey{client.ObjectKeyFromObject(object)}
	case *v1.SharePod:
		refs = kubeobject.WeightsOfSharePod(object)
	case *corev1.Pod:
		if object.Labels[kubeobject.LabelWeightsTask] != "" {
			return []client.ObjectKey{{Namespace: object.Namespace, Name: kubeobject.ClaimOfWeightsPod(object)}}
		}
		refs = kubeobject.WeightsOfPod(object)
	}
	for _, ref := range refs {
		claims = append(claims, ref.Claim)
	}
	return claims
}

// claimView is one claim, with all that bears on its weights, as one reconcile sees it.
type claimView struct {
	*controller
	// claim is kept up to date with the reconcile's own writes.
	claim *corev1.PersistentVolumeClaim
	// replicas are the pods of all functions in the claim's namespace.
	replicas []corev1.Pod
	// weightsPods are those of this claim, by name.
	weightsPods map[string]*corev1.Pod
	// users is worked out only when it is asked for, which few reconciles do.
	users func() kubeobject.WeightsUsers
	// versions are the wanted and last good versions with weights on the claim, the oldest function's first.
	versions []*kubeobject.Function
}

// reconcileWeights takes one step for each model that a claim has, or should have.
func (c *controller) reconcileWeights(ctx context.Context, key client.ObjectKey) (again time.Duration, err error) {
	view, err := c.viewClaim(ctx, key)
	if err != nil {
		return 0, err
	}
	for _, job := range view.jobs(ctx) {
		delete(view.weightsPods, kubeobject.WeightsPodName(view.claim, job.record.WeightsPlace))
		err = errors.Join(err, ignoreStale(job.step(ctx)))
		if job.again > 0 {
			again = min(cmp.Or(again, job.again), job.again)
		}
	}
	// The pods that are left have no record, or their claim is being deleted and cannot go before they do.
	for _, pod := range view.weightsPods {
		err = errors.Join(err, c.deleteWeightsPod(ctx, pod))
	}
	return again, err
}

func (c *controller) viewClaim(ctx context.Context, key client.ObjectKey) (*claimView, error) {
	// The claim is read first. A pass that has seen weights as complete has then left a trace in the SharePods or pods,
	// by the time that this view shows them as no longer complete.
	view := &claimView{
		controller: c, claim: kubeclient.Find[corev1.PersistentVolumeClaim](ctx, c.Client, key.Namespace, key.Name),
		weightsPods: map[string]*corev1.Pod{},
	}
	var sharePods v1.SharePodList
	var replicas corev1.PodList
	inNamespace := client.InNamespace(key.Namespace)
	weightsPods, err := c.listWeightsPods(ctx, key.Namespace)
	if err := errors.Join(err, c.Client.List(ctx, &sharePods, inNamespace), c.Client.List(ctx, &replicas, inNamespace)); err != nil {
		return nil, err
	}
	for i := range weightsPods {
		if pod := &weightsPods[i]; kubeobject.ClaimOfWeightsPod(pod) == key.Name {
			view.weightsPods[pod.Name] = pod
		}
	}
	view.replicas = replicas.Items
	view.users = sync.OnceValue(func() kubeobject.WeightsUsers { return kubeobject.WeightsUsersOf(sharePods.Items, replicas.Items) })
	for i := range sharePods.Items {
		if sharePods.Items[i].DeletionTimestamp != nil {
			continue
		}
		read := c.readSharePod(ctx, &sharePods.Items[i])
		for _, f := range []*kubeobject.Function{read.Wanted, read.LastGood} {
			if f != nil && f.FetchesWeights() && f.Server.Cache.Claim == key.Name &&
				kubeobject.CheckClaim(f.Server.Cache, key.Namespace, view.claim) == nil {
				view.versions = append(view.versions, f)
			}
		}
	}
	slices.SortStableFunc(view.versions, func(a, b *kubeobject.Function) int {
		return cmp.Or(a.Object.CreationTimestamp.Compare(b.Object.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return view, nil
}

func (c *controller) listWeightsPods(ctx context.Context, namespace string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := c.Weights.Cache.List(ctx, &pods, client.InNamespace(namespace), client.HasLabels{kubeobject.LabelWeightsTask})
	return pods.Items, err
}

// jobs gives a job for each place on the claim that has a record, or that a version waits for.
func (v *claimView) jobs(ctx context.Context) []*weightsJob {
	if v.claim == nil || v.claim.DeletionTimestamp != nil ||
		kubeclient.CheckNamespace(ctx, v.Client, v.Scope, v.claim.Namespace) != nil {
		return nil
	}
	jobs := map[kubeobject.WeightsPlace]*weightsJob{}
	for _, record := range kubeobject.WeightsRecords(v.claim) {
		jobs[record.WeightsPlace] = &weightsJob{record: record}
	}
	for _, f := range v.versions {
		place := f.WeightsPlace()
		if jobs[place] == nil {
			record := &kubeobject.WeightsRecord{WeightsPlace: place, Name: f.Server.Weights.Name(), Claim: v.claim.UID}
			record.Total = f.Server.Weights.Size()
			jobs[place] = &weightsJob{record: record}
		}
		jobs[place].wantedBy = append(jobs[place].wantedBy, f)
	}
	for place, job := range jobs {
		job.claimView, job.pod = v, v.weightsPods[kubeobject.WeightsPodName(v.claim, place)]
		job.ref = kubeobject.WeightsRef{Claim: client.ObjectKeyFromObject(v.claim), WeightsPlace: place}
	}
	return slices.Collect(maps.Values(jobs))
}

// deleteWeightsPod ends a weights pod. A pod on a lost node would never go by itself, and would keep its name from the next.
func (c *controller) deleteWeightsPod(ctx context.Context, pod *corev1.Pod) error {
	options := []client.DeleteOption{client.Preconditions{UID: &pod.UID}}
	if pod.DeletionTimestamp != nil {
		if time.Now().Before(pod.DeletionTimestamp.Time) || !kubeobject.NodeLost(c.findNode(ctx, pod.Spec.NodeName)) {
			return nil
		}
		options = append(options, client.GracePeriodSeconds(0))
	}
	return ignoreStale(c.Client.Delete(ctx, pod.DeepCopy(), options...))
}

func (c *controller) findNode(ctx context.Context, name string) *corev1.Node {
	return kubeclient.Find[corev1.Node](ctx, c.Client, "", name)
}
