package doctor

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
)

const engineCheck = "engine"

// NoEngine is the value of Containers.Engine that skips all the container checks.
const NoEngine = "none"

// Containers says how the provider would run a replica's container.
type Containers struct {
	// Engine is "docker", "podman" or NoEngine. If it is empty, the first engine that answers is used.
	Engine string
	// Image, if set, is run in place of the throwaway image that the doctor would build.
	Image string
	// Users decides which UID a container runs as.
	Users container.Users
}

// openEngine returns the container engine that the provider would use, or nil if no container can be tried.
func (d *Doctor) openEngine() (*container.Engine, []finding) {
	requested, installed := d.Containers.Engine, d.Machine.firstOnPath("docker", "podman")
	switch {
	case requested == NoEngine:
		return nil, skip("--engine is none", engineCheck)
	case requested == "" && installed == "" && d.Machine.inPod():
		return nil, skip("a pod cannot start a container, so the node's runtime is not tried; "+
			"deploy a function with a slice, and read its status", engineCheck)
	case requested == "" && installed == "":
		return nil, []finding{warn(engineCheck,
			"neither docker nor podman is on PATH, so faas-slice local can run only image: host",
			"install one of them; for a cluster's node, run doctor in the agent's pod")}
	}

	// container.Open removes the containers that its owner has left behind, so each run uses a unique owner name.
	owner := "doctor-" + strings.ToLower(rand.Text()[:8])
	engine, err := container.Open(requested, owner)
	if err != nil {
		return nil, []finding{fail(engineCheck, "no container can run: "+err.Error(), remedyForEngineError(err))}
	}
	findings := []finding{pass(engineCheck, "%s answers", engine.Program)}
	if requested == "" && installed != engine.Name() {
		if _, err := container.Open(installed, owner); err != nil {
			findings = append(findings, warn(engineCheck,
				fmt.Sprintf("%s is passed over, so replicas will not find the images that it builds: %v", installed, err),
				remedyForEngineError(err)+"; or choose the other with --engine "+engine.Name()))
		}
	}
	return engine, findings
}

// skipImageCommand reports that the command of the user's image was never run, so that a clean report is not taken as
// proof that the image's server works.
func (d *Doctor) skipImageCommand() []finding {
	if d.Containers.Image == "" {
		return nil
	}
	return skip("the image's own command is not run, so it may yet listen on 127.0.0.1 alone or fall back to the CPU; "+
		"deploy it, and read the function's status", "server")
}

// remedyForEngineError chooses advice by the text of the engine client's error, because the client exits with the same
// code for every cause.
func remedyForEngineError(err error) string {
	if strings.Contains(strings.ToLower(err.Error()), "permission denied") {
		return "give this user the engine's socket " +
			"(for Docker: sudo usermod -aG docker $USER, and log in again), or run as root"
	}
	return "install the engine and start it (for Docker: sudo systemctl start docker), " +
		"until docker ps or podman ps works for this user"
}
