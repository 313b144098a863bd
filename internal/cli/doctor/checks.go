package doctor

import (
	"errors"
	"fmt"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
)

// defaultMPSSocket is where CUDA looks for a daemon when a process is told of none, as a temporal replica is not.
const defaultMPSSocket = "tmp/nvidia-mps/control"

const cureFault = "look for Xid errors in dmesg and reboot, or leave the card out with --gpus"

// NoDriver adds the cure to the error of a driver that could not be opened.
func NoDriver(err error, m Machine) error {
	if m.inContainer() {
		return fmt.Errorf("%w; install NVIDIA's driver and container toolkit on the host, and start this container with the GPUs "+
			"(the chart's gpus.runtimeClassName, or docker run --gpus all)", err)
	}
	return fmt.Errorf("%w; install NVIDIA's driver, %d or later, and see that nvidia-smi lists the card", err, cuda13Branch)
}

func (d *Doctor) checkMPS() finding {
	const check = "MPS"
	if d.Driver.Control == nil {
		return fail(check, fmt.Sprintf("spatial slices cannot run: %v", d.Driver.NoControl),
			"install both of MPS's programs, of the driver's own version; a container also needs compute in NVIDIA_DRIVER_CAPABILITIES")
	}
	if d.foreignMPS() {
		return warn(check, "/"+defaultMPSSocket+" belongs to another MPS daemon; a temporal host process would join it, and could not be held",
			"stop it with: echo quit | nvidia-cuda-mps-control; if it is dead already, delete that folder")
	}
	return pass(check, "its control program and its server are there")
}

func (d *Doctor) foreignMPS() bool { return !d.Driver.Simulated && d.Machine.has(defaultMPSSocket) }

// cudaSystemNotReady is what cuInit gives on a machine with NVSwitches until their fabric is up.
const cudaSystemNotReady = 802

// cudaFailure gives the error of cuInit, or nil where that has not failed.
func (d *Doctor) cudaFailure() *gpu.InitError {
	failed, _ := errors.AsType[*gpu.InitError](d.Driver.NoCheckpoints)
	return failed
}

func (d *Doctor) checkCheckpoints() finding {
	const check = "checkpoints"
	if failed := d.cudaFailure(); failed != nil {
		cure := "unset CUDA_VISIBLE_DEVICES, see that this user can open /dev/nvidia* and that nvidia-uvm is loaded, and reboot after a driver upgrade"
		if failed.Code == cudaSystemNotReady {
			cure = "install the nvidia-fabricmanager of the driver's own version, start it, and run doctor again once the fabric is up"
		}
		return fail("CUDA", "no program can use it: "+failed.Error(), cure)
	}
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
			findings = append(findings, fail("driver", why, cureFault))
		}
	}
	return findings
}

func (d *Doctor) checkComputeMode(card model.GPU) finding {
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
