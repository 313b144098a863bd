package hostproc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// killTimeout is how long killAll tries. A process can be stuck in the kernel, and /proc unreadable for lack of files.
const killTimeout = 30 * time.Second

// killAll sends SIGKILL to the processes that find returns, until they are gone and so have freed their GPU memory.
func killAll(find func() ([]int, error)) error {
	for start := time.Now(); ; time.Sleep(max(5*time.Millisecond, min(time.Since(start)/4, time.Second))) {
		pids, err := find()
		if left := signalAll(pids, syscall.SIGKILL); left == 0 && err == nil {
			return nil
		}
		if time.Since(start) > killTimeout {
			return cmp.Or(err, fmt.Errorf("the processes %v are left %s after SIGKILL", pids, killTimeout))
		}
	}
}

// signalAll returns how many of the processes have received the signal.
func signalAll(pids []int, signal syscall.Signal) (count int) {
	for _, pid := range pids {
		if syscall.Kill(pid, signal) == nil {
			count++
		}
	}
	return count
}

// statReader gives a process's state, or false if the process is not alive.
type statReader func(pid int) (stat procfs.ProcStat, alive bool)

func lookUpIn(stats map[int]procfs.ProcStat) statReader {
	return func(pid int) (procfs.ProcStat, bool) {
		s, alive := stats[pid]
		return s, alive
	}
}

// readStatOrSession is a statReader that needs no open file to give a process's session.
func readStatOrSession(pid int) (procfs.ProcStat, bool) {
	s, err := readStat(pid)
	if err != nil && !errors.Is(err, errGone) && pid > 0 {
		s = procfs.ProcStat{PID: pid}
		s.Session, err = unix.Getsid(pid)
	}
	return s, err == nil
}

// readStats reads the state of every live process but this one. It fails, and does not leave a process out, if that
// process cannot be read for lack of files or memory.
func readStats() (map[int]procfs.ProcStat, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	stats := make(map[int]procfs.ProcStat, len(all))
	for _, proc := range all {
		switch s, err := readStat(proc.PID); {
		case errors.Is(err, errGone) || proc.PID == os.Getpid():
		case err != nil:
			return nil, err
		default:
			stats[proc.PID] = s
		}
	}
	return stats, nil
}

// procFS opens /proc once. procfs.NewProc would check the mount again for each process, with two more system calls.
var procFS = sync.OnceValues(procfs.NewDefaultFS)

func findProc(pid int) (procfs.Proc, error) {
	fs, err := procFS()
	if err != nil {
		return procfs.Proc{}, err
	}
	return fs.Proc(pid)
}

// errGone says that a process has exited, or is hidden from this user.
var errGone = errors.New("the process is gone")

// readStat reads a process's state. A zombie counts as gone, unless some of its threads still run.
func readStat(pid int) (stat procfs.ProcStat, err error) {
	proc, err := findProc(pid)
	if err == nil {
		stat, err = proc.Stat()
	}
	_, fromKernel := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil && (stat.State != "Z" || stat.NumThreads > 1):
		return stat, nil
	case !fromKernel, errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ESRCH):
		return stat, errGone
	}
	return stat, err
}

func environ(pid int) []string {
	proc, err := findProc(pid)
	if err != nil {
		return nil
	}
	variables, _ := proc.Environ() // A process whose environment is unreadable is known by its session or its tag, if at all.
	return variables
}
