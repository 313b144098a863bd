package doctor

import (
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
)

// defaultMPSSocket is where CUDA looks for an MPS daemon when a process's environment names none, which is the case for
// a temporal replica. The path is relative to Machine.Files.
const defaultMPSSocket = "tmp/nvidia-mps/control"

const remedyGPUFault = "look for Xid errors in dmesg and reboot, or leave the card out with --gpus"

// NoDriver adds advice on installing NVIDIA's driver to the error from opening the driver.
func NoDriver(err error, m Machine) error {
	if m.inContainer() {
		return fmt.Errorf("%w; install NVIDIA's driver and container toolkit on the host, "+
			"and start this container with the GPUs "+
			"(the chart's gpus.runtimeClassName, or docker run --gpus all)", err)
	}
	return fmt.Errorf("%w; install NVIDIA's driver, %d or later, and see that nvidia-smi lists the card", err, cuda13Branch)
}

func (d *Doctor) checkMPS() finding {
	const check = "MPS"
	if d.Driver.Control == nil {
		return fail(check, fmt.Sprintf("spatial slices cannot run: %v", d.Driver.NoControl),
			"install both of MPS's programs, of the driver's own version; "+
				"a container also needs compute in NVIDIA_DRIVER_CAPABILITIES")
	}
	if d.hasForeignMPSDaemon() {
		return warn(check, "/"+defaultMPSSocket+" belongs to another MPS daemon; "+
			"a temporal host process would join it, and could not be held",
			"stop it with: echo quit | nvidia-cuda-mps-control; if it is dead already, delete that folder")
	}
	return pass(check, "its control program and its server are there")
}

// hasForeignMPSDaemon reports whether an MPS daemon that faas-slice did not start has its socket at CUDA's default
// path.
func (d *Doctor) hasForeignMPSDaemon() bool {
	return !d.Driver.Simulated && d.Machine.fileExists(defaultMPSSocket)
}

// cudaSystemNotReady is the error code that cuInit returns on a machine with NVSwitches until their fabric is up.
const cudaSystemNotReady = 802

// cudaFailure returns the error of cuInit, or nil if cuInit has not failed.
func (d *Doctor) cudaFailure() *gpu.InitError {
	initErr, _ := errors.AsType[*gpu.InitError](d.Driver.NoCheckpoints) // Any other error gives nil.
	return initErr
}

// checkCheckpoints checks that CUDA starts, and that the driver has the checkpoint calls that pause and park a process.
func (d *Doctor) checkCheckpoints() finding {
	const check = "checkpoints"
	if initErr := d.cudaFailure(); initErr != nil {
		remedy := "unset CUDA_VISIBLE_DEVICES, " +
			"see that this user can open /dev/nvidia* and that nvidia-uvm is loaded, and reboot after a driver upgrade"
		if initErr.Code == cudaSystemNotReady {
			remedy = "install the nvidia-fabricmanager of the driver's own version, start it, " +
				"and run doctor again once the fabric is up"
		}
		return fail("CUDA", "no program can use it: "+initErr.Error(), remedy)
	}
	if d.Driver.Checkpoints == nil {
		return fail(check, fmt.Sprintf("time shares are not enforced, and nothing parks: %v", d.Driver.NoCheckpoints),
			"install driver 570 or later with its libcuda.so.1, and unset CUDA_VISIBLE_DEVICES; "+
				"a container also needs compute in NVIDIA_DRIVER_CAPABILITIES")
	}
	return pass(check, "the driver has the calls that hold and park a process")
}

// checkSkippedGPUs returns a failure for each GPU that was selected but that a provider would refuse to use.
func checkSkippedGPUs(cards gpu.Inventory) (findings []finding) {
	for _, why := range cards.Skipped {
		if errors.Is(why, gpu.ErrMIGMode) {
			findings = append(findings,
				fail("MIG", why.Error(), "sudo nvidia-smi -i <index> -mig 0, or leave the card out with --gpus"))
		} else {
			findings = append(findings, fail("driver", why.Error(), remedyGPUFault))
		}
	}
	return findings
}

// checkComputeMode checks that the GPU's compute mode lets several processes use the GPU at once.
func (d *Doctor) checkComputeMode(card model.GPU) finding {
	const check = "compute mode"
	device, ret := d.Driver.Library.DeviceGetHandleByUUID(card.UUID)
	var mode nvml.ComputeMode
	if ret == nvml.SUCCESS {
		mode, ret = device.GetComputeMode()
	}
	remedy := fmt.Sprintf("sudo nvidia-smi -i %s -c DEFAULT", card.UUID)
	switch {
	case ret != nvml.SUCCESS:
		return fail(check, fmt.Sprintf("NVML cannot read it: %v", ret),
			"see that nvidia-smi -q -d COMPUTE shows it, and look for Xid errors in dmesg")
	case mode == nvml.COMPUTEMODE_DEFAULT:
		return pass(check, "Default")
	case mode == nvml.COMPUTEMODE_PROHIBITED:
		return fail(check, "Prohibited, so no process can use the card", remedy)
	}
	return fail(check, "Exclusive, so temporal replicas cannot share the card", remedy)
}
