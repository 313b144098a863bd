package doctor

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

const (
	driverCheck = "driver"
	// checkpointsBranch is the first driver branch whose libcuda has the checkpoint calls.
	checkpointsBranch = 570
	// cuda13Branch is the first driver branch that runs programs built with CUDA 13.
	cuda13Branch = 580
	// versionWithLockBug is a driver whose cuCheckpointProcessLock is reported to kill large programs, but not small
	// ones. See https://github.com/NVIDIA/cuda-checkpoint/issues/58.
	versionWithLockBug = "610.57.04"
)

// versionedLibrary is an NVML library that can report the driver's version. The simulated library cannot.
type versionedLibrary interface {
	SystemGetDriverVersion() (string, nvml.Return)
}

func (d *Doctor) checkDriver(cards gpu.Inventory) finding {
	if len(cards.GPUs)+len(cards.Skipped) == 0 {
		return fail(driverCheck, "it shows no GPU",
			"see that nvidia-smi -L lists the card; in a container, set NVIDIA_VISIBLE_DEVICES=all")
	}
	library, hasVersion := d.Driver.Library.(versionedLibrary)
	if !hasVersion {
		return pass(driverCheck, "it answers")
	}
	version, ret := library.SystemGetDriverVersion()
	if ret != nvml.SUCCESS {
		return fail(driverCheck, fmt.Sprintf("NVML cannot read its version: %v", ret),
			"see that nvidia-smi runs; reboot if the driver has just been upgraded")
	}
	return judgeDriverVersion(version)
}

// judgeDriverVersion reports what would not work with a driver version such as "580.95.05". Running the doctor's test
// tenant cannot reveal these problems, because the tenant is small and needs no CUDA runtime.
func judgeDriverVersion(version string) finding {
	upgrade := fmt.Sprintf("install driver %d or later", cuda13Branch)
	major, _, _ := strings.Cut(version, ".")
	branch, err := strconv.Atoi(major)
	switch {
	case err != nil:
		return warn(driverCheck, fmt.Sprintf("its version, %q, has no known form", version),
			fmt.Sprintf("see that it is %d or later", cuda13Branch))
	case branch < checkpointsBranch:
		return fail(driverCheck, fmt.Sprintf("version %s is older than %d, so it cannot enforce time shares, "+
			"park replicas or run CUDA 13 builds",
			version, checkpointsBranch), upgrade)
	case branch < cuda13Branch:
		return warn(driverCheck, fmt.Sprintf("version %s cannot run CUDA 13 builds, "+
			"which are the defaults of PyTorch 2.11 and vLLM", version),
			upgrade+", or use CUDA 12 builds in your images")
	case version == versionWithLockBug:
		return warn(driverCheck, fmt.Sprintf("version %s is reported to kill a large program when it is locked, "+
			"as temporal and parking replicas are; "+
			"the doctor's small tenant may survive that", version),
			"install another driver, such as one of the 580 branch, "+
				"or use faas-slice/sharing: spatial without faas-slice/park-after")
	}
	return pass(driverCheck, "version %s", version)
}
