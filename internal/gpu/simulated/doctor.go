package simulated

import "github.com/NVIDIA/go-nvml/pkg/nvml"

// GetComputeMode always reports the default mode. Only the command "faas-slice doctor" calls it.
func (*device) GetComputeMode() (nvml.ComputeMode, nvml.Return) {
	return nvml.COMPUTEMODE_DEFAULT, nvml.SUCCESS
}
