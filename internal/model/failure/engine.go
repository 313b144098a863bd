package failure

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// engineError matches how Docker and Podman begin their own errors. A function's may begin with "Error: " too.
	engineError = regexp.MustCompile(`^(docker|Error): `)
	// runtimeError matches those among them that are surely the engine's.
	runtimeError = regexp.MustCompile(`^docker: Error response from daemon|^Error: .*(OCI runtime|\b(runc|crun)\b)`)
	// usageHint matches the line that Docker adds to each of its errors.
	usageHint = regexp.MustCompile(`^(See|Run) 'docker run --help'`)
	// noExec matches how container runtimes report a command that they cannot run.
	noExec = regexp.MustCompile(`^exec \S+: |process.*: exec: |executable file .*not found in \$PATH|no command (specified|or entrypoint)`)
)

// gpuErrors are the errors of an engine that cannot give a container its GPU. The first that matches counts.
var gpuErrors = []struct {
	said        *regexp.Regexp
	cause, cure string
}{
	{
		regexp.MustCompile(`libnvidia-ml\.so|(?i)driver not loaded`),
		"NVIDIA's container toolkit cannot load the driver",
		"install NVIDIA's driver where the container engine runs, and see that nvidia-smi works there; Docker Desktop for Linux has no GPUs",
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
		regexp.MustCompile(`could not select device driver|failed to discover GPU vendor|nvidia-container-runtime-hook.*not found`),
		"Docker has no way to give a container a GPU",
		"install nvidia-container-toolkit, and restart Docker",
	},
	{
		regexp.MustCompile(`unresolvable CDI devices`),
		"no CDI specification on its machine names its GPU",
		"on one machine, run sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml; in a cluster, see docs/gpu-operator.md",
	},
}

// NoGPU reads an engine's error for why it could not give a container its GPU. Known is false for any other error.
func NoGPU(said string) (cause, cure string, known bool) {
	for _, gpuError := range gpuErrors {
		if gpuError.said.MatchString(said) {
			return gpuError.cause, gpuError.cure, true
		}
	}
	return "", "", false
}

// NotStarted is a container that its runtime could not start. Said is the runtime's error.
func NotStarted(said string) Failure {
	if cause, cure, known := NoGPU(said); known {
		return Failure{Other, "its container could not be started, as " + cause + "; " + cure + ": " + Excerpt(said)}
	}
	if noExec.MatchString(said) {
		return NoCommand(said)
	}
	return Failure{Other, "its container could not be started: " + Excerpt(said)}
}

// engineSaid gives what may be the engine's error among a container's last lines, or "". Such an error runs over
// several lines where it quotes a hook, and the cause is then in the last of them.
func engineSaid(lines []string) string {
	first := slices.IndexFunc(lines, engineError.MatchString)
	if first < 0 {
		return ""
	}
	said := slices.DeleteFunc(slices.Clone(lines[first:]), usageHint.MatchString)
	return Excerpt(strings.TrimSpace(strings.Join(said, " ")))
}

// Excerpt fits another program's words into a status. Text that is too long loses its middle, since a chain of
// wrapped errors has its cause at the end.
func Excerpt(said string) string {
	const head, gap, tail = 500, " … ", 1000
	runes := []rune(said)
	if len(runes) <= head+len(gap)+tail {
		return said
	}
	return string(runes[:head]) + gap + string(runes[len(runes)-tail:])
}
