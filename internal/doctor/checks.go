package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/placement"
)

// defaultMPSSocket is where CUDA looks for a daemon when a process is told of none, as a temporal replica is not.
const defaultMPSSocket = "tmp/nvidia-mps/control"

// NoDriver adds the cure to the error of a driver that could not be opened.
func NoDriver(err error, m Machine) error {
	if m.inContainer() {
		return fmt.Errorf("%w; install NVIDIA's driver and container toolkit on the host, and start this container with the GPUs "+
			"(the chart's gpus.runtimeClassName, or docker run --gpus all)", err)
	}
	return fmt.Errorf("%w; install NVIDIA's driver, 570 or later, and see that nvidia-smi lists the card", err)
}

func (d *Doctor) checkDriver(cards gpu.Inventory) finding {
	const check = "driver"
	if len(cards.GPUs)+len(cards.Skipped) == 0 {
		return fail(check, "it shows no GPU", "see that nvidia-smi -L lists the card; in a container, set NVIDIA_VISIBLE_DEVICES=all")
	}
	if library, tells := d.Driver.Library.(interface{ SystemGetDriverVersion() (string, nvml.Return) }); tells {
		if version, ret := library.SystemGetDriverVersion(); ret == nvml.SUCCESS {
			return pass(check, "version %s", version)
		}
	}
	return pass(check, "it answers")
}

func (d *Doctor) checkMPS() finding {
	const check = "MPS"
	if d.Driver.Control == nil {
		return fail(check, "nvidia-cuda-mps-control is not on PATH, so spatial slices cannot run",
			"install the driver's package that has it (on Ubuntu, nvidia-compute-utils-<version>); "+
				"a container also needs compute in NVIDIA_DRIVER_CAPABILITIES")
	}
	if d.foreignMPS() {
		return warn(check, "/"+defaultMPSSocket+" belongs to another MPS daemon; a temporal host process would join it, and could not be held",
			"stop it with: echo quit | nvidia-cuda-mps-control; if it is dead already, delete that folder")
	}
	return pass(check, "its control program is there")
}

func (d *Doctor) foreignMPS() bool { return !d.Driver.Simulated && d.Machine.has(defaultMPSSocket) }

func (d *Doctor) checkCheckpoints() finding {
	const check = "checkpoints"
	if d.Driver.Checkpoints == nil {
		return fail(check, fmt.Sprintf("time shares are not enforced, and nothing parks: %v", d.Driver.NoCheckpoints),
			"install driver 570 or later with its libcuda.so.1, and unset CUDA_VISIBLE_DEVICES; "+
				"a container also needs compute in NVIDIA_DRIVER_CAPABILITIES")
	}
	return pass(check, "the driver has the calls that hold and park a process")
}

// checkLeftOut fails for each card that was asked for, and that a provider would not use.
func checkLeftOut(cards gpu.Inventory) (findings []finding) {
	for _, why := range cards.Skipped {
		if strings.HasSuffix(why, gpu.InMIGMode) {
			findings = append(findings, fail("MIG", why, "sudo nvidia-smi -i <index> -mig 0, or leave the card out with --gpus"))
		} else {
			findings = append(findings, fail("driver", why, "look for Xid errors in dmesg and reboot, or leave the card out with --gpus"))
		}
	}
	return findings
}

func (d *Doctor) checkComputeMode(card placement.GPU) finding {
	const check = "compute mode"
	device, ret := d.Driver.Library.DeviceGetHandleByUUID(card.UUID)
	var mode nvml.ComputeMode
	if ret == nvml.SUCCESS {
		mode, ret = device.GetComputeMode()
	}
	cure := fmt.Sprintf("sudo nvidia-smi -i %s -c DEFAULT", card.UUID)
	switch {
	case ret != nvml.SUCCESS:
		return fail(check, fmt.Sprintf("NVML cannot read it: %v", ret), "see that nvidia-smi -q -d COMPUTE shows it, and look for Xid errors in dmesg")
	case mode == nvml.COMPUTEMODE_DEFAULT:
		return pass(check, "Default")
	case mode == nvml.COMPUTEMODE_PROHIBITED:
		return fail(check, "Prohibited, so no process can use the card", cure)
	}
	return fail(check, "Exclusive, so temporal replicas cannot share the card", cure)
}

// checkNeighbours tells whether tenants may run on the card: they would slow its replicas, and take memory that is booked.
func (d *Doctor) checkNeighbours(card placement.GPU) (findings []finding, free bool) {
	const check = "neighbours"
	all := []string{smShare, memoryCap, timeShare, wakeTime}
	others, err := d.Driver.Processes(card.UUID)
	if err != nil {
		return append([]finding{fail(check, err.Error(), "see that nvidia-smi lists the card's processes; memory caps are watched through that list")},
			skip("cannot tell who else is on the card", all...)...), false
	}
	room := card.Memory
	for _, used := range others {
		room -= used
	}
	inUse := fmt.Sprintf("other processes are on the card, with the PIDs %v", slices.Sorted(maps.Keys(others)))
	switch {
	case len(others) > 0 && !d.MeasureBusy:
		return append([]finding{warn(check, inUse, "stop them, or pass --measure-busy, which slows them and takes GPU memory for a while")},
			skip("the card is in use", all...)...), false
	case room < 2*askedMemory:
		// With less, a refusal could be the card's and not the cap's.
		return skip(fmt.Sprintf("needs %s of free GPU memory, and the card has %s", 2*askedMemory, max(room, 0)), all...), false
	case len(others) > 0:
		return []finding{warn(check, inUse, "stop them for figures that their work does not blur")}, true
	}
	return []finding{pass(check, "no other process is on the card")}, true
}
