package k8s

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	// pruneTimeout is how long a prune waits for the leader's pods. The removal goes on after that.
	pruneTimeout = 45 * time.Second
	// checkRemovalsEvery is how often a prune looks whether they are done.
	checkRemovalsEvery = 500 * time.Millisecond
)

// Weights lists and prunes the weights that have been fetched to claims. It goes by the claims' records, and leaves the
// files to the leader.
type Weights struct {
	// Client reads from the cache, and Live from the API server.
	Client client.Client
	Live   client.Reader
	Scope  kubeobject.Scope
}

// storedWeights is one model on one claim.
type storedWeights struct {
	weights.Stored
	ref kubeobject.WeightsRef
}

// StoredWeights lists the models on all claims, also those whose functions are gone.
func (w Weights) StoredWeights(ctx context.Context) ([]weights.Stored, error) {
	all, err := w.list(ctx)
	list := make([]weights.Stored, len(all))
	for i := range all {
		list[i] = all[i].Stored
	}
	return list, err
}

func (w Weights) list(ctx context.Context) (all []storedWeights, _ error) {
	var (
		claims    corev1.PersistentVolumeClaimList
		sharePods v1.SharePodList
		pods      corev1.PodList
		inScope   client.InNamespace
	)
	if !w.Scope.All {
		inScope = client.InNamespace(w.Scope.Default)
	}
	// The claims are read live, so that a list shows what a prune at another provider has just done.
	if err := errors.Join(w.Live.List(ctx, &claims, inScope), w.Client.List(ctx, &sharePods), w.Client.List(ctx, &pods)); err != nil {
		return nil, toRefusal(err, nil, nil)
	}
	users := kubeobject.WeightsUsersOf(sharePods.Items, pods.Items)
	for i := range claims.Items {
		claim := &claims.Items[i]
		if claim.DeletionTimestamp != nil || kubeclient.CheckNamespace(ctx, w.Client, w.Scope, claim.Namespace) != nil {
			continue
		}
		for _, record := range kubeobject.WeightsRecords(claim) {
			ref := kubeobject.WeightsRef{Claim: client.ObjectKeyFromObject(claim), WeightsPlace: record.WeightsPlace}
			all = append(all, storedWeights{ref: ref, Stored: weights.Stored{
				ID: record.ID, Name: record.Name, Claim: path.Join(claim.Namespace, claim.Name, record.Cache),
				Bytes: record.Done, Complete: record.Complete, Fetched: record.Fetched, UsedBy: users[ref],
			}})
		}
	}
	slices.SortFunc(all, func(a, b storedWeights) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Claim, b.Claim), cmp.Compare(a.ID, b.ID))
	})
	return all, nil
}

// PruneWeights has the leader remove the models that nothing uses, and returns those that are gone. The error names any
// that could not be removed in time.
func (w Weights) PruneWeights(ctx context.Context) ([]weights.Stored, error) {
	unused, err := w.list(ctx)
	if err != nil {
		return nil, err
	}
	unused = slices.DeleteFunc(unused, func(stored storedWeights) bool { return len(stored.UsedBy) > 0 })
	for _, stored := range unused {
		if err := w.askToRemove(ctx, stored.ref); err != nil {
			return nil, toRefusal(err, nil, nil)
		}
	}
	removed, problems := []weights.Stored{}, []string(nil)
	deadline := time.Now().Add(pruneTimeout)
	for _, stored := range unused {
		record, err := w.awaitRemoval(ctx, stored.ref, deadline)
		switch {
		case err != nil:
			return removed, toRefusal(err, nil, nil)
		case record == nil:
			removed = append(removed, stored.Stored)
		case record.Remove:
			why := cmp.Or(record.Failure, record.Waits, "it has taken over "+pruneTimeout.String())
			problems = append(problems, stored.Name+" on "+stored.Claim+": "+why)
		}
	}
	if len(problems) > 0 {
		return removed, refusal.Unavailable("%d of %d unused models are removed, and the leader keeps trying the rest: %s",
			len(removed), len(removed)+len(problems), strings.Join(problems, "; "))
	}
	return removed, nil
}

// readRecord reads a claim and one of its records from the API server. The record is nil if either is gone.
func (w Weights) readRecord(
	ctx context.Context, ref kubeobject.WeightsRef,
) (*corev1.PersistentVolumeClaim, *kubeobject.WeightsRecord, error) {
	claim := &corev1.PersistentVolumeClaim{}
	if err := w.Live.Get(ctx, ref.Claim, claim); err != nil {
		return nil, nil, client.IgnoreNotFound(err)
	}
	return claim, kubeobject.WeightsRecordOf(claim, ref.WeightsPlace), nil
}

func (w Weights) askToRemove(ctx context.Context, ref kubeobject.WeightsRef) error {
	return retry.RetryOnConflict(conflictBackoff, func() error {
		claim, record, err := w.readRecord(ctx, ref)
		if record == nil {
			return err
		}
		record.Remove = true
		record.ForgetFailures()
		_, err = kubeclient.SetClaimAnnotation(ctx, w.Client, claim, record.Key(), record.Encode())
		return client.IgnoreNotFound(err)
	})
}

// awaitRemoval returns nil once the weights are gone. It returns their record if they have come into use, if the removal
// has failed, or at the deadline.
func (w Weights) awaitRemoval(ctx context.Context, ref kubeobject.WeightsRef, deadline time.Time) (*kubeobject.WeightsRecord, error) {
	for {
		_, record, err := w.readRecord(ctx, ref)
		if record == nil || !record.Remove || record.Failure != "" || time.Now().After(deadline) {
			return record, err
		}
		if !pause.For(ctx, checkRemovalsEvery) {
			return nil, ctx.Err()
		}
	}
}
