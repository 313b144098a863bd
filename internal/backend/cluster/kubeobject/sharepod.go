package kubeobject

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// sharePodKind is the kind of the custom resource that stores a function.
const sharePodKind = "SharePod"

// Function is a SharePod that has been parsed and found valid.
type Function struct {
	*function.Function
	Object  *v1.SharePod
	PodSpec corev1.PodSpec
	// Revision is a hash of all that the function's pods are made from. A new revision replaces the pods.
	Revision string
	// Code is a hash of what the pods run, whatever their slice. Measured speeds are valid for one such hash.
	Code string
	// RunsOn tells whether the function's pods may run on a node.
	RunsOn func(*corev1.Node) bool
	// Profile is the spec that the function's FunctionProfile should have. It is nil for a function with no slice.
	Profile *v1.FunctionProfileSpec
	// claims are the PersistentVolumeClaims that the function's pods mount.
	claims []corev1.PersistentVolumeClaimVolumeSource
}

// AsOwner returns the owner reference that makes the SharePod the controller of another object.
func (f *Function) AsOwner() metav1.OwnerReference {
	return *metav1.NewControllerRef(f.Object, v1.GroupVersion.WithKind(sharePodKind))
}

// RefOf names a SharePod's function.
func RefOf(object *v1.SharePod) function.Ref {
	return function.Ref{Name: object.Name, Namespace: object.Namespace}
}

// checkForCluster refuses what only faas-slice local can run.
func checkForCluster(f *function.Function) error {
	if f.OnHost() {
		return refusal.Invalid("image: %s asks for a host process, which a cluster does not run; name a container image",
			function.HostImage)
	}
	return f.Server.CheckFolders(false)
}

// Parse validates a SharePod and returns its function. An error names the field that is wrong.
func Parse(object *v1.SharePod, limits function.Limits) (*Function, error) {
	spec, unknown, err := decodePodSpec(object)
	if err != nil {
		return nil, err
	}
	desired := DesiredOf(object)
	if err := cmp.Or(
		function.CheckName("metadata.name", object.Name),
		limits.CheckReplicas("spec.replicas", uint64(desired.Replicas)),
		checkContainers(spec),
	); err != nil {
		return nil, err
	}
	f, err := function.Parse(deploymentOf(object, spec), limits)
	if err != nil {
		return nil, err
	}

	if err := checkForCluster(f); err != nil {
		return nil, err
	}

	// The podSpec is hashed as it was written, so that a Kubernetes library with new fields changes no revision.
	// The UID gives a function that is deleted and deployed again other pod names than its old pods have.
	var written any
	_ = json.Unmarshal(object.Spec.PodSpec.Raw, &written) // It has just been decoded.
	parsed := &Function{
		Function: f, Object: object, PodSpec: spec,
		Revision: f.Revision(desired.Deploys, []any{object.UID, written, selectorLabels(object)}),
	}
	runs, _ := withoutWholeGPU(object.Spec.PodSpec.Raw)
	parsed.Code = f.CodeHash(desired.Pushes, []any{object.UID, runs})
	parsed.RunsOn = parsed.nodeFilter()
	parsed.Profile = parsed.profile()
	parsed.claims = parsed.claimsOf()
	parsed.noteUnseenArguments()
	for _, field := range object.Spec.Unknown {
		unknown = append(unknown, "spec."+field)
	}
	if object.Spec.Selector != nil && len(object.Spec.Selector.MatchExpressions) > 0 {
		unknown = append(unknown, "spec.selector.matchExpressions")
	}
	if len(unknown) > 0 {
		f.Notes = append(f.Notes, "ignored, as unknown or misplaced: "+strings.Join(unknown, ", "))
	}
	return parsed, nil
}

