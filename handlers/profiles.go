package handlers

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/gorilla/mux"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// profileStore does what "faas-slice profile" needs. A function may be more than its deployment shows, such as a SharePod
// with volumes, so the back end makes the change.
type profileStore interface {
	// Copy creates a function that runs what another does, and Amend changes one.
	Copy(ctx context.Context, of function.Ref, edit function.Edit) error
	Amend(ctx context.Context, ref function.Ref, edit function.Edit) error
	StoreSpeeds(ctx context.Context, ref function.Ref, measured v1.FunctionProfileStatus) error
}

func (a *api) storeSpeeds(w http.ResponseWriter, r *http.Request) error {
	var measured v1.FunctionProfileStatus
	ref, err := a.readAbout(r, &measured, `{"code": "…", "results": []}`)
	if err != nil {
		return err
	}
	return accepted(w, a.Profiles.StoreSpeeds(r.Context(), ref, measured))
}

func (a *api) createCopy(w http.ResponseWriter, r *http.Request) error {
	var request overview.CopyRequest
	ref, err := a.readAbout(r, &request, `{"name": "resnet-copy", "compute": 250, "memory": 2147483648}`)
	if err := cmp.Or(err, function.CheckName("name", request.Name), checkSize(request.Size)); err != nil {
		return err
	}
	return accepted(w, a.Profiles.Copy(r.Context(), ref, func(f *function.Function) (types.FunctionDeployment, error) {
		if err := f.CheckSliced(); err != nil {
			return f.Deployment, err
		}
		return f.Copy(request.Name, request.Size, request.GPUModel, time.Now()), nil
	}))
}

func (a *api) renewCopy(w http.ResponseWriter, r *http.Request) error {
	ref, err := a.ref(r, "name", mux.Vars(r)["name"], "")
	if err != nil {
		return err
	}
	return accepted(w, a.Profiles.Amend(r.Context(), ref, func(f *function.Function) (types.FunctionDeployment, error) {
		if !f.IsCopy() {
			return f.Deployment, refusal.Invalid("%s is no temporary copy, so it has no lease to renew", ref)
		}
		return f.Renewed(time.Now()), nil
	}))
}

func (a *api) resize(w http.ResponseWriter, r *http.Request) error {
	var request overview.ResizeRequest
	ref, err := a.readAbout(r, &request, `{"compute": 250, "memory": 2147483648}`)
	if err := cmp.Or(err, checkSize(request.Size), a.Limits.CheckReplicas("minReplicas", uint64(request.MinReplicas))); err != nil {
		return err
	}
	return accepted(w, a.Profiles.Amend(r.Context(), ref, func(f *function.Function) (types.FunctionDeployment, error) {
		if err := f.CheckSliced(); err != nil {
			return f.Deployment, err
		}
		return request.ApplyTo(f), nil
	}))
}

func checkSize(size slice.Size) error {
	if size.Compute <= 0 || size.Compute > slice.Whole || size.Memory < slice.MinMemory {
		return refusal.Invalid("body: it needs compute from 1 to %d thousandths of a GPU, and memory from %d bytes on", slice.Whole, slice.MinMemory)
	}
	return nil
}

// readAbout reads a body about the function that the path names.
func (a *api) readAbout(r *http.Request, into any, example string) (function.Ref, error) {
	if err := a.readJSON(r, into, example); err != nil {
		return function.Ref{}, err
	}
	return a.ref(r, "name", mux.Vars(r)["name"], "")
}
