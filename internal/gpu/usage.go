package gpu

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Use returns the current utilization of each GPU, and the GPU memory of each replica. It leaves out the utilization of
// a GPU for which the driver reports none.
func (e *Enforcers) Use() overview.Use {
	use := overview.Use{GPUs: map[string]slice.Size{}, Replicas: map[string]slice.Bytes{}}
	for running := range e.running.Range {
		enforcer := running.(*Enforcer)
		if size, ok := enforcer.driver.utilization(enforcer.mps.UUID); ok {
			use.GPUs[enforcer.mps.UUID] = size
		}
	}
	for _, report := range e.Reports() {
		use.Replicas[overview.UseKey(report.Function.Namespace, report.Name)] = report.Memory
	}
	return use
}

// utilization returns the share of NVML's last sampling period in which any kernel ran on a GPU, and the total memory
// of the GPU's processes.
func (d *Driver) utilization(uuid string) (size slice.Size, ok bool) {
	device, ret := d.Library.DeviceGetHandleByUUID(uuid)
	var rates nvml.Utilization
	if ret == nvml.SUCCESS {
		rates, ret = device.GetUtilizationRates()
	}
	processes, err := d.Processes(uuid)
	for _, memory := range processes {
		size.Memory += memory
	}
	size.Compute = slice.Share(rates.Gpu) * slice.Whole / 100
	return size, ret == nvml.SUCCESS && err == nil
}
