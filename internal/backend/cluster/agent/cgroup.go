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

// A container's cgroup lies in its pod's, whose UID is spelt with dashes, or under systemd with underscores.
var containerCgroup = regexp.MustCompile(`pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})[^/:\n]*[/:]([^/\n]+)`)

// container names a container by its pod's UID and its cgroup.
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

// containerOf gives the zero value for a process that is in no pod, or has ended.
func containerOf(pid int) container {
	// A zombie stays in its cgroup, and has no executable.
	if _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); err != nil {
		return container{}
	}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	return parseCgroup(string(text))
}

func podOf(pid int) types.UID { return containerOf(pid).pod }

func processOfEachPod() map[types.UID]int {
	pids := map[types.UID]int{}
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		pids[podOf(proc.PID)] = proc.PID
	}
	return pids
}

func inPod(uid types.UID) func(pid int) bool {
	return func(pid int) bool { return podOf(pid) == uid }
}

func sameContainer(as int) func(pid int) bool {
	wanted := containerOf(as)
	return func(pid int) bool { return wanted.pod != "" && containerOf(pid) == wanted }
}

func kill(matches func(pid int) bool) {
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if matches(proc.PID) {
			_ = syscall.Kill(proc.PID, syscall.SIGKILL) // It may have ended by itself.
		}
	}
}
