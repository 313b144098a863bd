package gpu

import (
	"fmt"
	"math"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Processes returns the GPU memory of each process that has a CUDA context on a GPU, by host PID.
func (d *Driver) Processes(uuid string) (map[int]slice.Bytes, error) {
	device, ret := d.Library.DeviceGetHandleByUUID(uuid)
	var processes []nvml.ProcessInfo
	if ret == nvml.SUCCESS {
		processes, ret = device.GetComputeRunningProcesses()
	}
	if ret != nvml.SUCCESS {
		return nil, fmt.Errorf("listing the processes on %s: NVML: %w", uuid, ret)
	}
	// NVML has a second list for the clients of MPS, which may overlap with the first list.
	if clients, ret := device.GetMPSComputeRunningProcesses(); ret == nvml.SUCCESS {
		processes = append(processes, clients...)
	}
	memory := make(map[int]slice.Bytes, len(processes))
	for _, process := range processes {
		if process.UsedGpuMemory == math.MaxUint64 { // This is NVML's value for "not available".
			process.UsedGpuMemory = 0
		}
		memory[int(process.Pid)] = max(memory[int(process.Pid)], slice.Bytes(process.UsedGpuMemory))
	}
	return memory, nil
}

// utilizationMeter reads the recent compute utilization of each process on one GPU.
type utilizationMeter struct {
	library Library
	uuid    string
	// lastTimestamp is the time of the newest sample read so far, on the driver's clock.
	lastTimestamp uint64
}

// read returns each process's highest utilization since the previous read, from 0 to 1, by host PID. It returns false
// if the GPU does not report utilization.
func (m *utilizationMeter) read() (map[int]float64, bool) {
	device, ret := m.library.DeviceGetHandleByUUID(m.uuid)
	var samples []nvml.ProcessUtilizationSample
	if ret == nvml.SUCCESS {
		samples, ret = device.GetProcessUtilization(m.lastTimestamp)
	}
	utilization := map[int]float64{}
	before := m.lastTimestamp
	for _, sample := range samples {
		if sample.TimeStamp > before {
			pid := int(sample.Pid)
			utilization[pid] = max(utilization[pid], float64(sample.SmUtil)/100)
			m.lastTimestamp = max(m.lastTimestamp, sample.TimeStamp)
		}
	}
	// Two errors are normal. NVML returns NOT_FOUND if no process has used the GPU, and INSUFFICIENT_SIZE if another
	// process began to use the GPU during the call.
	return utilization, ret == nvml.SUCCESS || ret == nvml.ERROR_NOT_FOUND || ret == nvml.ERROR_INSUFFICIENT_SIZE
}
