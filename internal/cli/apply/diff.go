package apply

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Difference is one key that has another value in the stack than at the provider.
type Difference struct {
	// Key is a field of a stack's function, such as image, or a key of one of its maps, such as environment.MODE.
	Key string
	// Was and Now say on which side the key is set. No value is kept, since any may be a secret.
	Was, Now bool
}

func (d Difference) String() string {
	switch {
	case !d.Was:
		return "+" + d.Key
	case !d.Now:
		return "-" + d.Key
	}
	return d.Key
}

// Diff compares what users have written in two deployments, in the order of the keys.
func Diff(deployed, wanted types.FunctionDeployment) (differences []Difference) {
	was, now := flatten(deployed), flatten(wanted)
	all := maps.Clone(was)
	maps.Copy(all, now)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		before, wasSet := was[key]
		after, isSet := now[key]
		if before != after || wasSet != isSet {
			differences = append(differences, Difference{Key: key, Was: wasSet, Now: isSet})
		}
	}
	return differences
}

// flatten lists what a user has written of a deployment, in a form that both back ends return unchanged.
func flatten(d types.FunctionDeployment) map[string]string {
	d = function.AsWritten(d)
	keys := map[string]string{}
	for key, value := range *d.Labels {
		keys["labels."+key] = strings.TrimSpace(value)
	}
	for key, value := range *d.Annotations {
		keys["annotations."+key] = value
	}
	for key, value := range d.EnvVars {
		keys["environment."+key] = value
	}
	delete(keys, "labels."+function.LabelName)
	delete(keys, "annotations."+function.KeyStatus)
	delete(keys, "annotations."+function.KeyStack)

	set := func(key, value string) {
		if value != "" {
			keys[key] = value
		}
	}
	set("image", imageOf(d))
	set("fprocess", d.EnvProcess)
	set("secrets", strings.Join(d.Secrets, "\n"))
	set("constraints", strings.Join(d.Constraints, "\n"))
	for field, resources := range map[string]*types.FunctionResources{"limits": d.Limits, "requests": d.Requests} {
		r := cmp.Or(resources, &types.FunctionResources{})
		set(field+".cpu", r.CPU)
		set(field+".memory", r.Memory)
		set(field+".nvidia.com/gpu", r.NvidiaGPU)
	}
	if d.ReadOnlyRootFilesystem {
		set("readonly_root_filesystem", "true")
	}
	return keys
}

// imageOf leaves out the default tag, which a stack's image is given and another client's may lack.
func imageOf(d types.FunctionDeployment) string {
	return strings.TrimSuffix(strings.TrimSpace(d.Image), ":latest")
}

// StackOf returns the name of the stack that a function was applied from, or "".
func StackOf(d types.FunctionDeployment) string {
	if d.Annotations == nil {
		return ""
	}
	return (*d.Annotations)[function.KeyStack]
}
