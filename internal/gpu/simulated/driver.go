// Package simulated stands in for NVML, libcuda and MPS's control program, so that all the code above them runs without
// a GPU. A simulated GPU computes nothing and limits nothing. A process counts as being on a simulated GPU if its
// CUDA_VISIBLE_DEVICES names that GPU, alone or in a list.
package simulated

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/google/uuid"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const maxGPUs = 64

// Open returns a driver with the simulated GPUs that a list such as "1x80Gi,4x16Gi" describes. The same machine name
// always gives the same UUIDs, so stored bookings stay valid after a restart.
func Open(list, machine string) (*gpu.Driver, error) {
	lib := &library{}
	scans := &scanCache{}
	for item := range strings.SplitSeq(list, ",") {
		count, memory, err := ParseItem(item)
		if err != nil {
			return nil, err
		}
		if len(lib.devices)+count > maxGPUs {
			return nil, fmt.Errorf("%q is more than the %d GPUs that one machine can simulate", list, maxGPUs)
		}
		for range count {
			id := uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%s/%d", machine, len(lib.devices)))
			card := &device{uuid: "GPU-" + id.String(), index: uint32(len(lib.devices)), memory: memory, scans: scans}
			lib.devices = append(lib.devices, card)
		}
	}
	bridgePairs(lib.devices)
	return &gpu.Driver{
		Library:                 lib,
		Control:                 Control{scans: scans},
		Checkpoints:             Checkpoints{},
		Simulated:               true,
		ProcessesWithoutContext: scans.processesWithoutContext,
	}, nil
}

// ParseItem reads a count of GPUs and their size, such as "4x16Gi".
func ParseItem(item string) (int, slice.Bytes, error) {
	countText, memoryText, found := strings.Cut(strings.NewReplacer("X", "x", "×", "x").Replace(item), "x")
	count, err := strconv.ParseUint(strings.TrimSpace(countText), 10, 16)
	if !found || err != nil || count == 0 {
		return 0, 0, fmt.Errorf("%q is not a count and a size; write it like 2x16Gi or 1x80Gi,4x16Gi", item)
	}
	memory, err := slice.ParseMemory(memoryText)
	return int(count), memory, err
}

// library implements gpu.Library.
type library struct{ devices []*device }

func (l *library) DeviceGetCount() (int, nvml.Return) { return len(l.devices), nvml.SUCCESS }

func (l *library) DeviceGetHandleByIndex(index int) (nvml.Device, nvml.Return) {
	return l.devices[index], nvml.SUCCESS
}

func (l *library) DeviceGetHandleByUUID(uuid string) (nvml.Device, nvml.Return) {
	for _, d := range l.devices {
		if d.uuid == uuid {
			return d, nvml.SUCCESS
		}
	}
	return nil, nvml.ERROR_NOT_FOUND
}

// device implements the NVML calls that package gpu makes. Any other call panics, because the embedded interface is nil.
type device struct {
	nvml.Device
	uuid   string
	index  uint32
	memory slice.Bytes
	// bridged is the GPU at the other end of this one's NVLinks, or nil.
	bridged *device
	// scans is shared by all the devices of a machine.
	scans *scanCache
	// cpu is the baseline for GetProcessUtilization.
	cpu         cpuTimes
	utilization deviceUtilization
}

func (d *device) GetUUID() (string, nvml.Return) { return d.uuid, nvml.SUCCESS }

func (d *device) GetName() (string, nvml.Return) {
	return "Simulated " + d.memory.String(), nvml.SUCCESS
}

func (*device) GetMigMode() (int, int, nvml.Return) { return 0, 0, nvml.ERROR_NOT_SUPPORTED }

// GetMemoryInfo_v2 adds gpu.Headroom to the total, so that all of the configured size can be booked. The used memory is
// the sum of what the GPU's processes declare.
func (d *device) GetMemoryInfo_v2() (nvml.Memory_v2, nvml.Return) { //nolint:revive // NVML's name.
	memory := nvml.Memory_v2{Total: uint64(d.memory + gpu.Headroom)}
	processes, ret := d.GetComputeRunningProcesses()
	for _, p := range processes {
		memory.Used = min(memory.Used+p.UsedGpuMemory, memory.Total)
	}
	memory.Free = memory.Total - memory.Used
	return memory, ret
}
