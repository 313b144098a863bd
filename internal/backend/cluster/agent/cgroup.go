package agent

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/types"
)

// containerCgroup captures a pod's UID and a container's cgroup name from /proc/<pid>/cgroup. A container's cgroup is
// nested in its pod's cgroup, whose name spells the UID with dashes, or with underscores under systemd.
var containerCgroup = regexp.MustCompile(`pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})[^/:\n]*[/:]([^/\n]+)`)

// container identifies a container by its pod's UID and the name of its cgroup.
type container struct {
	pod    types.UID
	cgroup string
}

func parseCgroup(text string) container {
	if match := containerCgroup.FindStringSubmatch(text); match != nil {
		return container{pod: types.UID(strings.ReplaceAll(match[1], "_", "-")), cgroup: match[2]}
	}
	return container{}
}

// containerOf returns the container that a process runs in. It returns the zero value for a process that is in no pod,
// or has exited.
func containerOf(pid int) container {
	// A zombie is still listed in its cgroup, and is recognised by having no executable.
	if _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); err != nil {
		return container{}
	}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // A process that has just exited is in no container.
	return parseCgroup(string(text))
}

func podOf(pid int) types.UID { return containerOf(pid).pod }

// processOfEachPod returns the PID of one process of each pod, by pod UID.
func processOfEachPod() map[types.UID]int {
	pids := map[types.UID]int{}
	all, _ := procfs.AllProcs() // Without /proc there is no process to find.
	for _, proc := range all {
		pids[podOf(proc.PID)] = proc.PID
	}
	return pids
}

func inPod(uid types.UID) func(pid int) bool {
	return func(pid int) bool { return podOf(pid) == uid }
}

func inSameContainerAs(otherPID int) func(pid int) bool {
	wanted := containerOf(otherPID)
	return func(pid int) bool { return wanted.pod != "" && containerOf(pid) == wanted }
}

// killProcesses sends SIGKILL to every process on the node that matches.
func killProcesses(matches func(pid int) bool) {
	all, _ := procfs.AllProcs() // Without /proc there is no process to find.
	for _, proc := range all {
		if matches(proc.PID) {
			_ = syscall.Kill(proc.PID, syscall.SIGKILL) // The process may have exited by itself.
		}
	}
}
