package local

import (
	"cmp"
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// notes returns sentences for a function's status about the settings that this machine cannot honour.
func (p *Provider) notes(f *function.Function) []string {
	d, host := f.Deployment, f.OnHost()
	limits, requests := cmp.Or(d.Limits, &types.FunctionResources{}), cmp.Or(d.Requests, &types.FunctionResources{})
	var traits container.Traits
	engine := p.engine.cached()
	if engine != nil && !host {
		traits = engine.Traits
	}
	var ignored []string
	for _, setting := range []struct {
		name    string
		ignored bool
	}{
		{"limits", host && limits.CPU+limits.Memory != ""},
		{"limits.cpu", traits.NoCPULimit && limits.CPU != ""},
		{"limits.memory", traits.NoMemoryLimit && limits.Memory != ""},
		{"requests.cpu", (host || traits.NoCPULimit) && requests.CPU != ""},
		{"requests.memory", requests.Memory != ""},
		{"constraints", len(d.Constraints) > 0},
		{"readOnlyRootFilesystem", host && d.ReadOnlyRootFilesystem},
		{"the service account", f.ServiceAccount != ""},
		{"--set-nonroot-user", p.config.NonRoot && (host || p.runsAsProviderUser(f))},
		{"the variable port", host && d.EnvVars["port"] != ""},
		{function.KeyPort, host && (*d.Annotations)[function.KeyPort] != ""},
		{function.KeyShmSize, host && (*d.Annotations)[function.KeyShmSize] != ""},
	} {
		if setting.ignored {
			ignored = append(ignored, setting.name)
		}
	}

	notes := slices.Clone(f.Notes)
	if len(ignored) > 0 {
		notes = append(notes, "not applied here: "+strings.Join(ignored, ", "))
	}
	if host && len(d.Secrets) > 0 {
		notes = append(notes, "its secrets are in $"+envSecretsPath+", as a host process has no mounts")
	}
	if host && f.Server.Model != nil && f.Defaults == nil {
		notes = append(notes, "its model is not made read-only, as a host process has no mounts")
	}
	if traits.NoCPULimit && limits.CPU+requests.CPU != "" || traits.NoMemoryLimit && limits.Memory != "" {
		notes = append(notes, engine.Name()+" has no control group for that; "+
			"a rootless engine needs cgroup v2, with cpu and memory delegated to its user")
	}
	if !host && p.runsAsProviderUser(f) && f.Slice.Mode == slice.Spatial {
		notes = append(notes, "it runs as the provider's user, as only root's MPS daemon serves other users' processes")
	}
	if !host && engine != nil && engine.HidesProcesses() {
		notes = append(notes, "its use of CPU and host memory is not measured, as its container's processes cannot be seen")
	}
	return notes
}
