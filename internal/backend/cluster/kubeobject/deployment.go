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
	// keyDeploys and keySpelling are on SharePods that were deployed through the API.
	keyDeploys  = "faas-slice/deploys"
	keySpelling = "faas-slice/as-deployed"
	keyPushes   = "faas-slice/pushes"
	keyAmended  = "faas-slice/amended"

	nvidiaGPU corev1.ResourceName = "nvidia.com/gpu"
)

// bookkeeping lists the annotations of a SharePod that its user did not write.
var bookkeeping = []string{keyDeploys, keyPushes, keyAmended, keySpelling, keyCount, corev1.LastAppliedConfigAnnotation}

// spelling keeps the parts of a deployment that a podSpec would give back in another form.
type spelling struct {
	EnvProcess  string                   `json:"envProcess,omitempty"`
	Fprocess    string                   `json:"fprocess,omitempty"`
	Constraints []string                 `json:"constraints,omitempty"`
	Secrets     []string                 `json:"secrets,omitempty"`
	Limits      *types.FunctionResources `json:"limits,omitempty"`
	Requests    *types.FunctionResources `json:"requests,omitempty"`
}

// Store writes a function into a SharePod, new or old. Logins are those of its secrets that are a registry's.
func Store(object *v1.SharePod, f *function.Function, desired function.Desired, logins ...string) error {
	d := f.Deployment
	spec, err := podSpecOf(d, logins)
	if err := cmp.Or(checkForCluster(f), err); err != nil {
		return err
	}
	raw, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	asDeployed, err := json.Marshal(spelling{
		EnvProcess: d.EnvProcess, Fprocess: d.EnvVars["fprocess"], Constraints: d.Constraints, Secrets: d.Secrets, Limits: d.Limits, Requests: d.Requests,
	})
	if err != nil {
		return err
	}
	object.Name, object.Namespace = f.Name, f.Namespace
	object.Labels, object.Annotations = labelsOf(d), maps.Clone(*d.Annotations)
	if desired.Pushes > 0 {
		object.Annotations[keyPushes] = strconv.Itoa(desired.Pushes)
	}
	object.Annotations[keyDeploys], object.Annotations[keySpelling] = strconv.Itoa(desired.Deploys), string(asDeployed)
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

// podSpecOf follows faas-netes's conventions.
func podSpecOf(d types.FunctionDeployment, logins []string) (corev1.PodSpec, error) {
	port, _ := function.PortOf(*d.Annotations) // Parse reports a bad one.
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
		// The kubelet would expand $(NAME).
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(env[name], "$", "$$")})
	}

	var spec corev1.PodSpec
	if d.ReadOnlyRootFilesystem {
		container.SecurityContext = &corev1.SecurityContext{ReadOnlyRootFilesystem: new(true)}
		mount(&spec, &container, corev1.VolumeMount{Name: "tmp", MountPath: "/tmp"}, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	}
	addSecrets(&spec, &container, d.Secrets, logins)
	spec.Containers = []corev1.Container{container}
	var err error
	spec.NodeSelector, err = nodeSelector(d.Constraints)
	return spec, err
}

func mount(spec *corev1.PodSpec, container *corev1.Container, at corev1.VolumeMount, source corev1.VolumeSource) {
	container.VolumeMounts = append(container.VolumeMounts, at)
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: at.Name, VolumeSource: source})
}

func nodeSelector(constraints []string) (map[string]string, error) {
	selector := map[string]string{}
	for _, constraint := range constraints {
		key, value, found := strings.Cut(strings.Replace(constraint, "==", "=", 1), "=")
		if !found || strings.HasSuffix(key, "!") {
			return nil, refusal.Invalid("constraints: %.80q is not a node label and its value; write it like disk=ssd", constraint)
		}
		selector[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return selector, nil
}

func resourceFields(r *types.FunctionResources) map[corev1.ResourceName]*string {
	return map[corev1.ResourceName]*string{corev1.ResourceCPU: &r.CPU, corev1.ResourceMemory: &r.Memory, nvidiaGPU: &r.NvidiaGPU}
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

// DeploymentOf shows any SharePod as a deployment, as far as it can be read.
func DeploymentOf(object *v1.SharePod) types.FunctionDeployment {
	spec, _, _ := decodePodSpec(object)
	return deploymentOf(object, spec)
}

func deploymentOf(object *v1.SharePod, spec corev1.PodSpec) types.FunctionDeployment {
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, object.Labels)
	maps.Copy(annotations, object.Annotations)
	for _, key := range bookkeeping {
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
	return respell(d, object.Annotations[keySpelling], loginsOf(spec))
}

// respell restores the user's own spelling, unless the SharePod has been edited to mean something else.
func respell(d types.FunctionDeployment, asDeployed string, logins []string) types.FunctionDeployment {
	var s spelling
	if json.Unmarshal([]byte(asDeployed), &s) != nil {
		return d
	}
	spelt := d
	spelt.EnvProcess, spelt.Constraints, spelt.Secrets, spelt.Limits, spelt.Requests = s.EnvProcess, s.Constraints, s.Secrets, s.Limits, s.Requests
	if s.Fprocess != "" {
		spelt.EnvVars = maps.Clone(d.EnvVars)
		spelt.EnvVars["fprocess"] = s.Fprocess
	}
	stored, _ := podSpecOf(d, logins)
	if meant, err := podSpecOf(spelt, logins); err == nil && equality.Semantic.DeepEqual(stored, meant) {
		return spelt
	}
	return d
}
