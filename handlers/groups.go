package handlers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/gorilla/mux"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// groupStore stores FunctionGroups.
type groupStore interface {
	// ListGroups gives a namespace's groups by name, and the faas-slice/calls of its functions.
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

// putGroup takes the manifest that kubectl would, as YAML or JSON.
func (a *api) putGroup(w http.ResponseWriter, r *http.Request) error {
	body, err := a.readBody(r)
	if err != nil {
		return err
	}
	written, err := decodeGroup(body)
	if err != nil {
		return refusal.Invalid("body: it is not one FunctionGroup (%.300v); send one like "+
			`{"metadata": {"name": "chain"}, "spec": {"members": [{"name": "decode", "dependencies": ["detect"]}]}}`, err)
	}
	object := v1.FunctionGroup{ObjectMeta: metav1.ObjectMeta{Name: written.Name}, Spec: written.Spec}
	object.Namespace, err = a.namespace(r, written.Namespace)
	if err := cmp.Or(err, function.CheckName("metadata.name", object.Name)); err != nil {
		return err
	}
	err = accepted(w, a.withGroups(r.Context(), object.Namespace, func(stored []v1.FunctionGroup, calls group.Calls) error {
		if err := group.Admit(object, stored, calls); err != nil {
			return err
		}
		return a.Groups.PutGroup(r.Context(), object)
	}))
	if warning := group.OrderWarning(object.Spec); err == nil && warning != "" {
		fmt.Fprintln(w, "warning:", warning)
	}
	return err
}

func decodeGroup(body []byte) (object v1.FunctionGroup, err error) {
	var documents []runtime.RawExtension
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(body)); err == nil; {
		var document runtime.RawExtension
		if err = decoder.Decode(&document); document.Raw != nil {
			documents = append(documents, document)
		}
	}
	if !errors.Is(err, io.EOF) {
		return object, err
	} else if len(documents) != 1 {
		return object, fmt.Errorf("it has %d documents", len(documents))
	}
	if err = yaml.UnmarshalStrict(documents[0].Raw, &object); err == nil && cmp.Or(object.Kind, groupKind) != groupKind {
		err = fmt.Errorf("its kind is %q", object.Kind)
	}
	return object, err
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
	return accepted(w, a.Groups.DeleteGroup(r.Context(), ref))
}

// storeAcyclic stores a function unless it would close a cycle.
func (a *api) storeAcyclic(ctx context.Context, f *function.Function, store func(context.Context, *function.Function) error) error {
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

// withGroups runs one write at a time, so that two halves of a cycle cannot pass each other.
func (a *api) withGroups(ctx context.Context, namespace string, write func([]v1.FunctionGroup, group.Calls) error) error {
	a.linking.Lock()
	defer a.linking.Unlock()
	stored, calls, err := a.Groups.ListGroups(ctx, namespace)
	if err != nil {
		return err
	}
	return write(stored, calls)
}
