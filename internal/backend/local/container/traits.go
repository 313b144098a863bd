package container

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Traits are what an engine says of itself.
type Traits struct {
	// Rootless says that the engine runs as an ordinary user, who is root inside its containers.
	Rootless bool
	// Desktop says that it is Docker Desktop, whose containers run in a virtual machine.
	Desktop bool
	// NoCPULimit and NoMemoryLimit say that it has no control group in which to set that limit.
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
