package kubeobject

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/openfaas/faas-provider/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	// keyDeploys stores function.Desired.Deploys. Only SharePods that were deployed through the API have it.
	keyDeploys = "faas-slice/deploys"
	// keyAsDeployed stores originalFields as JSON, on the same SharePods.
	keyAsDeployed = "faas-slice/as-deployed"
	// keyPushes and keyAmended store the fields of function.Desired with those names.
	keyPushes  = "faas-slice/pushes"
	keyAmended = "faas-slice/amended"

	nvidiaGPU corev1.ResourceName = "nvidia.com/gpu"
)

// internalAnnotations lists the annotations of a SharePod that its user did not write.
var internalAnnotations = []string{
	keyDeploys, keyPushes, keyAmended, keyAsDeployed, keyCount, corev1.LastAppliedConfigAnnotation,
}

// originalFields keeps some fields of a deployment as the user wrote them. Converting these fields to a podSpec and
// back would return them in another form, such as 0.5 CPUs as 500m.
type originalFields struct {
	EnvProcess  string                   `json:"envProcess,omitempty"`
	Fprocess    string                   `json:"fprocess,omitempty"`
	Constraints []string                 `json:"constraints,omitempty"`
	Secrets     []string                 `json:"secrets,omitempty"`
	Limits      *types.FunctionResources `json:"limits,omitempty"`
	Requests    *types.FunctionResources `json:"requests,omitempty"`
}

// Store writes a function into a new or existing SharePod. The argument pullSecrets names those of the function's
// secrets that are credentials for an image registry.
func Store(object *v1.SharePod, f *function.Function, desired function.Desired, pullSecrets ...string) error {
	d := f.Deployment
	spec, err := podSpecOf(d, pullSecrets)
	if err := cmp.Or(checkForCluster(f), err); err != nil {
		return err
	}
	raw, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	asDeployed, err := json.Marshal(originalFields{
		EnvProcess: d.EnvProcess, Fprocess: d.EnvVars["fprocess"], Constraints: d.Constraints,
		Secrets: d.Secrets, Limits: d.Limits, Requests: d.Requests,
	})
	if err != nil {
		return err
	}
	object.Name, object.Namespace = f.Name, f.Namespace
	object.Labels, object.Annotations = labelsOf(d), maps.Clone(*d.Annotations)
	if desired.Pushes > 0 {
		object.Annotations[keyPushes] = strconv.Itoa(desired.Pushes)
	}
	object.Annotations[keyDeploys] = strconv.Itoa(desired.Deploys)
	object.Annotations[keyAsDeployed] = string(asDeployed)
	object.Spec.PodSpec = runtime.RawExtension{Raw: raw}
	SetCount(object, desired.Count)
	return nil
}

func labelsOf(d types.FunctionDeployment) map[string]string {
	labels := map[string]string{}
	for key, value := range *d.Labels {
		labels[key] = strings.TrimSpace(value)
	}
	return labels
}

// podSpecOf converts a deployment to a podSpec, by the same conventions as faas-netes.
func podSpecOf(d types.FunctionDeployment, pullSecrets []string) (corev1.PodSpec, error) {
	port, _ := function.PortOf(*d.Annotations) // Parse reports a bad port.
	container := corev1.Container{
		Name: d.Service, Image: strings.TrimSpace(d.Image),
		Ports:     []corev1.ContainerPort{{Name: "http", ContainerPort: int32(port)}},
		Resources: corev1.ResourceRequirements{Limits: resourceList(d.Limits), Requests: resourceList(d.Requests)},
	}
	env := map[string]string{}
	maps.Copy(env, d.EnvVars)
	if d.EnvProcess != "" {
		env["fprocess"] = d.EnvProcess
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		container.Env = append(container.Env, literalEnv(name, env[name]))
	}

	var spec corev1.PodSpec
	if d.ReadOnlyRootFilesystem {
		container.SecurityContext = &corev1.SecurityContext{ReadOnlyRootFilesystem: new(true)}
		mount(&spec, &container, corev1.VolumeMount{Name: "tmp", MountPath: "/tmp"},
			corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	}
	addSecrets(&spec, &container, d.Secrets, pullSecrets)
	spec.Containers = []corev1.Container{container}
	var err error
	spec.NodeSelector, err = nodeSelector(d.Constraints)
	return spec, err
}

// literalEnv makes a variable in which each $ is doubled, or the kubelet would expand $(NAME).
func literalEnv(name, value string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: strings.ReplaceAll(value, "$", "$$")}
}

