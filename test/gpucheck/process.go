package main

import (
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// process is known by its start time too, since a PID alone is reused.
type process struct {
	pid, parent int
	start       uint64
	command     string
}

// findProcess gives a live process. A zombie is not alive, unless threads of it still run.
func findProcess(pid int) (process, bool) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return process{}, false
	}
	stat, err := proc.Stat()
	alive := err == nil && (stat.State != "Z" || stat.NumThreads > 1)
	return process{pid: pid, parent: stat.PPID, start: stat.Starttime, command: stat.Comm}, alive
}

func descendants(root int) []process {
	children := map[int][]process{}
	all, _ := procfs.AllProcs() // The provider does not run without /proc.
	for _, proc := range all {
		if p, alive := findProcess(proc.PID); alive {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

func (p process) alive() bool {
	now, alive := findProcess(p.pid)
	return alive && now.start == p.start
}

// kill tells whether the process was there to be killed.
func (p process) kill() bool { return p.alive() && syscall.Kill(p.pid, syscall.SIGKILL) == nil }

// variable gives "" for a process that is gone.
func (p process) variable(name string) string {
	proc, err := procfs.NewProc(p.pid)
	if err != nil {
		return ""
	}
	environ, _ := proc.Environ()
	for _, variable := range environ {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// residentMiB gives the host memory that the process has now, or 0 if it is gone.
func (p process) residentMiB() int {
	proc, err := procfs.NewProc(p.pid)
	if err != nil {
		return 0
	}
	stat, _ := proc.Stat()
	return stat.ResidentMemory() >> 20
}

// hasArgument tells whether a word is on the process's command line.
func (p process) hasArgument(word string) bool {
	proc, err := procfs.NewProc(p.pid)
	if err != nil {
		return false
	}
	words, _ := proc.CmdLine()
	return slices.Contains(words, word)
}
