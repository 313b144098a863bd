package handlers

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/gorilla/mux"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// namespaceStore manages the namespaces in which functions may be deployed. GetNamespace, UpdateNamespace and
// DeleteNamespace are only given names that have passed CheckNamespace.
type namespaceStore interface {
	// CheckNamespace refuses a namespace that this provider does not serve.
	CheckNamespace(ctx context.Context, name string) error
	ListNamespaces(ctx context.Context) ([]string, error)
	GetNamespace(ctx context.Context, name string) (types.FunctionNamespace, error)
	CreateNamespace(ctx context.Context, namespace types.FunctionNamespace) error
	UpdateNamespace(ctx context.Context, namespace types.FunctionNamespace) error
	// DeleteNamespace also deletes the namespace's functions and secrets.
	DeleteNamespace(ctx context.Context, name string) error
}

// namespace returns the namespace that a request means, and checks that the provider serves it. Clients name the
// namespace in the body or in the query, or leave it to the default.
func (a *api) namespace(r *http.Request, fromBody string) (string, error) {
	name := cmp.Or(fromBody, r.URL.Query().Get("namespace"), a.DefaultNamespace)
	return name, a.Namespaces.CheckNamespace(r.Context(), name)
}

func (a *api) listNamespaces(w http.ResponseWriter, r *http.Request) error {
	names, err := a.Namespaces.ListNamespaces(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, names)
}

func (a *api) getNamespace(w http.ResponseWriter, r *http.Request) error {
	name, err := a.namespace(r, mux.Vars(r)["name"])
	if err != nil {
		return err
	}
	namespace, err := a.Namespaces.GetNamespace(r.Context(), name)
	if err != nil {
		return err
	}
	return writeJSON(w, namespace)
}

// readNamespace decodes and validates the namespace in a request's body. It adds the label and the annotation that mark
// a namespace as one for functions, whether or not the client sent them.
func (a *api) readNamespace(r *http.Request) (types.FunctionNamespace, error) {
	var namespace types.FunctionNamespace
	if err := a.readJSON(r, &namespace, `{"name": "team"}`); err != nil {
		return namespace, err
	}
	inPath := mux.Vars(r)["name"]
	namespace.Name = cmp.Or(namespace.Name, inPath)
	if inPath != "" && inPath != namespace.Name {
		return namespace, refusal.Invalid("name: the body says %.80q and the path %.80q; make them agree",
			namespace.Name, inPath)
	}
	for _, keys := range []*map[string]string{&namespace.Labels, &namespace.Annotations} {
		if *keys == nil {
			*keys = map[string]string{}
		}
		(*keys)[function.NamespaceMark] = "1"
	}
	for key, value := range namespace.Labels {
		namespace.Labels[key] = strings.TrimSpace(value)
	}
	if err := function.CheckName("name", namespace.Name); err != nil {
		return namespace, err
	}
	return namespace, function.CheckMetadata(namespace.Labels, namespace.Annotations)
}

func (a *api) createNamespace(w http.ResponseWriter, r *http.Request) error {
	namespace, err := a.readNamespace(r)
	if err != nil {
		return err
	}
	if namespace.Name == function.SystemNamespace {
		return refusal.Invalid("name: %s never holds functions; choose another", namespace.Name)
	}
	return acceptUnless(w, a.Namespaces.CreateNamespace(r.Context(), namespace))
}

func (a *api) updateNamespace(w http.ResponseWriter, r *http.Request) error {
	namespace, err := a.readNamespace(r)
	if err == nil {
		_, err = a.namespace(r, namespace.Name)
	}
	if err != nil {
		return err
	}
	return acceptUnless(w, a.Namespaces.UpdateNamespace(r.Context(), namespace))
}

func (a *api) deleteNamespace(w http.ResponseWriter, r *http.Request) error {
	name, err := a.namespace(r, mux.Vars(r)["name"])
	if err != nil {
		return err
	}
	if name == a.DefaultNamespace {
		return refusal.Invalid("name: %s is the default namespace, and stays; remove its functions one by one", name)
	}
	return acceptUnless(w, a.Namespaces.DeleteNamespace(r.Context(), name))
}
