package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/weights/defaulting"
)

// Default fills in a deployment's engine and weights, for this machine's GPUs, programs and files.
func (p *Provider) Default(ctx context.Context, d types.FunctionDeployment) (types.FunctionDeployment, error) {
	defaulter := defaulting.Defaulter{
		Limits: p.config.Limits, GPUs: p.config.GPUs, FindModel: p.findModel, HostMemory: p.config.HostMemory,
		Secret: func(_ context.Context, ref function.SecretRef) (string, error) {
			value, err := os.ReadFile(p.secrets.path(ref))
			if errors.Is(err, fs.ErrNotExist) {
				err = ref.Missing("secrets")
			}
			return string(value), err
		},
		CanRun: func(program string) bool {
			_, err := exec.LookPath(program)
			return p.config.AllowHost && err == nil
		},
	}
	if len(p.config.GPUs) == 0 {
		defaulter.NoGPUs = p.config.NoGPUs
	}
	return defaulter.Default(ctx, d)
}

// refuseMissingEngine is the refusal for an engine that can run neither as a program nor from its image.
func (p *Provider) refuseMissingEngine(f *function.Function, noContainers error) error {
	written, err := function.ReadWritten(f.Deployment)
	if err != nil {
		return err
	}
	program := written.Program()
	whyNoProgram, cure := program+" is not on the provider's PATH", "install "+program+" and start the provider again"
	if !p.config.AllowHost {
		whyNoProgram, cure = "the provider runs no host processes", "start the provider with --allow-host"
	}
	return refusal.Invalid("%s: %s cannot run, as %s, and its image needs Docker or Podman: %v; %s, or start one of those",
		function.KeyEngine, written.Engine.Name, whyNoProgram, noContainers, cure)
}
