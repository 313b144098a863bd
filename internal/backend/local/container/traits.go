package container

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Traits are the properties of a container engine that its "info" command reports.
type Traits struct {
	// Rootless is true if the engine runs as an ordinary user, who is root inside the containers.
	Rootless bool
	// Desktop is true for Docker Desktop, whose containers run in a virtual machine.
	Desktop bool
	// NoCPULimit and NoMemoryLimit are true if the engine lacks the cgroup controller that it needs to set that limit.
	NoCPULimit, NoMemoryLimit bool
}

func (e *Engine) readTraits() (Traits, error) {
	info, err := e.run("info", "--format={{json .}}")
	if err != nil {
		return Traits{}, err
	}
	parse := parseDockerInfo
	if e.podman {
		parse = parsePodmanInfo
	}
	traits, err := parse([]byte(info))
	if err != nil {
		return traits, fmt.Errorf("reading the reply of %s info: %w", e.Name(), err)
	}
	return traits, nil
}

func parseDockerInfo(text []byte) (Traits, error) {
	var info struct {
		OperatingSystem          string
		SecurityOptions          []string
		MemoryLimit, CPUCfsQuota bool
	}
	err := json.Unmarshal(text, &info)
	return Traits{
		Rootless: slices.Contains(info.SecurityOptions, "name=rootless"), Desktop: info.OperatingSystem == "Docker Desktop",
		NoCPULimit: !info.CPUCfsQuota, NoMemoryLimit: !info.MemoryLimit,
	}, err
}

func parsePodmanInfo(text []byte) (Traits, error) {
	var info struct {
		Host struct {
			CgroupControllers []string
			Security          struct{ Rootless bool }
		}
	}
	err := json.Unmarshal(text, &info)
	rootless := info.Host.Security.Rootless
	// An ordinary user has only the controllers that systemd has delegated, and none under cgroup v1.
	lacks := func(controller string) bool {
		return rootless && !slices.Contains(info.Host.CgroupControllers, controller)
	}
	return Traits{Rootless: rootless, NoCPULimit: lacks("cpu"), NoMemoryLimit: lacks("memory")}, err
}
