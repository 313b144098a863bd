// Package function turns what a user deployed into a validated function, for both back ends.
// It may import pkg/slice and Kubernetes' types and validation, but no client and no back end.
package function

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/faas-slice/faas-slice/internal/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Function is a deployment that has been checked, with its settings parsed.
type Function struct {
	Ref
	// Deployment is what the user wrote, less what is computed on read. Its Labels and Annotations are never nil.
	Deployment types.FunctionDeployment
	// Slice is nil for a function that runs on the CPU.
	Slice   *slice.Ask
	Scaling Scaling
	// HPA is set for that type, and lacks only its target.
	HPA *autoscalingv2.HorizontalPodAutoscalerSpec
	Calls
	Server Server
	// Ready must pass before a replica gets calls, and Health, where there is one, from then on.
	Ready  Probe
	Health *Probe
	// ServiceAccount is empty for the namespace's default.
	ServiceAccount string
	// Dependencies are the functions of its namespace that it calls.
	Dependencies []string
	// OpenAIModel, where set, is the name by which OpenAI clients call it.
	OpenAIModel string
	// Notes name what was written and has no effect, for the status.
	Notes []string
}

// Policy is a way to choose among replicas.
type Policy string

// The values of faas-slice/routing.
const (
	Fastest       Policy = "fastest"
	LeastInflight Policy = "least-inflight"
	Random        Policy = "random"
	FasterHalf    Policy = "faster-half"
)

// Calls are the settings that routing goes by.
type Calls struct {
	Policy Policy
	// MaxInflight is how many calls a replica takes at once; 0 is any number.
	MaxInflight int
	// Silence is how long a replica may send nothing during a call.
	Silence time.Duration
	// SlowAfter is the call time that flags a replica as timed out; 0 judges it by its own record alone.
	SlowAfter time.Duration
	// LateAfter is the time, waiting included, past which the scaler is told that a call was late; 0 for never.
	LateAfter time.Duration
	// StartTimeout is how long a replica may take to become ready.
	StartTimeout time.Duration
}

// Limits are the operator's bounds on every function.
type Limits struct {
	Replicas int `json:"replicas"`
	// Silence applies to functions with no exec_timeout.
	Silence time.Duration `json:"-"`
	// ScaleDefaults are scaling labels for the functions that lack them.
	ScaleDefaults map[string]string `json:"scaleDefaults,omitempty"`
	// OneMachine says that there is no Kubernetes.
	OneMachine bool `json:"oneMachine"`
}

// DefaultLimits are the defaults of the flags that set Limits.
func DefaultLimits() Limits { return Limits{Replicas: 1000, Silence: 5 * time.Minute} }

// Calls gives the settings of a function that sets none.
func (l Limits) Calls() Calls {
	return Calls{Policy: Fastest, Silence: l.Silence, StartTimeout: 10 * time.Minute}
}

// CheckReplicas refuses a count past the limit.
func (l Limits) CheckReplicas(field string, count uint64) error {
	if count > uint64(l.Replicas) {
		return refusal.Invalid("%s: %d is more than the limit of %d replicas; ask for fewer, or raise --max-replicas",
			field, count, l.Replicas)
	}
	return nil
}

// Parse checks a deployment whose namespace is filled in. Every error is a refusal that names the field.
func Parse(d types.FunctionDeployment, limits Limits) (*Function, error) {
	labels, annotations := cloned(d.Labels), cloned(d.Annotations)
	delete(labels, LabelName)
	delete(annotations, KeyStatus)
	d.Labels, d.Annotations = &labels, &annotations

	if err := cmp.Or(
		CheckName("service", d.Service),
		checkImage(d.Image),
		checkKeys(labels, annotations),
		checkEnv(d.EnvVars),
		checkSecrets(d.Secrets),
		checkResources("limits", d.Limits),
		checkResources("requests", d.Requests),
		checkLimits(d.Limits, d.Requests),
	); err != nil {
		return nil, err
	}
	ask, err := parseSlice(d)
	if err != nil {
		return nil, err
	}
	f := &Function{Ref: Ref{Name: d.Service, Namespace: d.Namespace}, Deployment: d, Slice: ask}
	if err := cmp.Or(f.readSettings(limits), f.readServer(), f.readProbes(), f.readHPA(), f.readDependencies(), f.readOpenAIModel()); err != nil {
		return nil, err
	}
	f.Notes = f.withoutEffect()
	return f, nil
}

// Edit gives a function's deployment with another name, other labels or annotations, or without nvidia.com/gpu.
type Edit func(*Function) (types.FunctionDeployment, error)

// Apply gives the edited function.
func (e Edit) Apply(f *Function, limits Limits) (*Function, error) {
	d, err := e(f)
	if err != nil {
		return nil, err
	}
	return Parse(d, limits)
}

// imagePattern keeps out what a container engine would take for a flag.
var imagePattern = regexp.MustCompile(`^[\w\[][\w.:/@+\[\]-]*$`)

// HostImage is the image name that asks for a host process.
const HostImage = "host"

// Image gives the image's name.
func (f *Function) Image() string { return strings.TrimSpace(f.Deployment.Image) }

func (f *Function) pinned() bool { return strings.Contains(f.Deployment.Image, "@sha256:") }

// TagMayMove tells whether a registry may have new code under the image's name. No registry has a name below localhost/.
func (f *Function) TagMayMove() bool {
	return !f.pinned() && !strings.HasPrefix(f.Image(), "localhost/")
}

// OnHost tells whether the function asks to be a host process. faas-cli adds the tag.
func (f *Function) OnHost() bool {
	return strings.TrimSuffix(f.Image(), ":latest") == HostImage
}

func checkImage(image string) error {
	if strings.TrimSpace(image) == "" {
		return refusal.Invalid("image: it is missing; name the function's image")
	}
	if !imagePattern.MatchString(strings.TrimSpace(image)) {
		return refusal.Invalid("image: %.80q is not an image's name; write it like registry.example.com/resnet:1", image)
	}
	return nil
}

func parseSlice(d types.FunctionDeployment) (*slice.Ask, error) {
	annotations := *d.Annotations
	if asksForWholeGPU(d.Limits) || asksForWholeGPU(d.Requests) {
		for _, key := range []string{slice.KeyRequest, slice.KeyLimit, slice.KeyPartition} {
			if _, found := annotations[key]; found {
				return nil, refusal.Invalid("nvidia.com/gpu asks for a whole GPU and %s for a share; remove one of the two", key)
			}
		}
		annotations = maps.Clone(annotations)
		annotations[slice.KeyRequest] = "1"
	}
	ask, err := slice.Parse(annotations)
	if err != nil {
		return nil, refusal.Invalid("%v", err)
	}
	return ask, nil
}

// cloned copies one of faas-provider's optional maps, and never gives nil.
func cloned(m *map[string]string) map[string]string {
	out := map[string]string{}
	if m != nil {
		maps.Copy(out, *m)
	}
	return out
}

// sortedKeys makes the first of several errors the same one each time.
func sortedKeys(m map[string]string) []string { return slices.Sorted(maps.Keys(m)) }
