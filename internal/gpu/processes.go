package gpu

import (
	"fmt"
	"math"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Processes gives the GPU memory of each process that has a context on a card, by host PID.
func (d *Driver) Processes(uuid string) (map[int]slice.Bytes, error) {
	device, ret := d.Library.DeviceGetHandleByUUID(uuid)
	var processes []nvml.ProcessInfo
	if ret == nvml.SUCCESS {
		processes, ret = device.GetComputeRunningProcesses()
	}
	if ret != nvml.SUCCESS {
		return nil, fmt.Errorf("listing the processes on %s: NVML: %w", uuid, ret)
	}
	// NVML has a second list for the clients of MPS, which may repeat the first.
	if clients, ret := device.GetMPSComputeRunningProcesses(); ret == nvml.SUCCESS {
		processes = append(processes, clients...)
	}
	memory := make(map[int]slice.Bytes, len(processes))
	for _, process := range processes {
		if process.UsedGpuMemory == math.MaxUint64 { // NVML's "not available".
			process.UsedGpuMemory = 0
		}
		memory[int(process.Pid)] = max(memory[int(process.Pid)], slice.Bytes(process.UsedGpuMemory))
	}
	return memory, nil
}

// useMeter reads how much of one card each process has lately used.
type useMeter struct {
	library Library
	uuid    string
	// seen is the time of the newest sample so far, on the driver's clock.
	seen uint64
}

// read gives figures from 0 to 1 by host PID, or false where the card does not tell.
func (m *useMeter) read() (map[int]float64, bool) {
	device, ret := m.library.DeviceGetHandleByUUID(m.uuid)
	var samples []nvml.ProcessUtilizationSample
	if ret == nvml.SUCCESS {
		samples, ret = device.GetProcessUtilization(m.seen)
	}
	use, before := map[int]float64{}, m.seen
	for _, sample := range samples {
		if sample.TimeStamp > before {
			use[int(sample.Pid)], m.seen = max(use[int(sample.Pid)], float64(sample.SmUtil)/100), max(m.seen, sample.TimeStamp)
		}
	}
	// NVML finds nothing where no process has worked, and lacks the space where one more has begun to.
	return use, ret == nvml.SUCCESS || ret == nvml.ERROR_NOT_FOUND || ret == nvml.ERROR_INSUFFICIENT_SIZE
}