// mount adds a volume to the pod, and mounts it in the container.
func mount(spec *corev1.PodSpec, container *corev1.Container, at corev1.VolumeMount, source corev1.VolumeSource) {
	container.VolumeMounts = append(container.VolumeMounts, at)
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: at.Name, VolumeSource: source})
}

func hasMountAt(container *corev1.Container, path string) bool {
	return slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == path })
}

// nodeSelector converts a deployment's constraints, such as disk=ssd, to a node selector.
func nodeSelector(constraints []string) (map[string]string, error) {
	selector := map[string]string{}
	for _, constraint := range constraints {
		key, value, found := strings.Cut(strings.Replace(constraint, "==", "=", 1), "=")
		if !found || strings.HasSuffix(key, "!") {
			return nil, refusal.Invalid(
				"constraints: %.80q is not a node label and its value; write it like disk=ssd", constraint)
		}
		selector[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return selector, nil
}

func resourceFields(r *types.FunctionResources) map[corev1.ResourceName]*string {
	return map[corev1.ResourceName]*string{
		corev1.ResourceCPU: &r.CPU, corev1.ResourceMemory: &r.Memory, nvidiaGPU: &r.NvidiaGPU,
	}
}

func resourceList(r *types.FunctionResources) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, text := range resourceFields(cmp.Or(r, &types.FunctionResources{})) {
		if quantity, ok := function.ParseQuantity(*text); ok {
			list[name] = quantity
		}
	}
	return list
}

func resourcesOf(list corev1.ResourceList) *types.FunctionResources {
	var r types.FunctionResources
	for name, text := range resourceFields(&r) {
		if quantity, found := list[name]; found {
			*text = quantity.String()
		}
	}
	if r == (types.FunctionResources{}) {
		return nil
	}
	return &r
}

// DeploymentOf converts a SharePod to a deployment. For an invalid SharePod it returns the parts that can be read.
func DeploymentOf(object *v1.SharePod) types.FunctionDeployment {
	spec, _, _ := decodePodSpec(object) // A podSpec that cannot be decoded counts as empty.
	return deploymentOf(object, spec)
}

func deploymentOf(object *v1.SharePod, spec corev1.PodSpec) types.FunctionDeployment {
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, object.Labels)
	maps.Copy(annotations, object.Annotations)
	for _, key := range internalAnnotations {
		delete(annotations, key)
	}
	d := types.FunctionDeployment{Service: object.Name, Namespace: object.Namespace, Labels: &labels, Annotations: &annotations}
	if len(spec.Containers) == 0 {
		return d
	}

	container := spec.Containers[0]
	d.Image, d.EnvVars = container.Image, map[string]string{}
	d.Limits, d.Requests = resourcesOf(container.Resources.Limits), resourcesOf(container.Resources.Requests)
	if security := container.SecurityContext; security != nil && security.ReadOnlyRootFilesystem != nil {
		d.ReadOnlyRootFilesystem = *security.ReadOnlyRootFilesystem
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			d.EnvVars[variable.Name] = strings.ReplaceAll(variable.Value, "$$", "$")
		}
	}
	d.EnvProcess = d.EnvVars["fprocess"]
	delete(d.EnvVars, "fprocess")
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		d.Constraints = append(d.Constraints, key+"="+spec.NodeSelector[key])
	}
	d.Secrets = secretsOf(spec)
	return restoreOriginalFields(d, object.Annotations[keyAsDeployed], pullSecretsOf(spec))
}

// restoreOriginalFields returns the deployment with its fields as the user wrote them, which asDeployed has as JSON. If
// the SharePod has since been edited to mean something else, it returns the deployment unchanged.
func restoreOriginalFields(d types.FunctionDeployment, asDeployed string, pullSecrets []string) types.FunctionDeployment {
	var s originalFields
	if json.Unmarshal([]byte(asDeployed), &s) != nil {
		return d
	}
	restored := d
	restored.EnvProcess = s.EnvProcess
	restored.Constraints = s.Constraints
	restored.Secrets = s.Secrets
	restored.Limits, restored.Requests = s.Limits, s.Requests
	if s.Fprocess != "" {
		restored.EnvVars = maps.Clone(d.EnvVars)
		restored.EnvVars["fprocess"] = s.Fprocess
	}
	stored, _ := podSpecOf(d, pullSecrets) // Only a constraint can be bad, and these come from a node selector.
	if meant, err := podSpecOf(restored, pullSecrets); err == nil && equality.Semantic.DeepEqual(stored, meant) {
		return restored
	}
	return d
}
