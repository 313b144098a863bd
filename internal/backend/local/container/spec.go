package container

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
)

// Spec describes a container to run.
type Spec struct {
	Name, Hostname, Image string
	// Command and Args, if set, replace the image's entrypoint and arguments.
	Command, Args []string
	// Env and SecretEnv are NAME=value pairs. SecretEnv is passed in a file to keep it off the command line, so its
	// values cannot contain a line break.
	Env, SecretEnv []string
	// Port is the container's port that is published on the host.
	Port int
	// HostAddress is the host's address and port at which Port is published.
	HostAddress string
	Mounts      []Mount
	// InMemory lists the container's directories that get a tmpfs, which any user may write to.
	InMemory []string
	// GPUs has the UUIDs of the GPUs that the container sees.
	GPUs []string
	// CPUs and MemoryBytes are limits, and CPUShares is the container's weight when CPU is scarce. Zero leaves each unset.
	CPUs                   float64
	MemoryBytes, CPUShares int64
	// ShmBytes is the size of /dev/shm. Zero means the engine's default.
	ShmBytes int64
	// ReadOnly makes the root file system read-only, except for /tmp.
	ReadOnly bool
	// UID replaces the image's user, unless it is 0.
	UID int
	// AsCaller runs the container as this process's user, and takes precedence over UID.
	AsCaller bool
	// Scratch is a private directory for the files that this package exchanges with the engine.
	Scratch string
}

func (s Spec) idFile() string  { return filepath.Join(s.Scratch, "id") }
func (s Spec) envFile() string { return filepath.Join(s.Scratch, "env") }

// Mount makes a directory of the host visible in a container.
type Mount struct {
	// From is the path on the host, and To is the path in the container.
	From, To string
	ReadOnly bool
	// KeepLabels marks a directory that faas-slice did not create, whose SELinux labels must stay as they are. Any other
	// directory is relabelled, so that the container can use it.
	KeepLabels bool
}

// args returns the arguments of the engine's "run" command for a spec. They never pass through a shell, and each value
// is joined to its flag with "=", so that no value can be taken for a flag.
func (e *Engine) args(s Spec) []string {
	args := []string{
		"run", "--name=" + s.Name, "--hostname=" + s.Hostname, "--label=" + ownerLabel + "=" + e.owner,
		"--cidfile=" + s.idFile(), "--sig-proxy=false", "--pull=never", "--env-file=" + s.envFile(),
		fmt.Sprintf("--publish=%s:%d", s.HostAddress, s.Port),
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
		if !m.KeepLabels {
			mode += ",z"
		}
		args = append(args, fmt.Sprintf("--volume=%s:%s:%s", m.From, m.To, mode))
	}
	// Under systemd, Podman would otherwise speak for the provider's service, and give the container that service's socket.
	add(e.podman, "--http-proxy=false", "--sdnotify=ignore")
	for _, uuid := range s.GPUs {
		add(e.podman, devicename.PodmanFlag(uuid))
	}
	add(len(s.GPUs) > 0 && e.podman, "--security-opt=label=disable")
	add(len(s.GPUs) > 0 && !e.podman, devicename.DockerFlag(s.GPUs...))
	add(s.CPUs > 0 && !e.NoCPULimit, "--cpus="+strconv.FormatFloat(s.CPUs, 'f', -1, 64))
	add(s.CPUShares > 0 && !e.NoCPULimit, fmt.Sprint("--cpu-shares=", s.CPUShares))
	add(s.MemoryBytes > 0 && !e.NoMemoryLimit,
		fmt.Sprint("--memory=", s.MemoryBytes), fmt.Sprint("--memory-swap=", s.MemoryBytes))
	const writable = ":rw,exec,mode=1777"
	add(s.ReadOnly, "--read-only", "--tmpfs=/tmp"+writable)
	for _, folder := range s.InMemory {
		args = append(args, "--tmpfs="+folder+writable)
	}
	add(s.UID != 0 && !s.AsCaller, fmt.Sprint("--user=", s.UID))
	add(s.AsCaller, e.callerUserFlags()...)
	add(s.ShmBytes > 0, fmt.Sprint("--shm-size=", s.ShmBytes))
	if len(s.Command) == 0 {
		return slices.Concat(args, []string{s.Image}, s.Args)
	}
	return slices.Concat(args, []string{"--entrypoint=" + s.Command[0], s.Image}, s.Command[1:], s.Args)
}

// callerUserFlags returns the flags that make a container's processes run as this process's user, as seen from the host.
func (e *Engine) callerUserFlags() []string {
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
