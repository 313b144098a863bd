package gpu

import (
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// cardMemory is a reading of one GPU's memory.
type cardMemory struct {
	// reserved is the part of total that the driver or the system keeps for itself.
	total, reserved, free slice.Bytes
	// unified is true if the GPU has no memory of its own, in which case the figures describe the host's memory.
	unified bool
}

// used returns the memory that is neither free nor reserved.
func (m cardMemory) used() slice.Bytes { return max(m.total-m.reserved-m.free, 0) }

func (d *Driver) memory(uuid string) (cardMemory, error) {
	device, ret := d.Library.DeviceGetHandleByUUID(uuid)
	if ret != nvml.SUCCESS {
		return cardMemory{}, ret
	}
	return memoryOf(device)
}

func memoryOf(device nvml.Device) (cardMemory, error) {
	info, ret := device.GetMemoryInfo_v2()
	if ret == nvml.ERROR_NOT_SUPPORTED {
		return unifiedMemory()
	}
	if ret != nvml.SUCCESS {
		return cardMemory{}, ret
	}
	return cardMemory{total: slice.Bytes(info.Total), reserved: slice.Bytes(info.Reserved), free: slice.Bytes(info.Free)}, nil
}

// unifiedMemory returns the host's memory as the memory of a GPU that shares it. A quarter is reserved for the system
// and for the replicas' own host memory. Any host use beyond that quarter counts as GPU memory used by other programs.
func unifiedMemory() (cardMemory, error) {
	var info procfs.Meminfo
	proc, err := procfs.NewDefaultFS()
	if err == nil {
		info, err = proc.Meminfo()
	}
	if err == nil && (info.MemTotalBytes == nil || info.MemAvailableBytes == nil) {
		err = errors.New("it lacks MemTotal or MemAvailable")
	}
	if err != nil {
		return cardMemory{}, fmt.Errorf("its memory is the host's, and /proc/meminfo cannot be read: %w", err)
	}
	total := slice.Bytes(*info.MemTotalBytes)
	return cardMemory{total: total, reserved: total / 4, free: slice.Bytes(*info.MemAvailableBytes), unified: true}, nil
}

// hasLessFreeMemory reports whether a GPU has less free memory than needed. It returns false if the memory cannot be read.
func (d *Driver) hasLessFreeMemory(uuid string, needed slice.Bytes) bool {
	memory, err := d.memory(uuid)
	return err == nil && memory.free < needed
}
