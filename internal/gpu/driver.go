// Package gpu is what faas-slice does on a machine with NVIDIA cards: it lists them, runs MPS for them,
// holds replicas to their slices, and parks them. It may import the pure packages, and no back end.
// A simulation replaces Library, Control and Checkpoints, and nothing above them.
package gpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/gpu/libcuda"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Headroom is the memory of each card that is never booked. The MPS server's own context lives in it.
const Headroom = 512 * slice.MiB

// Library is the part of NVML that finds devices, and hears of their faults.
type Library interface {
	DeviceGetCount() (int, nvml.Return)
	DeviceGetHandleByIndex(index int) (nvml.Device, nvml.Return)
	DeviceGetHandleByUUID(uuid string) (nvml.Device, nvml.Return)
	EventSetCreate() (nvml.EventSet, nvml.Return)
}

// Driver is a machine's way to its GPUs.
type Driver struct {
	Library Library
	// Control is nil where MPS is not installed, and NoControl then says what is missing. On real GPUs it is a Program.
	Control   Control
	NoControl error
	// Checkpoints is nil where NoCheckpoints says why. Both are as of Open; see CurrentCheckpoints.
	Checkpoints   Checkpoints
	NoCheckpoints error
	Simulated     bool
	// KeptOff, on simulated GPUs, lists the processes that are told never to get onto a card. Only those count as off it,
	// since a simulated card misses any process whose environment it cannot read.
	KeptOff func(uuid string) []int

	health health
	// reopen, where set, tries for the checkpoint calls again, and reopened is the outcome of its last try.
	reopen   func() (Checkpoints, error)
	reopened atomic.Pointer[checkpointsOrError]
}

// Open loads NVIDIA's driver, which the binary is not linked against.
func Open() (*Driver, error) {
	library := nvml.New()
	if ret := library.Init(); ret != nvml.SUCCESS {
		return nil, fmt.Errorf("no NVIDIA driver was found (NVML: %w)", ret)
	}
	driver := &Driver{Library: library}
	driver.loadCheckpoints(libcuda.Name)
	// Temporal slices work without MPS, and spatial ones are told that it is missing.
	if program, err := FindProgram(); err != nil {
		driver.NoControl = err
	} else {
		driver.Control = program
	}
	return driver, nil
}

// InMIGMode ends the reason for which such a card is skipped.
const InMIGMode = "is in MIG mode; turn MIG off to slice it"

// Inventory is the cards that faas-slice manages on a machine.
type Inventory struct {
	GPUs []model.GPU
	// Skipped says which cards were left out, and why.
	Skipped []string
}

// Inventory lists the cards that a selection such as "0,1" or "GPU-…" names. An empty selection, or "all", takes all.
func (d *Driver) Inventory(selection string) (Inventory, error) {
	count, ret := d.Library.DeviceGetCount()
	if ret != nvml.SUCCESS {
		return Inventory{}, fmt.Errorf("counting GPUs: NVML: %w", ret)
	}
	wanted := strings.Fields(strings.ToLower(strings.ReplaceAll(selection, ",", " ")))
	all := len(wanted) == 0 || slices.Equal(wanted, []string{"all"})
	unmatched := slices.Clone(wanted)

	var inventory Inventory
	for index := range count {
		card, err := d.describe(index)
		names := func(name string) bool { return name == strconv.Itoa(index) || name == strings.ToLower(card.UUID) }
		unmatched = slices.DeleteFunc(unmatched, names)
		switch {
		case !all && !slices.ContainsFunc(wanted, names):
		case err != nil:
			inventory.Skipped = append(inventory.Skipped, fmt.Sprintf("GPU %d: %v", index, err))
		default:
			inventory.GPUs = append(inventory.GPUs, card)
		}
	}
	if !all && len(unmatched) > 0 {
		return inventory, fmt.Errorf("%q names none of this machine's %d GPUs; give indexes or UUIDs as nvidia-smi -L shows them",
			unmatched[0], count)
	}
	return inventory, nil
}

func (d *Driver) describe(index int) (model.GPU, error) {
	card := d.WithGate(model.GPU{Simulated: d.Simulated, NoMPS: d.Control == nil})
	device, ret := d.Library.DeviceGetHandleByIndex(index)
	if ret == nvml.SUCCESS {
		card.UUID, ret = device.GetUUID()
	}
	if ret == nvml.SUCCESS {
		card.Model, ret = device.GetName()
	}
	if ret != nvml.SUCCESS {
		return card, fmt.Errorf("NVML cannot read it: %w", ret)
	}
	if mode, _, ret := device.GetMigMode(); ret == nvml.SUCCESS && mode == nvml.DEVICE_MIG_ENABLE {
		return card, fmt.Errorf("%s %s", card.UUID, InMIGMode)
	}
	memory, err := memoryOf(device)
	if err != nil {
		return card, fmt.Errorf("NVML cannot read it: %w", err)
	}
	card.TotalMemory, card.Unified = memory.total, memory.unified
	card.Memory = max(memory.total-memory.reserved-Headroom, 0) / slice.MiB * slice.MiB
	return card, nil
}
