package doctor

import (
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// desktopCard has memory in use that no compute process accounts for.
type desktopCard struct {
	nvml.Device
	held slice.Bytes
}

func (c desktopCard) GetMemoryInfo_v2() (nvml.Memory_v2, nvml.Return) { //nolint:revive // NVML's name.
	total := 16*slice.GiB + gpu.Headroom
	return nvml.Memory_v2{Total: uint64(total), Used: uint64(c.held), Free: uint64(total - c.held)}, nvml.SUCCESS
}

func TestMemoryThatADesktopHoldsIsNotFree(t *testing.T) {
	for held, patterns := range map[slice.Bytes][]string{
		slice.GiB:      {`warn memory .* hold 1Gi, so new slices can have only 15Gi of the card's 16Gi`, `ok neighbours`, `ran SM share`},
		15 * slice.GiB: {`warn memory`, `skip SM share needs 2Gi of free GPU memory, and the card has 1Gi`},
	} {
		d := onSimulated(t)
		device, _ := d.Driver.Library.DeviceGetHandleByIndex(0)
		d.Driver.Library = oneCard{d.Driver.Library, desktopCard{device, held}}
		expect(t, d, patterns...)
	}
}

type unifiedCard struct{ nvml.Device }

func (unifiedCard) GetMemoryInfo_v2() (nvml.Memory_v2, nvml.Return) { //nolint:revive // NVML's name.
	return nvml.Memory_v2{}, nvml.ERROR_NOT_SUPPORTED
}

func TestACardWithUnifiedMemoryIsCheckedAndNotParkedOn(t *testing.T) {
	d := onSimulated(t)
	device, _ := d.Driver.Library.DeviceGetHandleByIndex(0)
	d.Driver.Library = oneCard{d.Driver.Library, unifiedCard{device}}
	// Whether tenants run depends on how much memory this machine has free.
	expect(t, d, `ok driver`, `warn memory the card has no memory of its own`, `skip wake time`)
}
