// Package simulated stands in for NVML, libcuda and MPS's control program, so that all the code above them runs
// with no GPU. A simulated GPU computes nothing and limits nothing: its clients are the processes whose
// environment names it. The package may import gpu, and no back end.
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

const mostGPUs = 64

// Open makes the GPUs that a list such as "1x80Gi,4x16Gi" describes.
// The same machine name gives the same UUIDs, so bookings outlast a restart.
func Open(list, machine string) (*gpu.Driver, error) {
	lib := &library{}
	seen := &processes{}
	for item := range strings.SplitSeq(list, ",") {
		count, memory, err := ParseItem(item)
		if err != nil {
			return nil, err
		}
		if len(lib.devices)+count > mostGPUs {
			return nil, fmt.Errorf("%q is more than the %d GPUs that one machine can simulate", list, mostGPUs)
		}
		for range count {
			id := uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%s/%d", machine, len(lib.devices)))
			lib.devices = append(lib.devices, &device{uuid: "GPU-" + id.String(), memory: memory, seen: seen})
		}
	}
	return &gpu.Driver{Library: lib, Control: Control{}, Checkpoints: Checkpoints{}, Simulated: true, KeptOff: seen.keptOff}, nil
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

// device answers the calls that package gpu makes. Any other panics on the nil interface.
type device struct {
	nvml.Device
	uuid   string
	memory slice.Bytes
	seen   *processes
	cpu    cpuTimes
	busy   busy
}

func (d *device) GetUUID() (string, nvml.Return) { return d.uuid, nvml.SUCCESS }

func (d *device) GetName() (string, nvml.Return) {
	return "Simulated " + d.memory.String(), nvml.SUCCESS
}

func (*device) GetMigMode() (int, int, nvml.Return) { return 0, 0, nvml.ERROR_NOT_SUPPORTED }

// GetMemoryInfo_v2 adds the headroom, so that all of the stated size can be booked. What is in use is
// what the card's processes say that they use.
func (d *device) GetMemoryInfo_v2() (nvml.Memory_v2, nvml.Return) { //nolint:revive // NVML's name.
	memory := nvml.Memory_v2{Total: uint64(d.memory + gpu.Headroom)}
	processes, ret := d.GetComputeRunningProcesses()
	for _, p := range processes {
		memory.Used = min(memory.Used+p.UsedGpuMemory, memory.Total)
	}
	memory.Free = memory.Total - memory.Used
	return memory, ret
}
