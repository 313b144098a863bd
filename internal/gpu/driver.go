// Package gpu manages the NVIDIA GPUs of one machine. It lists them, runs MPS (NVIDIA's Multi-Process Service) for
// them, keeps replicas within their slices, and parks and wakes replicas.
//
// A spatial slice runs at the same time as its neighbours, under limits that MPS applies. A temporal slice takes turns
// with its neighbours, and the gate pauses it between turns. Parking moves a replica's GPU memory to host memory,
// by the driver's checkpoint calls or by a call to the replica's own server. Start reading at Enforcer.
//
// Simulated GPUs replace Library, Control and Checkpoints, and all the code above those interfaces runs unchanged.
package gpu

import (
	"errors"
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

// Headroom is the memory of each GPU that is never booked for replicas. The MPS server's own CUDA context uses it.
const Headroom = 512 * slice.MiB

// Library is the part of NVML that finds devices and subscribes to their fault events.
type Library interface {
	DeviceGetCount() (int, nvml.Return)
	DeviceGetHandleByIndex(index int) (nvml.Device, nvml.Return)
	DeviceGetHandleByUUID(uuid string) (nvml.Device, nvml.Return)
	EventSetCreate() (nvml.EventSet, nvml.Return)
}

// Driver gives access to a machine's GPUs, through NVML, MPS and CUDA's checkpoint calls.
type Driver struct {
	Library Library
	// Control is nil if MPS is not installed. On real GPUs it is a Program.
	Control Control
	// NoControl says what is missing when Control is nil.
	NoControl error
	// Checkpoints is nil if the checkpoint calls were unavailable when the driver was opened. They may become available
	// later, which CurrentCheckpoints takes into account.
	Checkpoints Checkpoints
	// NoCheckpoints says why Checkpoints is nil.
	NoCheckpoints error
	// Simulated is true if the GPUs come from package simulated.
	Simulated bool
	// ProcessesWithoutContext is set only for simulated GPUs. It lists the processes that simulate a failure to create
	// a CUDA context on a GPU. Only those processes count as being off the GPU, because a simulated GPU also misses any
	// process whose environment it cannot read.
	ProcessesWithoutContext func(uuid string) []int

	health   health
	topology topology
	// reopen tries again to load the checkpoint calls. It is nil unless cuInit failed when the driver was opened.
	reopen func() (Checkpoints, error)
	// reopened is the outcome of the last call to reopen.
	reopened atomic.Pointer[checkpointsOrError]
}

// Open loads NVIDIA's driver libraries at run time. The binary is not linked against them.
func Open() (*Driver, error) {
	library := nvml.New()
	if ret := library.Init(); ret != nvml.SUCCESS {
		return nil, fmt.Errorf("no NVIDIA driver was found (NVML: %w)", ret)
	}
	driver := &Driver{Library: library}
	driver.loadCheckpoints(libcuda.Name)
	// A missing MPS is no error here: temporal slices work without it, and spatial slices are refused with the reason.
	if program, err := FindProgram(); err != nil {
		driver.NoControl = err
	} else {
		driver.Control = program
	}
	return driver, nil
}

// ErrMIGMode is wrapped by the error of a GPU that was skipped for being in MIG mode.
var ErrMIGMode = errors.New("is in MIG mode; turn MIG off to slice it")

// Inventory lists the GPUs that faas-slice manages on a machine.
type Inventory struct {
	GPUs []model.GPU
	// Skipped has an error for each GPU that was left out, which names the GPU and says why.
	Skipped []error
}

// SkipMessages gives the text of each error in Skipped.
func (i Inventory) SkipMessages() (messages []string) {
	for _, err := range i.Skipped {
		messages = append(messages, err.Error())
	}
	return messages
}

// Inventory lists the GPUs that a selection such as "0,1" or "GPU-…" names. An empty selection, or "all", selects every GPU.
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
		namesCard := func(name string) bool { return name == strconv.Itoa(index) || name == strings.ToLower(card.UUID) }
		unmatched = slices.DeleteFunc(unmatched, namesCard)
		switch {
		case !all && !slices.ContainsFunc(wanted, namesCard):
			continue
		case err != nil:
			inventory.Skipped = append(inventory.Skipped, fmt.Errorf("GPU %d: %w", index, err))
		default:
			inventory.GPUs = append(inventory.GPUs, card)
		}
	}
	d.addLinks(inventory.GPUs)
	if !all && len(unmatched) > 0 {
		return inventory, fmt.Errorf("%q names none of this machine's %d GPUs; "+
			"give indexes or UUIDs as nvidia-smi -L shows them", unmatched[0], count)
	}
	return inventory, nil
}

// describe reads the GPU at an NVML index. With an error, it still returns the fields that it could read.
func (d *Driver) describe(index int) (model.GPU, error) {
	card := d.WithGateStatus(model.GPU{Simulated: d.Simulated, NoMPS: d.Control == nil})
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
		return card, fmt.Errorf("%s %w", card.UUID, ErrMIGMode)
	}
	memory, err := memoryOf(device)
	if err != nil {
		return card, fmt.Errorf("NVML cannot read it: %w", err)
	}
	card.TotalMemory, card.Unified = memory.total, memory.unified
	card.Memory = max(memory.total-memory.reserved-Headroom, 0) / slice.MiB * slice.MiB
	return card, nil
}
