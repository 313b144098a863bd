package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/sys/link"
)

// ownPath returns the path by which this program was started. It keeps symbolic links, so that an upgrade may consist in
// pointing one elsewhere.
func ownPath() (string, error) {
	path, err := exec.LookPath(os.Args[0])
	if err != nil {
		return os.Executable() // The caller has chosen a name that is no path.
	}
	return filepath.Abs(path)
}

// startSuccessor starts the binary with this process's arguments, and asks the current generation to hand over to it.
func (f *first) startSuccessor() error {
	keeperEnd, err := f.keeper.Connect()
	if err != nil {
		return err
	}
	defer keeperEnd.Close()
	toSuccessor, predecessorEnd, err := link.Pair()
	if err != nil {
		return err
	}
	defer toSuccessor.Close()
	defer predecessorEnd.Close()
	orders, firstEnd, err := link.Pair()
	if err != nil {
		return err
	}
	defer firstEnd.Close()

	cmd := exec.Command(f.binary, os.Args[1:]...)
	cmd.Env = append(os.Environ(), fmt.Sprint(envFirstPID, "=", os.Getpid()))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.ExtraFiles = []*os.File{fdKeeper - 3: keeperEnd, fdFirst - 3: firstEnd, fdPredecessor - 3: predecessorEnd}
	// In a session of its own, the successor gets the terminal's signals only as orders.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := keeper.Untagged(cmd.Start); err != nil {
		_ = orders.Close() // Nothing has been sent on it.
		return err
	}
	f.candidate = &member{link: orders, pid: cmd.Process.Pid}
	f.watch(f.candidate, func() error {
		defer killGroup(cmd.Process.Pid)
		return cmd.Wait()
	})
	// Linux limits the files that are on their way between a user's processes, so this order can fail where others cannot.
	if err := f.current.link.Send(order{Upgrade: true}, toSuccessor); err != nil {
		f.failure = &report{Failure: "telling the running provider: " + err.Error()}
	}
	return nil
}

// killGroup ends a successor together with what it has started, as it may be a script.
func killGroup(pid int) {
	_ = syscall.Kill(-pid, syscall.SIGKILL) // The group may have ended already.
}
