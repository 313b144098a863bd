package function

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// These environment variables confine a replica to its slice and describe the slice to it. Only faas-slice may set
// them.
const (
	EnvCUDADevices    = "CUDA_VISIBLE_DEVICES"
	EnvNVIDIADevices  = "NVIDIA_VISIBLE_DEVICES"
	EnvMPSPipes       = "CUDA_MPS_PIPE_DIRECTORY"
	EnvMPSThreads     = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
	EnvMPSMemory      = "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"
	EnvMemoryBytes    = "FAAS_SLICE_GPU_MEM_BYTES"
	EnvMemoryFraction = "FAAS_SLICE_GPU_MEM_FRACTION"
	// EnvSimulated is "1" on a simulated GPU, where a model server will find no real GPU and may run on the CPU.
	EnvSimulated = "FAAS_SLICE_GPU_SIMULATED"
)

var sliceVariables = []string{
	EnvCUDADevices, EnvNVIDIADevices, EnvMPSPipes, EnvMPSThreads, EnvMPSMemory, EnvMemoryBytes, EnvMemoryFraction,
	EnvSimulated,
}

// CheckEnvName refuses the name of a variable that only faas-slice may set, that was meant as an annotation, or that is
// invalid.
func CheckEnvName(name string) error {
	if slices.Contains(folderVariables, name) {
		return refusal.Invalid("envVars: %s is set by faas-slice; "+
			"remove it, and ask for the folder with the annotation %s or %s", name, KeyModel, KeyCache)
	}
	if slices.Contains(sliceVariables, name) {
		return refusal.Invalid("envVars: %s is set by faas-slice; "+
			"remove it, and ask for a GPU with the annotations %s and %s",
			name, slice.KeyRequest, slice.KeyMemory)
	}
	if strings.Contains(name, "/") {
		if closest, ours := closestOwnKey(name); ours {
			return refusal.Invalid("envVars: %.80q is not read from the environment; write %s under annotations",
				name, closest)
		}
	}
	if len(validation.IsRelaxedEnvVarName(name)) > 0 {
		return refusal.Invalid("envVars: %.80q is not a variable's name; use printable ASCII without \"=\"", name)
	}
	return nil
}

func checkEnv(env map[string]string) error {
	for _, name := range sortedKeys(env) {
		if err := CheckEnvName(name); err != nil {
			return err
		}
		if strings.ContainsRune(env[name], 0) {
			return refusal.Invalid("envVars: the value of %s holds a NUL byte, which no process can be given; encode it",
				name)
		}
	}
	return nil
}