// decodePodSpec decodes a SharePod's podSpec, with the default image and variables. It also lists the paths of the fields
// that a PodSpec does not have.
func decodePodSpec(object *v1.SharePod) (spec corev1.PodSpec, unknown []string, err error) {
	if len(object.Spec.PodSpec.Raw) == 0 {
		return spec, nil, refusal.Invalid(
			"spec.podSpec: it is missing; put the function's container under spec.podSpec.containers")
	}
	var written any
	_ = json.Unmarshal(object.Spec.PodSpec.Raw, &written) // The next step reports what is wrong.
	// Some quantities take very long to parse, which would stall every other function, so those are refused first.
	if err := checkQuantities(written, "spec.podSpec", false, function.CostlyQuantity); err != nil {
		return spec, nil, err
	}
	problems, err := strictjson.UnmarshalStrict(object.Spec.PodSpec.Raw, &spec, strictjson.DisallowUnknownFields)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return corev1.PodSpec{}, nil, refusal.Mismatch(strings.TrimSuffix("spec.podSpec."+mismatch.Field, "."), mismatch)
	} else if err != nil {
		unreadable := func(text string) bool { _, ok := function.ParseQuantity(text); return !ok }
		return corev1.PodSpec{}, nil, cmp.Or(
			checkQuantities(written, "spec.podSpec", false, unreadable),
			refusal.Invalid("spec.podSpec: it is not a pod's spec: %v", err),
		)
	}
	for _, problem := range problems {
		if field, ok := problem.(strictjson.FieldError); ok { //nolint:errorlint // The library does not wrap them.
			unknown = append(unknown, "spec.podSpec."+field.FieldPath())
		}
	}
	addDefaultsToContainer(&spec, object.Annotations)
	return spec, unknown, nil
}

// checkQuantities walks decoded JSON, and refuses the first resource quantity for which bad returns true. The error
// names the quantity's path. The argument isQuantity says that value lies below a field that contains quantities.
func checkQuantities(value any, path string, isQuantity bool, bad func(string) bool) error {
	switch value := value.(type) {
	case string:
		if isQuantity && bad(value) {
			return refusal.Invalid("%s: it is not a usable quantity; write it like 500m or 512Mi", path)
		}
	case []any:
		for i, item := range value {
			if err := checkQuantities(item, fmt.Sprintf("%s[%d]", path, i), isQuantity, bad); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			holdsQuantities := slices.Contains([]string{"limits", "requests", "overhead", "sizeLimit", "divisor"}, key)
			if err := checkQuantities(value[key], path+"."+key, isQuantity || holdsQuantities, bad); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkContainers refuses a podSpec that has no container, uses a forbidden variable name, or asks for a GPU's resource
// in a way that bypasses the booking.
func checkContainers(spec corev1.PodSpec) error {
	if len(spec.Containers) == 0 {
		return refusal.Invalid("spec.podSpec.containers: it is empty; add the function's container")
	}
	for i, container := range allContainers(&spec) {
		for _, variable := range container.Env {
			if err := function.CheckEnvName(variable.Name); err != nil {
				return fmt.Errorf("container %s: %w", container.Name, err)
			}
		}
		for name := range container.Resources.Limits {
			if strings.HasPrefix(string(name), resourcePrefix) || i > 0 && name == nvidiaGPU {
				return refusal.Invalid(
					"container %s: it cannot ask for %s; the first container gets the slice that the annotations ask for",
					container.Name, name)
			}
		}
	}
	return nil
}

// allContainers lists a pod's containers and init containers. The first is the function's own, which gets the slice.
func allContainers(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for i := range spec.Containers {
		all = append(all, &spec.Containers[i])
	}
	for i := range spec.InitContainers {
		all = append(all, &spec.InitContainers[i])
	}
	return all
}

// selectorLabels returns the labels that a SharePod's selector puts on its pods.
func selectorLabels(object *v1.SharePod) map[string]string {
	if object.Spec.Selector != nil {
		return object.Spec.Selector.MatchLabels
	}
	return map[string]string{"app": object.Name, "controller": object.Name}
}
