package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Shell is a new user's: it has a home folder of its own, no login, and an address at which nothing listens yet.
type Shell struct {
	Binary, Home, Address string
	Env                   []string
}

// NewShell returns a shell with these further variables, each written as NAME=value.
func NewShell(t testing.TB, binary string, env ...string) Shell {
	t.Helper()
	s := Shell{Binary: binary, Home: t.TempDir(), Address: FreeAddresses(t, 1)[0]}
	s.Env = slices.Concat(os.Environ(), []string{
		"HOME=" + s.Home, "OPENFAAS_CONFIG=" + s.Home, "OPENFAAS_URL=" + s.Address, "HF_TOKEN=", "GORACE=atexit_sleep_ms=0",
	}, env)
	return s
}

// With returns the shell with further variables.
func (s Shell) With(env ...string) Shell {
	s.Env = slices.Concat(s.Env, env)
	return s
}

// Run runs a command of the binary to its end, and returns both its outputs.
func (s Shell) Run(t testing.TB, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), s.Binary, args...)
	cmd.Env = s.Env
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// Serve starts "faas-slice run" with no provider running, and returns once that serves. The result's PID and Log are the
// command's own, and not its provider's.
func (s Shell) Serve(t testing.TB, args ...string) *Local {
	t.Helper()
	l := &Local{exited: make(chan struct{}), cmd: exec.Command(s.Binary, append([]string{"run"}, args...)...)}
	l.cmd.Env, l.cmd.Stdout, l.cmd.Stderr = s.Env, &l.log, &l.log
	l.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	Must(t, l.cmd.Start())
	l.PID = l.cmd.Process.Pid
	go func() {
		_ = l.cmd.Wait()
		close(l.exited)
	}()
	t.Cleanup(func() { l.Signal(syscall.SIGTERM) })
	Eventually(t, func() error {
		select {
		case <-l.exited:
			t.Fatalf("it has ended: %s", l.Log())
		default:
		}
		return Contains(l.Log(), "serving until Ctrl-C")
	})
	password, err := os.ReadFile(filepath.Join(s.Home, ".local", "state", "faas-slice", "basic-auth-password"))
	Must(t, err)
	l.Provider = Connect("http://"+s.Address, string(password), "host", "")
	return l
}

// Paste runs the curl command that "faas-slice run" has printed, and returns what curl prints.
func (s Shell) Paste(t testing.TB, printed string) string {
	t.Helper()
	_, call, _ := strings.Cut(printed, "\ncurl ")
	call, _, _ = strings.Cut(call, "\n\n")
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "curl -sS --fail-with-body "+call)
	cmd.Env = s.Env
	output, err := cmd.CombinedOutput()
	if err != nil {
		Must(t, fmt.Errorf("curl %s: %w: %s", call, err, output))
	}
	return string(output)
}
