// Package simulate brings a named set of made-up nodes or functions to a count, so that a fleet can be tried
// on a real API server before it is bought. It changes only objects that carry the set's label.
// It may import Kubernetes' clients.
package simulate

import (
	"context"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
)

// mostReplicas is far more than an API server holds, so a count above it is a slip of the hand.
const mostReplicas = 1_000_000

// Options are what nodes and functions share.
type Options struct {
	// Name is the value of the set's label, and the stem of its members' names.
	Name string
	// SerialLength is the least number of digits in a name.
	SerialLength int
	Replicas     int
	// Template is a file, or empty for the built-in one. Each of Params is "path=value".
	Template string
	Params   []string
}

// Set is the objects of one kind that carry one value of kubeobject.LabelSimulated.
type Set struct {
	series
	kind      kind
	namespace string
	replicas  int
	template  *objectTemplate
}

// kind is what differs between nodes and functions.
type kind interface {
	noun() string
	groupVersionKind() schema.GroupVersionKind
	// decode reads and checks what a template gave. The object has its name and the set's label already.
	decode(data []byte) (client.Object, error)
	// rehearse asks the API server whether it would take the object.
	rehearse(ctx context.Context, c client.Client, object client.Object) error
	create(ctx context.Context, c client.Client, object client.Object) error
	// advice says what else the cluster lacks for this member to be of use, or gives "".
	advice(ctx context.Context, c client.Client, name string) string
}

func newSet(o Options, k kind, namespace, builtIn string) (*Set, error) {
	set := &Set{series: series{name: o.Name, digits: o.SerialLength}, kind: k, namespace: namespace, replicas: o.Replicas}
	switch {
	case o.Replicas < 0 || o.Replicas > mostReplicas:
		return nil, fmt.Errorf("--replicas: %d is not between 0 and %d", o.Replicas, mostReplicas)
	case o.SerialLength < 1 || o.SerialLength > 10:
		return nil, fmt.Errorf("--serial-length: %d is not between 1 and 10", o.SerialLength)
	}
	if last := set.nameOf(max(o.Replicas-1, 0)); len(validation.IsDNS1123Label(o.Name))+len(validation.IsDNS1123Label(last)) > 0 {
		return nil, fmt.Errorf("%q cannot name a set: use lower-case letters, digits and inner dashes, and at most 63 characters in a name like %s",
			o.Name, last)
	}
	var err error
	if set.template, err = loadTemplate(o.Template, builtIn, o.Params); err != nil {
		return nil, err
	}
	_, _, err = set.build(0)
	return set, err
}

// Example checks every object that an empty cluster would get, and prints the first.
func (s *Set) Example(out io.Writer) error {
	for index := range s.replicas {
		if _, _, err := s.build(index); err != nil {
			return err
		}
	}
	object, _, err := s.build(0)
	if err != nil {
		return err
	}
	objects := []client.Object{object}
	if s.hasGPUNodes() {
		gpuNode, err := gpuNodeOf(object)
		if err != nil {
			return err
		}
		objects = append(objects, gpuNode)
	}
	var documents []string
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		documents = append(documents, string(text))
	}
	_, err = io.WriteString(out, strings.Join(documents, "---\n"))
	return err
}

func (s *Set) hasGPUNodes() bool {
	_, is := s.kind.(nodes)
	return is
}

func labelled(object client.Object, set string) bool {
	return object.GetLabels()[kubeobject.LabelSimulated] == set
}
