package gpu

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Use asks the driver what the GPUs are doing. It leaves out a card that does not tell.
func (w *Enforcers) Use() overview.Use {
	use := overview.Use{GPUs: map[string]slice.Size{}, Replicas: map[string]slice.Bytes{}}
	for running := range w.running.Range {
		enforcer := running.(*Enforcer)
		if size, told := enforcer.driver.used(enforcer.mps.UUID); told {
			use.GPUs[enforcer.mps.UUID] = size
		}
		for _, report := range enforcer.Reports() {
			use.Replicas[overview.UseKey(report.Function.Namespace, report.Name)] = report.Memory
		}
	}
	return use
}

// used gives the share of the last moment in which any kernel ran on a card, and its processes' memory.
func (d *Driver) used(uuid string) (size slice.Size, told bool) {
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
