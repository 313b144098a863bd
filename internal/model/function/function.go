// Package function validates what a user has deployed, and parses its labels, annotations and variables into a
// Function. It also computes a function's revision and replica count after a change. Both back ends use it, and it does
// no I/O.
package function

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/openfaas/faas-provider/types"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Function is a deployment that has been checked, with its settings parsed.
type Function struct {
	Ref
	// Deployment is what the user wrote and what Defaults has added, without the name label and the status annotation that the API adds when a
	// function is read. Its Labels and Annotations are never nil.
	Deployment types.FunctionDeployment
	// Slice is the part of a GPU that each replica asks for. It is nil for a function that runs on the CPU.
	Slice   *slice.Ask
	Scaling Scaling
	// HPA is the HorizontalPodAutoscaler's spec without its scaleTargetRef. It is nil unless the scaling type is HPA.
	HPA *autoscalingv2.HorizontalPodAutoscalerSpec
	CallSettings
	// Defaults are what was filled in at the deploy. It is nil for a function with no engine and no weights to fetch.
	Defaults *Defaults
	Server   Server
	Paths    Paths
	// Ready is the probe that must pass before a replica gets calls.
	Ready Probe
	// Health is the probe that must keep passing once a replica is ready, or nil if there is none.
	Health *Probe
	// ServiceAccount is empty for the namespace's default.
	ServiceAccount string
	// Dependencies names the functions that this function calls. They are all in its namespace.
	Dependencies []string
	// OpenAIModel, if set, is the first of the names by which OpenAI clients call the function. ModelNames has all.
	OpenAIModel string
	// Notes are remarks for the function's status about settings that have no effect, and about its Defaults.
	Notes []string
}

// Parse validates and parses a deployment, whose namespace must be filled in. Every error is a refusal that names the
// field.
func Parse(d types.FunctionDeployment, limits Limits) (*Function, error) {
	labels, annotations := cloned(d.Labels), cloned(d.Annotations)
	delete(labels, LabelName)
	delete(annotations, KeyStatus)
	d.Labels, d.Annotations = &labels, &annotations

	defaults, defaultsErr := readDefaults(d)
	if err := cmp.Or(
		checkNotMisplaced(d),
		CheckName("service", d.Service),
		defaultsErr,
		checkKeys(labels, annotations),
		checkImage(d.Image),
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
	f := &Function{Ref: Ref{Name: d.Service, Namespace: d.Namespace}, Deployment: d, Slice: ask, Defaults: defaults}
	if err := cmp.Or(
		f.readSettings(limits),
		f.readServer(),
		f.readPaths(),
		f.readProbes(),
		f.readHPA(),
		f.readDependencies(),
		f.readOpenAIModel(),
	); err != nil {
		return nil, err
	}
	f.readSlots()
	f.StreamUsage = f.modelServer().StreamUsage()
	f.Notes = f.ineffectiveSettings()
	if defaults != nil {
		f.Notes = append(f.Notes, defaults.Notes...)
	}
	return f, nil
}

// Edit derives a changed deployment from a function, as a resize or a temporary copy does. It may change only the name,
// the labels and the annotations, and remove the resource nvidia.com/gpu.
type Edit func(*Function) (types.FunctionDeployment, error)

// Apply runs the edit on f, and parses the resulting deployment.
func (e Edit) Apply(f *Function, limits Limits) (*Function, error) {
	d, err := e(f)
	if err != nil {
		return nil, err
	}
	return Parse(keepingDefaults(d), limits)
}

// parseSlice reads the slice from the annotations. The resource nvidia.com/gpu means the same as slice.KeyCount.
func parseSlice(d types.FunctionDeployment) (*slice.Ask, error) {
	annotations := *d.Annotations
	if count := wholeGPUs(d); count > 0 {
		for _, key := range []string{slice.KeyRequest, slice.KeyLimit, slice.KeyPartition} {
			if _, found := annotations[key]; found {
				return nil, refusal.Invalid("nvidia.com/gpu asks for a whole GPU and %s for a share; "+
					"remove one of the two", key)
			}
		}
		if written, found := annotations[slice.KeyCount]; found && strings.TrimSpace(written) != strconv.Itoa(count) {
			return nil, refusal.Invalid("nvidia.com/gpu is %d and %s is %.80q; remove one of the two", count, slice.KeyCount, written)
		}
		annotations = maps.Clone(annotations)
		annotations[slice.KeyCount] = strconv.Itoa(count)
	}
	if annotations[KeyCopyOf] != "" {
		// A temporary copy never parks. It has the two paths only so that callers cannot reach them.
		annotations = maps.Clone(annotations)
		delete(annotations, slice.KeyParkPath)
		delete(annotations, slice.KeyWakePath)
	}
	ask, err := slice.Parse(annotations)
	if err != nil {
		return nil, refusal.Invalid("%v", err)
	}
	return ask, nil
}

// cloned copies one of faas-provider's optional maps. It never returns nil.
func cloned(m *map[string]string) map[string]string {
	out := map[string]string{}
	if m != nil {
		maps.Copy(out, *m)
	}
	return out
}

// sortedKeys returns m's keys in order, so that validation reports the same one of several errors each time.
func sortedKeys(m map[string]string) []string { return slices.Sorted(maps.Keys(m)) }
