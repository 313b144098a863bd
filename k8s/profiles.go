package k8s

import (
	"context"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/speed"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Copy creates a new SharePod from an existing function with an edit applied.
func (s Functions) Copy(ctx context.Context, of function.Ref, edit function.Edit) error {
	object := s.Lookup.find(ctx, of)
	if object == nil {
		return of.NotFound()
	}
	if kubeobject.Simulated(object) {
		return kubeobject.SimulatedCallRefusal(of)
	}
	original, edited, err := s.applyEdit(ctx, object, edit)
	if err != nil {
		return err
	}
	return s.create(ctx, original.Copy(edited))
}

// Amend changes a SharePod's labels and annotations.
func (s Functions) Amend(ctx context.Context, ref function.Ref, edit function.Edit) error {
	return s.change(ctx, ref, func(object *v1.SharePod) error {
		original, edited, err := s.applyEdit(ctx, object, edit)
		if err == nil {
			original.Amend(object, edited)
		}
		return err
	})
}

// applyEdit returns a SharePod's function before and after an edit, and checks that the edited slice fits a GPU.
func (s Functions) applyEdit(
	ctx context.Context, object *v1.SharePod, edit function.Edit,
) (*kubeobject.Function, *function.Function, error) {
	original, err := kubeobject.Parse(object, s.Lookup.limits)
	if err != nil {
		return nil, nil, err
	}
	edited, err := edit.Apply(original.Function, s.Lookup.limits)
	if err != nil {
		return nil, nil, err
	}
	return original, edited, s.admit(ctx, edited)
}

// StoreSpeeds stores the speeds that "faas-slice profile" has measured in the function's FunctionProfile.
func (s Functions) StoreSpeeds(ctx context.Context, ref function.Ref, measured v1.FunctionProfileStatus) error {
	object := s.Lookup.find(ctx, ref)
	if object == nil {
		return ref.NotFound()
	}
	f, err := kubeobject.Parse(object, s.Lookup.limits)
	if err != nil {
		return err
	}
	return toRefusal(retry.RetryOnConflict(conflictBackoff, func() (err error) {
		var profile v1.FunctionProfile
		if err := s.Live.Get(ctx, client.ObjectKeyFromObject(object), &profile); err != nil {
			return err
		}
		profile.Status, err = speed.Merge(profile.Status, measured, f.Code)
		if err != nil {
			return err
		}
		return s.Client.Status().Update(ctx, &profile)
	}), refusal.NotFound("%s has no FunctionProfile, as it asks for no GPU or has just been deployed", ref), nil)
}
