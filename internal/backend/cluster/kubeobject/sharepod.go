// Package kubeobject translates between functions and the cluster's objects: SharePods, their pods and GPUNodes.
// It does no I/O. It imports Kubernetes' types and no client, so that the provider, the controller and the agent
// all read those objects in one way.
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

const kind = "SharePod"

// Function is a valid SharePod.
type Function struct {
	*function.Function
	Object         *v1.SharePod
	PodSpec        corev1.PodSpec
	Revision, Code string
	// RunsOn tells whether its pods may run on a node.
	RunsOn func(*corev1.Node) bool
	// Profile is nil on the CPU.
	Profile *v1.FunctionProfileSpec
	claims  []corev1.PersistentVolumeClaimVolumeSource
}

// AsOwner makes the SharePod the controller of another object.
func (f *Function) AsOwner() metav1.OwnerReference {
	return *metav1.NewControllerRef(f.Object, v1.GroupVersion.WithKind(kind))
}

// RefOf names a SharePod's function.
func RefOf(object *v1.SharePod) function.Ref {
	return function.Ref{Name: object.Name, Namespace: object.Namespace}
}

// checkForCluster refuses what only faas-slice local can run.
func checkForCluster(f *function.Function) error {
	if f.OnHost() {
		return refusal.Invalid("image: %s asks for a host process, which a cluster does not run; name a container image", function.HostImage)
	}
	return f.Server.CheckFolders(false)
}

// Parse checks a SharePod. Its error names the field.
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

	// The podSpec is hashed as it was written, so that a Kubernetes library with new fields rolls nothing.
	// The UID keeps a function that is deleted and deployed again from meeting its own old pods' names.
	var written any
	_ = json.Unmarshal(object.Spec.PodSpec.Raw, &written) // It has just been decoded.
	parsed := &Function{
		Function: f, Object: object, PodSpec: spec,
		Revision: f.Revision(desired.Deploys, []any{object.UID, written, selectorLabels(object)}),
	}
	runs, _ := withoutWholeGPU(object.Spec.PodSpec.Raw)
	parsed.Code = f.Code(desired.Pushes, []any{object.UID, runs})
	parsed.RunsOn, parsed.Profile, parsed.claims = parsed.nodeRule(), parsed.profile(), parsed.claimsOf()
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

func decodePodSpec(object *v1.SharePod) (spec corev1.PodSpec, unknown []string, err error) {
	if len(object.Spec.PodSpec.Raw) == 0 {
		return spec, nil, refusal.Invalid("spec.podSpec: it is missing; put the function's container under spec.podSpec.containers")
	}
	var written any
	_ = json.Unmarshal(object.Spec.PodSpec.Raw, &written) // The next step reports what is wrong.
	// The parsing of a costly one would stall every other function.
	if err := checkQuantities(written, "spec.podSpec", false, function.CostlyQuantity); err != nil {
		return spec, nil, err
	}
	problems, err := strictjson.UnmarshalStrict(object.Spec.PodSpec.Raw, &spec, strictjson.DisallowUnknownFields)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return corev1.PodSpec{}, nil, refusal.Mismatch(strings.TrimSuffix("spec.podSpec."+mismatch.Field, "."), mismatch)
	} else if err != nil {
		unreadable := func(text string) bool { _, ok := function.ParseQuantity(text); return !ok }
		return corev1.PodSpec{}, nil, cmp.Or(checkQuantities(written, "spec.podSpec", false, unreadable), refusal.Invalid("spec.podSpec: it is not a pod's spec: %v", err))
	}
	for _, problem := range problems {
		if field, ok := problem.(strictjson.FieldError); ok { //nolint:errorlint // The library does not wrap them.
			unknown = append(unknown, "spec.podSpec."+field.FieldPath())
		}
	}
	return spec, unknown, nil
}

// checkQuantities refuses the first that is bad, by its path.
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
				return refusal.Invalid("container %s: it cannot ask for %s; the first container gets the slice that the annotations ask for",
					container.Name, name)
			}
		}
	}
	return nil
}

// allContainers starts with the one that gets the slice.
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

func selectorLabels(object *v1.SharePod) map[string]string {
	if object.Spec.Selector != nil {
		return object.Spec.Selector.MatchLabels
	}
	return map[string]string{"app": object.Name, "controller": object.Name}
}
