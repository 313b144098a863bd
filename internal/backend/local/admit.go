package local

import (
	"cmp"
	"errors"
	"os/exec"
	"strings"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// admit refuses a deploy that cannot work on this machine. It needs no lock, and may wait for the container engine.
func (p *Provider) admit(f *function.Function) error {
	if err := cmp.Or(p.checkRunnable(f), fleet.Admit(f, p.config.GPUs)); err != nil {
		return err
	}
	dir, err := p.modelDir(f)
	if err == nil && !f.OnHost() {
		_, err = p.modelMounts(f, dir)
	}
	if err != nil {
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
		if err != nil && f.Defaults != nil && f.Defaults.Image != "" {
			return p.refuseMissingEngine(f, err)
		} else if err != nil {
			return refusal.Invalid("image: %.80q needs Docker or Podman, and %v; "+
				"start one, or set image: %s and fprocess to run a host process",
				f.Deployment.Image, err, function.HostImage)
		}
		return refuseIfHidden(engine, f)
	}
	argv, _ := f.Argv(nil) // checkRunnable has checked the error.
	field := "envProcess"
	if len(f.Server.Command) > 0 {
		field = function.KeyCommand
	}
	// A program name that contains a $(VARIABLE) cannot be checked now, as it is expanded only when a replica starts.
	if _, err := exec.LookPath(argv[0]); err != nil && !strings.Contains(argv[0], "$(") {
		return refusal.Invalid("%s: %q cannot be run (%v); give an absolute path, or a name on the provider's PATH",
			field, argv[0], errors.Unwrap(err))
	}
	return nil
}

// checkRunnable refuses a function that the provider's flags or GPUs rule out. It is also applied to stored functions,
// which may have been deployed under other flags.
func (p *Provider) checkRunnable(f *function.Function) error {
	if f.Slice != nil && len(p.config.GPUs) == 0 {
		return refusal.Invalid("annotations: the function asks for a GPU, but %v; "+
			"start the provider with --simulate-gpus 2x16Gi to try it without one, or remove the gpu_ keys and gpu-count", p.config.NoGPUs)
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
