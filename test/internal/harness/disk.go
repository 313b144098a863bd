package harness

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Disk is a small tmpfs with a state directory on it. It is mounted in a mount namespace of its own, which ends with the test.
type Disk struct {
	// Mount is where the disk is mounted, and StateDir is a folder at or below that.
	Mount, StateDir string
	// Binaries start the provider in that namespace.
	Binaries Binaries
	// holder is the process that keeps the namespace.
	holder int
	// enter is the command that runs its arguments in the namespace.
	enter []string
}

// NewDisk makes a disk, which is all of /tmp if asTmp is set. It skips the test where this user can make no namespace.
func NewDisk(t *testing.T, binaries Binaries, asTmp bool) *Disk {
	t.Helper()
	stateDir, err := os.MkdirTemp("/tmp", "state")
	Must(t, err)
	t.Cleanup(func() { os.RemoveAll(stateDir) })
	d := &Disk{Mount: stateDir, StateDir: stateDir, Binaries: binaries}
	if asTmp {
		d.Mount = "/tmp"
	}
	unshare, asUser := []string{"--mount"}, []string{}
	if os.Geteuid() != 0 {
		unshare, asUser = []string{"--mount", "--map-root-user"}, []string{"--user", "--preserve-credentials"}
	}
	// The binaries may be under the mount point, and so are mounted again from the working directory.
	holder := exec.CommandContext(t.Context(), "unshare", append(unshare, "sh", "-ec", `
		mount -t tmpfs -o size=4m,nr_inodes=300 tmpfs "$1"
		mkdir -p "$2" "$3"
		mount --no-canonicalize --bind . "$3"
		echo mounted
		exec sleep 3600`, "sh", d.Mount, stateDir, filepath.Dir(binaries.Provider))...)
	holder.Dir, holder.SysProcAttr = filepath.Dir(binaries.Provider), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := holder.StdoutPipe()
	Must(t, err)
	holder.Stderr = holder.Stdout
	Must(t, holder.Start())
	t.Cleanup(func() { _ = holder.Wait() })                                       // Its error is the signal.
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "mounted\n" { // An error leaves the line short.
		t.Skipf("this user cannot mount a tmpfs in a namespace: %s", line)
	}
	d.holder = holder.Process.Pid
	d.enter = append([]string{"nsenter", "--mount", "--target=" + strconv.Itoa(d.holder)}, asUser...)

	d.Binaries.Provider = filepath.Join(t.TempDir(), "enter")
	script := fmt.Sprintf("#!/bin/sh\nexec %s %q \"$@\"\n", strings.Join(d.enter, " "), binaries.Provider)
	// A child writes the script. A descriptor of this process could be inherited by another test's child for a moment, and
	// the script could not be run meanwhile.
	Must(t, exec.Command("sh", "-c", `printf %s "$1" > "$2" && chmod +x "$2"`, "sh", script, d.Binaries.Provider).Run())
	// StartLocal reads the password outside the namespace.
	for _, dir := range []string{stateDir, d.Path(stateDir)} {
		Must(t, os.WriteFile(filepath.Join(dir, "basic-auth-password"), []byte("a-password-for-the-test"), 0o600))
	}
	return d
}

// Path gives the path by which the test reaches a path of the namespace.
func (d *Disk) Path(inside string) string { return fmt.Sprintf("/proc/%d/root%s", d.holder, inside) }

func (d *Disk) run(t *testing.T, command ...string) {
	t.Helper()
	if output, err := exec.Command(d.enter[0], append(d.enter[1:], command...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v: %s", command, err, output)
	}
}

// Fill takes all of the disk's free blocks, and with inodes set all of its inodes too. It may be called again, to take what
// has been freed since.
func (d *Disk) Fill(t *testing.T, inodes bool) {
	t.Helper()
	dir := d.Path(filepath.Join(d.Mount, "ballast"))
	err := os.MkdirAll(dir, 0o700)
	for err == nil {
		var file *os.File
		if file, err = os.CreateTemp(dir, ""); err != nil {
			break
		}
		for err == nil {
			_, err = file.Write(make([]byte, 4096))
		}
		Must(t, file.Close())
		if inodes && errors.Is(err, syscall.ENOSPC) {
			err = nil
		}
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
}

// Empty gives back what Fill has taken.
func (d *Disk) Empty(t *testing.T) {
	t.Helper()
	Must(t, os.RemoveAll(d.Path(filepath.Join(d.Mount, "ballast"))))
}

// Protect makes the state directory read-only.
func (d *Disk) Protect(t *testing.T) {
	t.Helper()
	d.run(t, "mount", "--bind", d.StateDir, d.StateDir)
	d.run(t, "mount", "-o", "remount,bind,ro", d.StateDir)
}

// Unprotect undoes Protect.
func (d *Disk) Unprotect(t *testing.T) {
	t.Helper()
	d.run(t, "mount", "-o", "remount,bind,rw", d.StateDir)
}
