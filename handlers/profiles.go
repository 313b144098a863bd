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

// profileStore makes the changes that the "faas-slice profile" command asks for. The back end makes each change,
// because a function may have more to it than its OpenFaaS deployment shows, such as a SharePod with volumes.
type profileStore interface {
	// Copy creates a new function from an existing one, with the changes that edit makes.
	Copy(ctx context.Context, of function.Ref, edit function.Edit) error
	// Amend changes an existing function as edit says.
	Amend(ctx context.Context, ref function.Ref, edit function.Edit) error
	// StoreSpeeds stores the speeds that the profiler has measured for a function.
	StoreSpeeds(ctx context.Context, ref function.Ref, measured v1.FunctionProfileStatus) error
}

func (a *api) storeSpeeds(w http.ResponseWriter, r *http.Request) error {
	var measured v1.FunctionProfileStatus
	ref, err := a.readFunctionRequest(r, &measured, `{"code": "…", "results": []}`)
	if err != nil {
		return err
	}
	return acceptUnless(w, a.Profiles.StoreSpeeds(r.Context(), ref, measured))
}

// createCopy deploys a temporary copy of a function on a slice of the requested size, for the profiler to measure.
func (a *api) createCopy(w http.ResponseWriter, r *http.Request) error {
	var request overview.CopyRequest
	ref, err := a.readFunctionRequest(r, &request, `{"name": "resnet-copy", "compute": 250, "memory": 2147483648}`)
	if err := cmp.Or(err, function.CheckName("name", request.Name), checkSize(request.Size)); err != nil {
		return err
	}
	return acceptUnless(w, a.Profiles.Copy(r.Context(), ref, func(f *function.Function) (types.FunctionDeployment, error) {
		if err := f.CheckSliced(); err != nil {
			return f.Deployment, err
		}
		return f.Copy(request.Name, request.Size, request.GPUModel, time.Now()), nil
	}))
}

// renewCopy postpones the expiry of a temporary copy.
func (a *api) renewCopy(w http.ResponseWriter, r *http.Request) error {
	ref, err := a.functionRef(r, "name", mux.Vars(r)["name"], "")
	if err != nil {
		return err
	}
	return acceptUnless(w, a.Profiles.Amend(r.Context(), ref, func(f *function.Function) (types.FunctionDeployment, error) {
		if !f.IsCopy() {
			return f.Deployment, refusal.Invalid("%s is no temporary copy, so it has no lease to renew", ref)
		}
		return f.Renewed(time.Now()), nil
	}))
}

// resize changes the size of a function's GPU slice.
func (a *api) resize(w http.ResponseWriter, r *http.Request) error {
	var request overview.ResizeRequest
	ref, err := a.readFunctionRequest(r, &request, `{"compute": 250, "memory": 2147483648}`)
	err = cmp.Or(err, checkSize(request.Size), a.Limits.CheckReplicas("minReplicas", uint64(request.MinReplicas)))
	if err != nil {
		return err
	}
	return acceptUnless(w, a.Profiles.Amend(r.Context(), ref, func(f *function.Function) (types.FunctionDeployment, error) {
		if err := f.CheckSliced(); err != nil {
			return f.Deployment, err
		}
		return request.ApplyTo(f), nil
	}))
}

func checkSize(size slice.Size) error {
	if size.Compute <= 0 || size.Compute > slice.Whole || size.Memory < slice.MinMemory {
		return refusal.Invalid("body: it needs compute from 1 to %d thousandths of a GPU, and memory from %d bytes on",
			slice.Whole, slice.MinMemory)
	}
	return nil
}

// readFunctionRequest decodes the JSON body into the given value, and returns the function that the path names.
func (a *api) readFunctionRequest(r *http.Request, into any, example string) (function.Ref, error) {
	if err := a.readJSON(r, into, example); err != nil {
		return function.Ref{}, err
	}
	return a.functionRef(r, "name", mux.Vars(r)["name"], "")
}
