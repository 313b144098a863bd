// Package function turns what a user deployed into a validated function, for both back ends.
// It may import pkg/slice and Kubernetes' types and validation, but no client and no back end.
package function

import (
	"cmp"
	"maps"
	"slices"

	"github.com/openfaas/faas-provider/types"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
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
