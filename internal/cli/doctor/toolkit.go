package doctor

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
)

// operatorToolkit is where NVIDIA's GPU Operator installs the toolkit, which is on no PATH.
const operatorToolkit = "usr/local/nvidia/toolkit/nvidia-container-runtime"

func (m Machine) has(path string) bool {
	_, err := fs.Stat(m.Files, path)
	return err == nil
}

// program gives the first of these that is on PATH, or "".
func (m Machine) program(names ...string) string {
	for _, name := range names {
		if _, err := m.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}

func (m Machine) inPod() bool { return m.Getenv("KUBERNETES_SERVICE_HOST") != "" }

func (m Machine) inContainer() bool {
	return m.inPod() || m.has(".dockerenv") || m.has("run/.containerenv")
}

// hasCDI tells whether NVIDIA's cards are described for an engine that goes by the Container Device Interface.
func (m Machine) hasCDI() bool {
	lasting, _ := fs.Glob(m.Files, "etc/cdi/*")
	generated, _ := fs.Glob(m.Files, "var/run/cdi/*")
	return slices.ContainsFunc(append(lasting, generated...), func(path string) bool {
		spec, _ := fs.ReadFile(m.Files, path)
		return strings.Contains(string(spec), "nvidia.com/gpu")
	})
}

// checkToolkit looks at files alone, so that it can name what is missing even where no container is started.
// Engine is nil where none answers.
func (d *Doctor) checkToolkit(engine *container.Engine) finding {
	const (
		check   = "toolkit"
		install = "install nvidia-container-toolkit; then, for Docker or containerd, run sudo nvidia-ctk runtime configure --runtime=<engine> and restart it"
	)
	m := d.Machine
	installed := m.program("nvidia-ctk", "nvidia-container-runtime", "nvidia-container-runtime-hook") != "" || m.has(operatorToolkit)
	runtime := m.program("docker", "podman", "containerd", "crio", "k3s")
	if engine != nil {
		runtime = engine.Name()
	}
	switch {
	case d.Driver.Simulated:
		return skip("simulated GPUs need no container toolkit", check)[0]
	case d.Containers.Engine == NoEngine:
		return skip("--engine is none", check)[0]
	case !installed && m.inContainer():
		return pass(check, "its programs cannot be seen from a container, but this one was given the driver, which is the toolkit's job")
	case !installed && runtime == "":
		return warn(check, "there is no container engine and no NVIDIA container toolkit, so only image: host can use a GPU", install)
	case !installed:
		return fail(check, "NVIDIA's container toolkit is missing, so "+runtime+" cannot give a container a GPU", install)
	case runtime == "podman" && !m.hasCDI():
		return fail(check, "Podman has no CDI specification of nvidia.com/gpu", "sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml")
	}
	return pass(check, "NVIDIA's container toolkit is installed")
}
