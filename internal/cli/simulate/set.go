// Package simulate scales a named set of made-up nodes or functions in a real cluster, so that a large fleet can be
// tried on a real API server before the hardware is bought. It changes only objects that carry the set's label.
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

// maxSetSize is far more objects than an API server can store, so a higher count must be a typing mistake.
const maxSetSize = 1_000_000

// Options are the settings that sets of nodes and sets of functions have in common.
type Options struct {
	// Name is the value of the set's label, and the prefix of its members' names.
	Name string
	// SerialLength is the least number of digits in a name.
	SerialLength int
	Replicas     int
	// Template is the path of a template file, or empty for the built-in template.
	Template string
	// Params override fields of the template. Each has the form "path=value".
	Params []string
}

// Set is a named group of simulated nodes or functions: the objects of one kind whose label kubeobject.LabelSimulated
// has the set's name as its value.
type Set struct {
	series
	kind      kind
	namespace string
	replicas  int
	template  *objectTemplate
}

// kind has the behaviour that differs between a set of nodes and a set of functions.
type kind interface {
	noun() string
	groupVersionKind() schema.GroupVersionKind
	// decode decodes and validates the JSON that a template produced. The JSON already has its name and the set's
	// label.
	decode(data []byte) (client.Object, error)
	// dryRun asks the API server whether it would accept the object, without creating it.
	dryRun(ctx context.Context, c client.Client, object client.Object) error
	create(ctx context.Context, c client.Client, object client.Object) error
	// missingPrerequisite returns a warning if the cluster lacks something that the named member needs to be useful, or
	// "".
	missingPrerequisite(ctx context.Context, c client.Client, name string) string
}

func newSet(o Options, k kind, namespace, builtIn string) (*Set, error) {
	set := &Set{series: series{name: o.Name, digits: o.SerialLength}, kind: k, namespace: namespace, replicas: o.Replicas}
	switch {
	case o.Replicas < 0 || o.Replicas > maxSetSize:
		return nil, fmt.Errorf("--replicas: %d is not between 0 and %d", o.Replicas, maxSetSize)
	case o.SerialLength < 1 || o.SerialLength > 10:
		return nil, fmt.Errorf("--serial-length: %d is not between 1 and 10", o.SerialLength)
	}
	last := set.nameOf(max(o.Replicas-1, 0))
	if len(validation.IsDNS1123Label(o.Name))+len(validation.IsDNS1123Label(last)) > 0 {
		return nil, fmt.Errorf("%q cannot name a set: use lower-case letters, digits and inner dashes, "+
			"and at most 63 characters in a name like %s",
			o.Name, last)
	}
	var err error
	set.template, err = loadTemplate(o.Template, builtIn, o.Params)
	if err != nil {
		return nil, err
	}
	_, _, err = set.build(0)
	return set, err
}

// Example validates every object that would be created in an empty cluster, and prints the first as YAML.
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

func isInSet(object client.Object, set string) bool {
	return object.GetLabels()[kubeobject.LabelSimulated] == set
}
