package kubeobject

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// A SharePod that was written past the API gets its defaults as labels and annotations. The default image and variables
// stay in the annotation function.KeyDefaults, and are added to the podSpec each time that it is read. In the podSpec
// itself they would not last, since each "kubectl apply" replaces the whole list of containers.

// addDefaultsToContainer gives the first container the default image and variables that it lacks.
func addDefaultsToContainer(spec *corev1.PodSpec, annotations map[string]string) {
	if annotations[function.KeyDefaults] == "" || len(spec.Containers) == 0 {
		return
	}
	defaults := function.DefaultsOf(&annotations)
	if defaults == nil {
		return
	}
	container := &spec.Containers[0]
	if strings.TrimSpace(container.Image) == "" {
		container.Image = defaults.Image
	}
	var added []corev1.EnvVar
	for _, name := range slices.Sorted(maps.Keys(defaults.Env)) {
		if !slices.ContainsFunc(container.Env, func(own corev1.EnvVar) bool { return own.Name == name }) {
			added = append(added, literalEnv(name, defaults.Env[name]))
		}
	}
	container.Env = append(added, container.Env...)
}

// isDefault tells whether an annotation was filled in, and not written by the user.
func (f *Function) isDefault(key string) bool {
	if f.Defaults == nil {
		return false
	}
	value, filled := f.Defaults.Annotations[key]
	return filled && value == (*f.Deployment.Annotations)[key]
}

// StoreDefaults replaces a SharePod's defaults. The deployment is the SharePod's own, with its new defaults.
func StoreDefaults(object *v1.SharePod, defaulted types.FunctionDeployment) {
	if old := function.DefaultsOf(&object.Annotations); old != nil {
		removeDefaultsFromContainer(object, old)
	}
	object.Labels = labelsOf(defaulted)
	setUserAnnotations(object, *defaulted.Annotations)
}

// removeDefaultsFromContainer takes out of the podSpec the image and the variables that a deploy through the API has filled in.
func removeDefaultsFromContainer(object *v1.SharePod, old *function.Defaults) {
	var spec map[string]any
	_ = json.Unmarshal(object.Spec.PodSpec.Raw, &spec) // A podSpec that cannot be read has no containers.
	containers, _ := spec["containers"].([]any)
	if len(containers) == 0 {
		return
	}
	container, _ := containers[0].(map[string]any)
	changed := old.Image != "" && container["image"] == old.Image
	if changed {
		delete(container, "image")
	}
	env, _ := container["env"].([]any)
	own := slices.DeleteFunc(slices.Clone(env), func(item any) bool {
		variable, _ := item.(map[string]any)
		name, _ := variable["name"].(string)
		text, _ := variable["value"].(string)
		value, filled := old.Env[name]
		return filled && variable["valueFrom"] == nil && text == literalEnv(name, value).Value
	})
	if len(own) < len(env) {
		container["env"], changed = own, true
	}
	if changed {
		object.Spec.PodSpec.Raw, _ = json.Marshal(spec) // It has just been decoded.
	}
}

// HubTokenOf says which secret has a SharePod's token for Hugging Face, or returns nil. The Key is empty where it is the
// one that EnvKeyOf picks. Besides a deployment's secret, the first container's own HF_TOKEN may name one.
func HubTokenOf(object *v1.SharePod) *corev1.SecretKeySelector {
	spec, _, _ := decodePodSpec(object) // A podSpec that cannot be decoded counts as empty.
	if name := function.HubTokenSecretOf(deploymentOf(object, spec)); name != "" {
		return &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	}
	if len(spec.Containers) > 0 {
		for _, variable := range spec.Containers[0].Env {
			if variable.Name == function.EnvHubToken && variable.ValueFrom != nil {
				return variable.ValueFrom.SecretKeyRef
			}
		}
	}
	return nil
}

// CheckHubEndpoint refuses a SharePod with weights to fetch whose HF_ENDPOINT only a kubelet can read. The token that is
// meant for that hub would go to the default one.
func CheckHubEndpoint(object *v1.SharePod) error {
	spec, _, _ := decodePodSpec(object) // A podSpec that cannot be decoded counts as empty.
	isIndirect := func(variable corev1.EnvVar) bool {
		return variable.Name == function.EnvHubEndpoint && variable.ValueFrom != nil
	}
	if len(spec.Containers) > 0 && weights.IsRemote(object.Annotations[function.KeyModel]) &&
		slices.ContainsFunc(spec.Containers[0].Env, isIndirect) {
		return refusal.Invalid("%s comes from a valueFrom, which is not read for fetching weights; give it a value",
			function.EnvHubEndpoint)
	}
	return nil
}

// noteUnseenArguments warns where the memory is an estimate, and the container has words that the estimate has not seen.
func (f *Function) noteUnseenArguments() {
	container := f.PodSpec.Containers[0]
	if f.Defaults != nil && f.Defaults.Memory != nil && f.isDefault(slice.KeyMemory) && len(container.Command)+len(container.Args) > 0 {
		f.Notes = append(f.Notes, "the estimate of its memory leaves out the container's command and args; "+
			"put the flags in "+function.KeyArgs+", or set "+slice.KeyMemory)
	}
}
