package simulate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/safeyaml"
)

// build renders and decodes the set's member with that index. It also returns the rendered document, which later errors
// are traced back to.
func (s *Set) build(index int) (client.Object, *document, error) {
	doc, err := s.template.render(identity{Name: s.nameOf(index), Namespace: s.namespace, Index: index})
	if err != nil {
		return nil, nil, err
	}
	object, err := s.decode(doc)
	if err != nil {
		return nil, nil, doc.locateError(err, func() error {
			_, err := s.decode(doc)
			return err
		})
	}
	return object, doc, nil
}

// quantityFields are the fields of a node or a pod that hold quantities.
var quantityFields = []string{"capacity", "allocatable", "limits", "requests", "overhead", "sizeLimit", "divisor"}

// decode turns a rendered document into a validated object that has the set's name, namespace and label.
func (s *Set) decode(doc *document) (client.Object, error) {
	var written unstructured.Unstructured
	if err := safeyaml.Decode(doc.root, &written.Object); err != nil {
		return nil, err
	}
	if function.HoldsCostlyQuantity([]any{written.Object["spec"], written.Object["status"]}, quantityFields...) {
		return nil, errors.New("it holds a number that is too long to be a quantity; write it like 64 or 512Gi")
	}
	metadata, err := s.memberMetadata(&written, doc.identity)
	if err != nil {
		return nil, err
	}
	written.SetGroupVersionKind(s.kind.groupVersionKind())
	written.Object["metadata"] = metadata
	data, err := json.Marshal(written.Object)
	if err != nil {
		return nil, err
	}
	return s.kind.decode(data)
}

// memberMetadata returns the metadata for a member of the set. Only labels and annotations are taken from the template,
// because the template may be a copy of a live object, with that object's UID, owners and finalizers.
func (s *Set) memberMetadata(written *unstructured.Unstructured, id identity) (*metav1.ObjectMeta, error) {
	data, err := json.Marshal(map[string]any{
		"apiVersion": written.Object["apiVersion"], "kind": written.Object["kind"], "metadata": written.Object["metadata"],
	})
	if err != nil {
		return nil, err
	}
	var head metav1.PartialObjectMetadata
	if err := decodeStrictly(data, &head); err != nil {
		return nil, err
	}
	apiVersion, kind := s.kind.groupVersionKind().ToAPIVersionAndKind()
	if err := cmp.Or(
		checkEmptyOrEqual("kind", head.Kind, kind, kind),
		checkEmptyOrEqual("apiVersion", head.APIVersion, apiVersion, apiVersion),
		checkEmptyOrEqual("metadata.name", head.Name, id.Name, "{{ Name }}"),
		checkEmptyOrEqual("metadata.namespace", head.Namespace, id.Namespace, "{{ Namespace }}"),
	); err != nil {
		return nil, err
	}
	metadata := &metav1.ObjectMeta{
		Name: id.Name, Namespace: id.Namespace, Annotations: head.Annotations,
		Labels: labels.Merge(head.Labels, labels.Set{kubeobject.LabelSimulated: s.name}),
	}
	// The alphabetically first problem is reported, so that the same input always gives the same error. locateError
	// relies on that when it compares errors.
	var first error
	namespaced := id.Namespace != ""
	path := field.NewPath("metadata")
	for _, problem := range apivalidation.ValidateObjectMeta(metadata, namespaced, apivalidation.NameIsDNSSubdomain, path) {
		if first == nil || problem.Error() < first.Error() {
			first = problem
		}
	}
	return metadata, first
}

// checkEmptyOrEqual refuses a field of the template that is set to anything but want. The error proposes suggestion.
func checkEmptyOrEqual(path, got, want, suggestion string) error {
	if got != "" && got != want {
		return fmt.Errorf("%s: %q does not fit this set; write %s, or leave it out", path, got, suggestion)
	}
	return nil
}

// decodeStrictly refuses unknown fields, so that a misspelt one does not go unnoticed in thousands of objects.
func decodeStrictly(data []byte, into any) error {
	unknown, err := strictjson.UnmarshalStrict(data, into, strictjson.DisallowUnknownFields)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mistyped.Type.String() == "string" {
			return fmt.Errorf("%s: it takes text, not this %s; put the value in quotes", mistyped.Field, mistyped.Value)
		}
		return fmt.Errorf("%s: it takes %s, not this %s", mistyped.Field, mistyped.Type, mistyped.Value)
	}
	if err == nil && len(unknown) > 0 {
		return fmt.Errorf("%w; check its spelling and its place", unknown[0])
	}
	return err
}
