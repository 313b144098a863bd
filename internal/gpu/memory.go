package gpu

import (
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// cardMemory is a card's memory at one moment.
type cardMemory struct {
	total, reserved, free slice.Bytes
	// unified says that the card has no memory of its own, and that the figures are the host's.
	unified bool
}

// used is what processes hold, beyond what is reserved.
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

// unifiedMemory describes the host's memory as a card's. A quarter is reserved for the system and for the replicas'
// own host memory. Whatever those use beyond it counts as held by others.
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

// lacks tells whether a card is known to have less memory free than that.
func (d *Driver) lacks(uuid string, needed slice.Bytes) bool {
	memory, err := d.memory(uuid)
	return err == nil && memory.free < needed
}
