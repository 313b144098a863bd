package controller

import (
	"context"
	"reflect"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

type hpa = autoscalingv2.HorizontalPodAutoscaler

// retryRefusedHPAAfter is how long the controller waits before it sends an HPA again that the API server has refused.
const retryRefusedHPAAfter = time.Minute

// hpaReconciler keeps a HorizontalPodAutoscaler for each function whose scaling type is hpa, and for no other.
type hpaReconciler struct {
	controller *controller

	mu       sync.Mutex // guards problems
	problems map[function.Ref]hpaProblem
}

// hpaProblem is why a function does not have the HPA that it asks for.
type hpaProblem struct {
	// note is for the function's status.
	note string
	// refused, where set, is the HPA that the API server would not take. It is not offered again before retryAt.
	refused *hpa
	retryAt time.Time
}

// notes returns what a function's status says about HPAs. The argument scaledBy names an HPA that targets the function,
// or is empty.
func (r *hpaReconciler) notes(ref function.Ref, scaledBy string) (notes []string) {
	if scaledBy != "" {
		notes = append(notes, "scaled by the HPA "+scaledBy)
	}
	if note := r.problem(ref).note; note != "" {
		notes = append(notes, note)
	}
	return notes
}

func (r *hpaReconciler) reconcile(ctx context.Context, key client.ObjectKey) (again time.Duration, err error) {
	c, ref := r.controller, function.Ref{Name: key.Name, Namespace: key.Namespace}
	f := c.findSharePod(ctx, key.Namespace, key.Name).Wanted
	found := kubeclient.Find[hpa](ctx, c.Client, key.Namespace, key.Name)
	if f == nil || f.HPA == nil {
		r.setProblem(ref, hpaProblem{})
		// An invalid function keeps its HPA, and a deleted function's HPA goes with its owner.
		if f != nil && found != nil && metav1.IsControlledBy(found, f.Object) {
			err = ignoreStale(c.Client.Delete(ctx, found.DeepCopy(), client.Preconditions{UID: &found.UID}))
		}
		return 0, err
	}

	wanted := f.NewHPA(c.Instance)
	if last := r.problem(ref); reflect.DeepEqual(last.refused, wanted) && time.Now().Before(last.retryAt) {
		return time.Until(last.retryAt), nil
	}
	if found == nil {
		err = client.IgnoreAlreadyExists(c.Client.Create(ctx, wanted.DeepCopy()))
	} else if next, foreign := kubeobject.AdoptHPA(found, wanted); foreign != nil {
		r.setProblem(ref, hpaProblem{note: foreign.Error()})
		return 0, nil //nolint:nilerr // The status reports the error, and a change to that HPA leads to another try.
	} else if next != nil {
		err = ignoreStale(c.Client.Update(ctx, next))
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		r.setProblem(ref, hpaProblem{
			note: "the cluster refuses its HPA: " + err.Error(), refused: wanted, retryAt: time.Now().Add(retryRefusedHPAAfter),
		})
		return retryRefusedHPAAfter, nil
	}
	r.setProblem(ref, hpaProblem{})
	return 0, err
}

func (r *hpaReconciler) problem(ref function.Ref) hpaProblem {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.problems[ref]
}

// setProblem records a function's problem, or clears it when given the zero value. A change triggers a pass, which
// updates the status.
func (r *hpaReconciler) setProblem(ref function.Ref, problem hpaProblem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if problem.note != r.problems[ref].note {
		r.controller.loop.Trigger()
	}
	if problem.note == "" {
		delete(r.problems, ref)
	} else {
		r.problems[ref] = problem
	}
}
