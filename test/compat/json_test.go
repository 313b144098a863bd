package compat_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/cli/plan"
	"github.com/faas-slice/faas-slice/internal/cli/profile"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// A real reply omits its empty fields, so this test encodes values in which every field is set.
func TestReleasedJSONFieldsRemain(t *testing.T) {
	var entries []string
	for document, value := range map[string]any{
		"/system/fleet":                  &overview.Fleet{},
		"/system/function/{name}/copies": &overview.CopyRequest{},
		"/system/function/{name}/slice":  &overview.ResizeRequest{},
		"plan --json":                    &plan.Report{},
		"profile --json":                 &profile.Report{},
	} {
		fill(reflect.ValueOf(value).Elem())
		entries = append(entries, describeFields(t, document, value)...)
	}
	harness.Must(t, compareWithList(t, "json", entries))
}

// fill sets a value, and every exported field below it, to something that is not empty. Strings and map keys are "*".
func fill(value reflect.Value) {
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[time.Time]() && value.CanSet():
		value.Set(reflect.ValueOf(time.Now()))
	case value.Type() == reflect.TypeFor[metav1.ObjectMeta]():
		fill(value.FieldByName("Name")) // The other fields are Kubernetes' own promise.
	case kind == reflect.Struct:
		for i := range value.NumField() {
			fill(value.Field(i))
		}
	case !value.CanSet():
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case kind == reflect.Map:
		key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		fill(key)
		fill(element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case kind == reflect.String:
		value.SetString("*")
	case kind == reflect.Bool:
		value.SetBool(true)
	case value.CanInt() || value.CanUint() || value.CanFloat():
		value.Set(reflect.ValueOf(1).Convert(value.Type()))
	}
}

var arrayIndex = regexp.MustCompile(`\[\d+\]`)

// describeFields lists the path and JSON type of each field in a document, such as "/v1/models .data[].id string".
func describeFields(t *testing.T, document string, value any) (entries []string) {
	t.Helper()
	typeNames := map[string]string{"string": "string", "float64": "number", "bool": "boolean", "<nil>": "null"}
	for path, leaf := range leaves(t, value) {
		entries = append(entries, document+" "+arrayIndex.ReplaceAllString(path, "[]")+" "+typeNames[fmt.Sprintf("%T", leaf)])
	}
	return entries
}

// crd is the part of a CustomResourceDefinition that users of the resource depend on.
type crd struct {
	Spec struct {
		Group, Scope string
		Names        struct {
			Kind, Plural string
			ShortNames   []string
		}
		Versions []struct {
			Name         string
			Subresources map[string]any
			Schema       struct{ OpenAPIV3Schema crdSchema }
		}
	}
}

type crdSchema struct {
	Type                        string
	Enum                        []any
	Properties                  map[string]crdSchema
	Items, AdditionalProperties *crdSchema
}

func TestReleasedCustomResourcesRemain(t *testing.T) {
	paths, err := filepath.Glob("../../chart/faas-slice/templates/crds/*.yaml")
	harness.Must(t, err)
	var entries []string
	for _, path := range paths {
		var definition crd
		harness.Must(t, yaml.Unmarshal(readFile(t, path), &definition))
		spec := definition.Spec
		for _, version := range spec.Versions {
			resource := fmt.Sprintf("%s/%s %s", spec.Group, version.Name, spec.Names.Kind)
			entries = append(entries, resource+" scope "+spec.Scope)
			for _, name := range append(spec.Names.ShortNames, spec.Names.Plural) {
				entries = append(entries, resource+" name "+name)
			}
			for name := range version.Subresources {
				entries = append(entries, resource+" subresource "+name)
			}
			for name, field := range version.Schema.OpenAPIV3Schema.Properties {
				entries = append(entries, field.describe(resource+" ."+name)...)
			}
		}
	}
	harness.Must(t, compareWithList(t, "crds", entries))
}

// describe lists the type and the allowed values of the field at a path, and of every field below it.
func (s *crdSchema) describe(path string) []string {
	if s == nil {
		return nil
	}
	entries := []string{path + " " + s.Type}
	for _, value := range s.Enum {
		entries = append(entries, fmt.Sprint(path, " may be ", value))
	}
	for name, field := range s.Properties {
		entries = append(entries, field.describe(path+"."+name)...)
	}
	entries = append(entries, s.Items.describe(path+"[]")...)
	return append(entries, s.AdditionalProperties.describe(path+".*")...)
}
