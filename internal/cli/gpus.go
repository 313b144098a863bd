package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
)

// driverOptions choose between NVIDIA's driver and simulated GPUs.
type driverOptions struct{ simulate string }

func (o *driverOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.simulate, "simulate-gpus", "",
		"simulate GPUs in place of real ones, such as 2x16Gi or 1x80Gi,4x16Gi")
}

// open opens NVIDIA's driver, or a simulated one if --simulate-gpus is set. The machine's name seeds the UUIDs of
// simulated GPUs.
func (o *driverOptions) open(machine string) (*gpu.Driver, error) {
	if o.simulate == "" {
		return gpu.Open()
	}
	driver, err := simulated.Open(o.simulate, machine)
	if err != nil {
		return nil, fmt.Errorf("--simulate-gpus: %w", err)
	}
	return driver, nil
}
