package handlers

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/mux"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/weights/defaulting"
)

// storeFunc creates or updates a function in the back end.
type storeFunc func(context.Context, *function.Function) error

// deploy returns the handler that validates a deployment, and then passes the function to store.
func (a *api) deploy(store storeFunc) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		f, err := a.readFunction(w, r)
		if err != nil {
			return err
		}
		return acceptUnless(w, a.storeAcyclic(r.Context(), f, a.withModelNameCheck(store)))
	}
}

// showDefaults answers with a deployment as it would be stored, and stores nothing.
func (a *api) showDefaults(w http.ResponseWriter, r *http.Request) error {
	f, err := a.readFunction(w, r)
	if err != nil {
		return err
	}
	return writeJSON(w, f.Deployment)
}

// readFunction reads a request's deployment, fills in its defaults, and validates it.
func (a *api) readFunction(w http.ResponseWriter, r *http.Request) (*function.Function, error) {
	var deployment types.FunctionDeployment
	err := a.readJSON(r, &deployment, `{"service": "resnet", "image": "resnet:1"}`)
	if err != nil {
		return nil, err
	}
	deployment.Namespace, err = a.namespace(r, deployment.Namespace)
	if err != nil {
		return nil, err
	}
	if function.TakesDefaults(deployment) {
		// A hub may take longer than a request to /system is given. An expired read deadline would end the request's
		// context. Only a test's response recorder fails to set a deadline.
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Time{})
		_ = control.SetWriteDeadline(time.Now().Add(defaulting.Timeout + a.WriteTimeout))
	}
	if a.Defaults != nil {
		deployment, err = a.Defaults(r.Context(), deployment)
		if err != nil {
			return nil, err
		}
	}
	f, err := function.Parse(deployment, a.Limits)
	if err != nil {
		return nil, err
	}
	return f, f.CheckNoCopy()
}

func (a *api) deleteFunction(w http.ResponseWriter, r *http.Request) error {
	var request types.DeleteFunctionRequest
	if err := a.readJSON(r, &request, `{"functionName": "resnet"}`); err != nil {
		return err
	}
	ref, err := a.functionRef(r, "functionName", request.FunctionName, request.Namespace)
	if err != nil {
		return err
	}
	return acceptUnless(w, a.Functions.Delete(r.Context(), ref))
}

func (a *api) scale(w http.ResponseWriter, r *http.Request) error {
	// Replicas is a pointer here, because with faas-provider's own type a missing count would scale the function to
	// zero.
	var request struct {
		types.ScaleServiceRequest
		Replicas *uint64 `json:"replicas"`
	}
	if err := a.readJSON(r, &request, `{"replicas": 2}`); err != nil {
		return err
	}
	ref, err := a.functionRef(r, "name", mux.Vars(r)["name"], request.Namespace)
	if err != nil {
		return err
	}
	if named := function.ParseRef(request.ServiceName, "").Name; named != "" && named != ref.Name {
		return refusal.Invalid("serviceName: the body says %.80q and the path %q; make them agree", named, ref.Name)
	}
	if request.Replicas == nil {
		return refusal.Invalid(`replicas: it is missing; send a body like {"replicas": 2}`)
	}
	if err := a.Limits.CheckReplicas("replicas", *request.Replicas); err != nil {
		return err
	}
	return acceptUnless(w, a.Functions.Scale(r.Context(), ref, int(*request.Replicas)))
}

func (a *api) functionStatus(w http.ResponseWriter, r *http.Request) error {
	ref, err := a.functionRef(r, "name", mux.Vars(r)["name"], "")
	if err != nil {
		return err
	}
	withUsage, err := queryFlag(r, "usage")
	if err != nil {
		return err
	}
	status, err := a.Functions.Get(r.Context(), ref)
	if err != nil {
		return err
	}
	// faas-cli describe always asks for usage, so a failure to measure usage must not fail the request.
	if withUsage {
		status.Usage, err = a.Functions.Consumption(r.Context(), ref)
		if err != nil {
			(*status.Annotations)[function.KeyStatus] += "; no usage: " + err.Error()
		}
	}
	return writeJSON(w, status)
}

func (a *api) listFunctions(w http.ResponseWriter, r *http.Request) error {
	namespace, err := a.namespace(r, "")
	if err != nil {
		return err
	}
	functions, err := a.Functions.List(r.Context(), namespace)
	if err != nil {
		return err
	}
	// The profiler's temporary copies of functions are hidden. An event connector calls every listed function that has
	// its topic, and a copy must get no such call.
	functions = slices.DeleteFunc(functions, func(f types.FunctionStatus) bool {
		return !function.Expiry(f.Annotations).IsZero()
	})
	return writeJSON(w, append([]types.FunctionStatus{}, functions...))
}

// functionRef parses "name" or "name.namespace", and checks both parts. field is the request's field that an error
// names.
func (a *api) functionRef(r *http.Request, field, name, bodyNamespace string) (function.Ref, error) {
	ref := function.ParseRef(name, bodyNamespace)
	if err := function.CheckName(field, ref.Name); err != nil {
		return ref, err
	}
	var err error
	ref.Namespace, err = a.namespace(r, ref.Namespace)
	return ref, err
}
