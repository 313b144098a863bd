package local

import (
	"cmp"
	"errors"
	"os/exec"
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// admit refuses a deploy that cannot work on this machine. It needs no lock, and may ask the container engine.
func (p *Provider) admit(f *function.Function) error {
	if err := cmp.Or(p.checkRunnable(f), fleet.Admit(f, p.config.GPUs)); err != nil {
		return err
	}
	if _, err := p.modelDir(f); err != nil {
		return err
	}
	for _, name := range f.Deployment.Secrets {
		if !p.secrets.has(function.SecretRef{Name: name, Namespace: f.Namespace}) {
			return f.MissingSecret(name)
		}
	}
	if _, err := p.secrets.variables(f); err != nil {
		return err
	}
	if !f.OnHost() {
		engine, err := p.engine.get()
		if err != nil {
			return refusal.Invalid("image: %.80q needs Docker or Podman, and %v; start one, or set image: %s and fprocess to run a host process",
				f.Deployment.Image, err, function.HostImage)
		}
		return refuseIfHidden(engine, f)
	}
	argv, _ := f.Argv(nil)
	field := "envProcess"
	if len(f.Server.Command) > 0 {
		field = function.KeyCommand
	}
	// A variable in it gets its value when a replica starts.
	if _, err := exec.LookPath(argv[0]); err != nil && !strings.Contains(argv[0], "$(") {
		return refusal.Invalid("%s: %q cannot be run (%v); give an absolute path, or a name on the provider's PATH", field, argv[0], errors.Unwrap(err))
	}
	return nil
}

// checkRunnable holds for stored functions too, which may have been deployed under other flags.
func (p *Provider) checkRunnable(f *function.Function) error {
	if f.Slice != nil && len(p.config.GPUs) == 0 {
		return refusal.Invalid("annotations: the function asks for a GPU, but %v; "+
			"start the provider with --simulate-gpus 2x16Gi to try it without one, or remove the gpu_ keys", p.config.NoGPUs)
	}
	if err := f.Server.CheckFolders(true); err != nil || !f.OnHost() {
		return err
	}
	if !p.config.AllowHost {
		return refusal.Invalid("image: a host process runs as the provider's user, and the provider listens beyond loopback; " +
			"start it with --allow-host to permit that")
	}
	_, err := f.Argv(nil)
	return err
}

// notes name what a function asks for and cannot be given here, for the status.
func (p *Provider) notes(f *function.Function) []string {
	d, host := f.Deployment, f.OnHost()
	limits, requests := cmp.Or(d.Limits, &types.FunctionResources{}), cmp.Or(d.Requests, &types.FunctionResources{})
	var traits container.Traits
	engine := p.engine.ifFound()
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
		{"--set-nonroot-user", p.config.NonRoot && (host || p.runsAsUs(f))},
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
	if host && f.Server.Model != nil {
		notes = append(notes, "its model is not made read-only, as a host process has no mounts")
	}
	if traits.NoCPULimit && limits.CPU+requests.CPU != "" || traits.NoMemoryLimit && limits.Memory != "" {
		notes = append(notes, engine.Name()+" has no control group for that; a rootless engine needs cgroup v2, with cpu and memory delegated to its user")
	}
	if !host && p.runsAsUs(f) && f.Slice.Mode == slice.Spatial {
		notes = append(notes, "it runs as the provider's user, as only root's MPS daemon serves other users' processes")
	}
	if !host && engine != nil && engine.HidesProcesses() {
		notes = append(notes, "its use of CPU and host memory is not measured, as its container's processes cannot be seen")
	}
	return notes
}
