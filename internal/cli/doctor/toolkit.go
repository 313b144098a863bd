package doctor

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
)

// operatorToolkit is where NVIDIA's GPU Operator installs the container toolkit. The directory is not on PATH.
const operatorToolkit = "usr/local/nvidia/toolkit/nvidia-container-runtime"

// hasCDI reports whether a Container Device Interface (CDI) spec on this machine describes NVIDIA's GPUs.
func (m Machine) hasCDI() bool {
	// Errors are dropped: the patterns are well formed, and a spec that cannot be read describes no GPU.
	static, _ := fs.Glob(m.Files, "etc/cdi/*")
	generated, _ := fs.Glob(m.Files, "var/run/cdi/*")
	return slices.ContainsFunc(append(static, generated...), func(path string) bool {
		spec, _ := fs.ReadFile(m.Files, path)
		return strings.Contains(string(spec), "nvidia.com/gpu")
	})
}

// checkToolkit checks for NVIDIA's container toolkit. It looks only at files, so that it can name what is missing even
// when no container can be started. The argument is nil if no engine answers.
func (d *Doctor) checkToolkit(engine *container.Engine) finding {
	const (
		check   = "toolkit"
		install = "install nvidia-container-toolkit; " +
			"then, for Docker or containerd, run sudo nvidia-ctk runtime configure --runtime=<engine> and restart it"
	)
	m := d.Machine
	installed := m.firstOnPath("nvidia-ctk", "nvidia-container-runtime", "nvidia-container-runtime-hook") != "" ||
		m.fileExists(operatorToolkit)
	runtime := m.firstOnPath("docker", "podman", "containerd", "crio", "k3s")
	if engine != nil {
		runtime = engine.Name()
	}
	switch {
	case d.Driver.Simulated:
		return skip("simulated GPUs need no container toolkit", check)[0]
	case d.Containers.Engine == NoEngine:
		return skip("--engine is none", check)[0]
	case !installed && m.inContainer():
		return pass(check, "its programs cannot be seen from a container, but this one was given the driver, "+
			"which is the toolkit's job")
	case !installed && runtime == "":
		return warn(check,
			"there is no container engine and no NVIDIA container toolkit, so only image: host can use a GPU", install)
	case !installed:
		return fail(check, "NVIDIA's container toolkit is missing, so "+runtime+" cannot give a container a GPU", install)
	case runtime == "podman" && !m.hasCDI():
		return fail(check, "Podman has no CDI specification of nvidia.com/gpu",
			"sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml")
	}
	return pass(check, "NVIDIA's container toolkit is installed")
}
