package handlers

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/gorilla/mux"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// groupStore stores FunctionGroups.
type groupStore interface {
	// ListGroups returns a namespace's groups, sorted by name, and the dependencies that the namespace's functions
	// declare in their faas-slice/calls annotations.
	ListGroups(ctx context.Context, namespace string) ([]v1.FunctionGroup, group.Calls, error)
	// PutGroup creates a group, or replaces its spec.
	PutGroup(ctx context.Context, object v1.FunctionGroup) error
	DeleteGroup(ctx context.Context, ref function.Ref) error
}

const groupKind = "FunctionGroup"

func (a *api) listGroups(w http.ResponseWriter, r *http.Request) error {
	namespace, err := a.namespace(r, "")
	if err != nil {
		return err
	}
	groups, _, err := a.Groups.ListGroups(r.Context(), namespace)
	if err != nil {
		return err
	}
	for i := range groups {
		groups[i].SetGroupVersionKind(v1.GroupVersion.WithKind(groupKind))
	}
	return writeJSON(w, append([]v1.FunctionGroup{}, groups...))
}

// putGroup creates or replaces a FunctionGroup. It takes the same manifest as kubectl, in YAML or JSON.
func (a *api) putGroup(w http.ResponseWriter, r *http.Request) error {
	body, err := a.readBody(r)
	if err != nil {
		return err
	}
	written, err := decodeGroup(body, a.MaxBody)
	if err != nil {
		return refusal.Invalid("body: it is not one FunctionGroup (%.300v); send one like "+
			`{"metadata": {"name": "chain"}, "spec": {"members": [{"name": "decode", "dependencies": ["detect"]}]}}`, err)
	}
	object := v1.FunctionGroup{ObjectMeta: metav1.ObjectMeta{Name: written.Name}, Spec: written.Spec}
	object.Namespace, err = a.namespace(r, written.Namespace)
	if err := cmp.Or(err, function.CheckName("metadata.name", object.Name)); err != nil {
		return err
	}
	err = a.withGroups(r.Context(), object.Namespace, func(stored []v1.FunctionGroup, calls group.Calls) error {
		if err := group.Admit(object, stored, calls); err != nil {
			return err
		}
		return a.Groups.PutGroup(r.Context(), object)
	})
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	if warning := group.OrderWarning(object.Spec); warning != "" {
		fmt.Fprintln(w, "warning:", warning)
	}
	return nil
}

// decodeGroup decodes a body that must be exactly one FunctionGroup, with no unknown fields.
func decodeGroup(body []byte, maxBody int64) (v1.FunctionGroup, error) {
	var object v1.FunctionGroup
	document, err := onlyDocument(body, maxBody)
	if err != nil {
		return object, err
	}
	if err := yaml.UnmarshalStrict(document, &object); err != nil {
		return object, err
	}
	if object.Kind != "" && object.Kind != groupKind {
		return object, fmt.Errorf("its kind is %q", object.Kind)
	}
	return object, nil
}

// onlyDocument returns as JSON the one YAML document in a body. Empty documents do not count.
func onlyDocument(body []byte, maxBody int64) (only []byte, err error) {
	// Each document costs two new parsers, so a body full of empty ones would take seconds.
	const maxDocuments = 100
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(body)))
	for range maxDocuments {
		text, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF) && only == nil:
			return nil, errors.New("it has no document")
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, err
		}
		if err := safeyaml.Check(text, maxBody); err != nil {
			return nil, err
		}
		document, err := yaml.YAMLToJSON(text)
		switch {
		case err != nil:
			return nil, err
		case string(document) == "null":
		case only != nil:
			return nil, errors.New("it has several documents")
		default:
			only = document
		}
	}
	return nil, fmt.Errorf("it has %d documents or more", maxDocuments)
}

func (a *api) deleteGroup(w http.ResponseWriter, r *http.Request) error {
	namespace, err := a.namespace(r, "")
	if err != nil {
		return err
	}
	ref := function.Ref{Name: mux.Vars(r)["name"], Namespace: namespace}
	if function.CheckObjectName("name", ref.Name) != nil {
		return group.NotFound(ref)
	}
	return acceptUnless(w, a.Groups.DeleteGroup(r.Context(), ref))
}

// storeAcyclic stores a function, unless its dependencies would close a cycle.
func (a *api) storeAcyclic(ctx context.Context, f *function.Function, store storeFunc) error {
	if len(f.Dependencies) == 0 {
		return store(ctx, f)
	}
	return a.withGroups(ctx, f.Namespace, func(stored []v1.FunctionGroup, calls group.Calls) error {
		if err := group.AdmitFunction(f, stored, calls); err != nil {
			return err
		}
		return store(ctx, f)
	})
}

// withGroups calls write with a namespace's groups and dependencies. It runs one write at a time, so that two writes
// which each add half of a cycle cannot both pass their check.
func (a *api) withGroups(
	ctx context.Context, namespace string, write func([]v1.FunctionGroup, group.Calls) error,
) error {
	a.dependenciesMu.Lock()
	defer a.dependenciesMu.Unlock()
	stored, calls, err := a.Groups.ListGroups(ctx, namespace)
	if err != nil {
		return err
	}
	return write(stored, calls)
}
