package failure

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// engineError matches the start of Docker's and Podman's own errors. A function's output may start with "Error: "
	// too.
	engineError = regexp.MustCompile(`^(docker|Error): `)
	// runtimeError matches only the errors that certainly come from the engine, and not from the function.
	runtimeError = regexp.MustCompile(`^docker: Error response from daemon|^Error: .*(OCI runtime|\b(runc|crun)\b)`)
	// usageHint matches the line that Docker adds to each of its errors.
	usageHint = regexp.MustCompile(`^(See|Run) 'docker run --help'`)
	// cannotExec matches how container runtimes report a command that they cannot run.
	cannotExec = regexp.MustCompile(
		`^exec \S+: |process.*: exec: |executable file .*not found in \$PATH|no command (specified|or entrypoint)`)
)

// gpuErrors lists the errors of a container engine that cannot give a container its GPU. The first match is used.
var gpuErrors = []struct {
	message       *regexp.Regexp
	cause, remedy string
}{
	{
		regexp.MustCompile(`libnvidia-ml\.so|(?i)driver not loaded`),
		"NVIDIA's container toolkit cannot load the driver",
		"install NVIDIA's driver where the container engine runs, and see that nvidia-smi works there; " +
			"Docker Desktop for Linux has no GPUs",
	},
	{
		regexp.MustCompile(`(?i)driver/library version mismatch`),
		"NVIDIA's driver has been upgraded, and the old kernel module is still loaded",
		"restart the machine",
	},
	{
		regexp.MustCompile(`unsatisfied condition: cuda`),
		"its image needs a newer CUDA than the driver has",
		"upgrade NVIDIA's driver (CUDA 13 needs 580), or use an image that is built for an older CUDA",
	},
	{
		regexp.MustCompile(
			`could not select device driver|failed to discover GPU vendor|nvidia-container-runtime-hook.*not found`),
		"Docker has no way to give a container a GPU",
		"install nvidia-container-toolkit, and restart Docker",
	},
	{
		regexp.MustCompile(`unresolvable CDI devices`),
		"no CDI specification on its machine names its GPU",
		"on one machine, run sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml; " +
			"in a cluster, see docs/gpu-operator.md",
	},
}

// ExplainGPUError recognizes a container engine's error about giving a container its GPU, and returns the cause and how to fix
// it. For any other error, known is false.
func ExplainGPUError(message string) (cause, remedy string, known bool) {
	for _, gpuError := range gpuErrors {
		if gpuError.message.MatchString(message) {
			return gpuError.cause, gpuError.remedy, true
		}
	}
	return "", "", false
}

// NotStarted returns the failure of a container that its runtime could not start, given the runtime's error message.
func NotStarted(message string) Failure {
	if cause, remedy, known := ExplainGPUError(message); known {
		return Failure{Other, "its container could not be started, as " + cause + "; " + remedy + ": " + Excerpt(message)}
	}
	if cannotExec.MatchString(message) {
		return NoCommand(message)
	}
	return Failure{Other, "its container could not be started: " + Excerpt(message)}
}

// engineErrorText returns the text in a container's output that may be the engine's own error, or "". It joins the
// following lines too, because an error that quotes a runtime hook has its cause in the last line.
func engineErrorText(lines []string) string {
	first := slices.IndexFunc(lines, engineError.MatchString)
	if first < 0 {
		return ""
	}
	message := slices.DeleteFunc(slices.Clone(lines[first:]), usageHint.MatchString)
	return Excerpt(strings.TrimSpace(strings.Join(message, " ")))
}

// Excerpt shortens another program's message to fit into a status. A message that is too long loses its middle, since a
// chain of wrapped errors has its cause at the end.
func Excerpt(message string) string {
	const head, gap, tail = 500, " … ", 1000
	runes := []rune(message)
	if len(runes) <= head+len(gap)+tail {
		return message
	}
	return string(runes[:head]) + gap + string(runes[len(runes)-tail:])
}
