package container

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
)

// Spec is a container to run.
type Spec struct {
	Name, Hostname, Image string
	// Command and Args replace the image's where they are set.
	Command, Args []string
	// Env and SecretEnv hold NAME=value pairs. The latter are kept off the command line, and cannot hold a line break.
	Env, SecretEnv []string
	// Port in the container is reached at HostAddress.
	Port        int
	HostAddress string
	Mounts      []Mount
	// InMemory are folders that any user may write to, and that are kept in memory.
	InMemory []string
	// GPU is the UUID of the one card that it sees, or empty.
	GPU string
	// CPUs and MemoryBytes are limits, and CPUShares its weight when cores are short; 0 is none.
	CPUs                   float64
	MemoryBytes, CPUShares int64
	// ShmBytes is the size of /dev/shm; 0 for the engine's default.
	ShmBytes int64
	// ReadOnly leaves only /tmp writable.
	ReadOnly bool
	// UID replaces the image's user where it is not 0. AsCaller makes it the user who runs the engine's client.
	UID      int
	AsCaller bool
	// Scratch is a private folder for the files that pass between us and the engine.
	Scratch string
}

func (s Spec) idFile() string  { return filepath.Join(s.Scratch, "id") }
func (s Spec) envFile() string { return filepath.Join(s.Scratch, "env") }

// Mount is a folder of the host.
type Mount struct {
	From, To string
	ReadOnly bool
	// Foreign keeps the SELinux labels of a folder that is not ours. Any other is relabelled, so that the container can use it.
	Foreign bool
}

// args never meet a shell. Each value is joined to its flag, so none can pass for a flag of its own.
func (e *Engine) args(s Spec) []string {
	args := []string{
		"run", "--name=" + s.Name, "--hostname=" + s.Hostname, "--label=" + ownerLabel + "=" + e.owner, "--cidfile=" + s.idFile(),
		"--sig-proxy=false", "--pull=never", "--env-file=" + s.envFile(), fmt.Sprintf("--publish=%s:%d", s.HostAddress, s.Port),
	}
	add := func(when bool, flags ...string) {
		if when {
			args = append(args, flags...)
		}
	}
	for _, variable := range s.Env {
		args = append(args, "--env="+variable)
	}
	for _, m := range s.Mounts {
		mode := "rw"
		if m.ReadOnly {
			mode = "ro"
		}
		if !m.Foreign {
			mode += ",z"
		}
		args = append(args, fmt.Sprintf("--volume=%s:%s:%s", m.From, m.To, mode))
	}
	add(e.podman, "--http-proxy=false")
	add(s.GPU != "" && e.podman, devicename.PodmanFlag(s.GPU), "--security-opt=label=disable")
	add(s.GPU != "" && !e.podman, devicename.DockerFlag(s.GPU))
	add(s.CPUs > 0 && !e.NoCPULimit, "--cpus="+strconv.FormatFloat(s.CPUs, 'f', -1, 64))
	add(s.CPUShares > 0 && !e.NoCPULimit, fmt.Sprint("--cpu-shares=", s.CPUShares))
	add(s.MemoryBytes > 0 && !e.NoMemoryLimit, fmt.Sprint("--memory=", s.MemoryBytes), fmt.Sprint("--memory-swap=", s.MemoryBytes))
	const writable = ":rw,exec,mode=1777"
	add(s.ReadOnly, "--read-only", "--tmpfs=/tmp"+writable)
	for _, folder := range s.InMemory {
		args = append(args, "--tmpfs="+folder+writable)
	}
	add(s.UID != 0 && !s.AsCaller, fmt.Sprint("--user=", s.UID))
	add(s.AsCaller, e.asCaller()...)
	add(s.ShmBytes > 0, fmt.Sprint("--shm-size=", s.ShmBytes))
	if len(s.Command) == 0 {
		return slices.Concat(args, []string{s.Image}, s.Args)
	}
	return slices.Concat(args, []string{"--entrypoint=" + s.Command[0], s.Image}, s.Command[1:], s.Args)
}

// asCaller gives the flags that make a container's processes this user's, as the host sees them.
func (e *Engine) asCaller() []string {
	user := fmt.Sprintf("--user=%d:%d", os.Geteuid(), os.Getegid())
	switch {
	case e.Rootless && e.podman:
		return []string{user, "--userns=keep-id"}
	case e.Rootless:
		// Rootless Docker maps its user to root, and every other UID to a subordinate one.
		return []string{"--user=0:0"}
	}
	return []string{user}
}
