package doctor

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
)

const engineCheck = "engine"

// NoEngine is the value of Containers.Engine that leaves containers untried.
const NoEngine = "none"

// Containers says how the provider would run a replica's container.
type Containers struct {
	// Engine is the engine's program, or empty for the first that answers.
	Engine string
	// Image replaces the throwaway image where it is set.
	Image string
	Users container.Users
}

// openEngine gives the engine that the provider would use, or nil where containers cannot be tried.
func (d *Doctor) openEngine() (*container.Engine, []finding) {
	named, installed := d.Containers.Engine, d.Machine.program("docker", "podman")
	switch {
	case named == NoEngine:
		return nil, skip("--engine is none", engineCheck)
	case named == "" && installed == "" && d.Machine.inPod():
		return nil, skip("a pod cannot start a container, so the node's runtime is not tried; "+
			"deploy a function with a slice, and read its status", engineCheck)
	case named == "" && installed == "":
		return nil, []finding{warn(engineCheck, "neither docker nor podman is on PATH, so faas-slice local can run only image: host",
			"install one of them; for a cluster's node, run doctor in the agent's pod")}
	}

	// Opening an engine removes its owner's containers, so each run is an owner of its own.
	owner := "doctor-" + strings.ToLower(rand.Text()[:8])
	engine, err := container.Open(named, owner)
	if err != nil {
		return nil, []finding{fail(engineCheck, "no container can run: "+err.Error(), cureEngine(err))}
	}
	findings := []finding{pass(engineCheck, "%s answers", engine.Program)}
	if named == "" && installed != engine.Name() {
		if _, err := container.Open(installed, owner); err != nil {
			findings = append(findings, warn(engineCheck,
				fmt.Sprintf("%s is passed over, so replicas will not find the images that it builds: %v", installed, err),
				cureEngine(err)+"; or choose the other with --engine "+engine.Name()))
		}
	}
	return engine, findings
}

// skipServer keeps the verdict from vouching for the user's image, whose own command is never run.
func (d *Doctor) skipServer() []finding {
	if d.Containers.Image == "" {
		return nil
	}
	return skip("the image's own command is not run, so it may yet listen on 127.0.0.1 alone or fall back to the CPU; "+
		"deploy it, and read the function's status", "server")
}

// cureEngine goes by the words of the engine's client, whose exit code is the same for every cause.
func cureEngine(err error) string {
	if strings.Contains(strings.ToLower(err.Error()), "permission denied") {
		return "give this user the engine's socket (for Docker: sudo usermod -aG docker $USER, and log in again), or run as root"
	}
	return "install the engine and start it (for Docker: sudo systemctl start docker), until docker ps or podman ps works for this user"
}
