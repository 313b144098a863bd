package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Binaries are the programs under test.
type Binaries struct {
	Provider, Function string
	// Namespaces are the clone flags of those that the provider gets to itself.
	Namespaces uintptr
}

// BuildAndRun builds the binaries, with flags for the provider's, and runs a package's tests.
func BuildAndRun(m *testing.M, binaries *Binaries, flags ...string) int {
	const module = "github.com/faas-slice/faas-slice"
	dir, err := os.MkdirTemp("", "faas slice ")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	*binaries = Binaries{Provider: filepath.Join(dir, "faas-slice"), Function: filepath.Join(dir, "testfn")}
	for _, args := range [][]string{append(flags, "-o", binaries.Provider, module), {"-o", binaries.Function, module + "/test/testfn"}} {
		if output, err := exec.Command("go", append([]string{"build", "-buildvcs=false", "-ldflags=-s -w"}, args...)...).CombinedOutput(); err != nil {
			fmt.Println(string(output), err)
			return 1
		}
	}
	return m.Run()
}

// Local is a running "faas-slice local".
type Local struct {
	*Provider
	PID    int
	log    lockedBuffer
	cmd    *exec.Cmd
	exited chan struct{}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer strings.Builder
	// unread is held while nothing is read from the provider.
	unread sync.Mutex
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.unread.Lock()
	defer b.unread.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

// Log is what the provider has printed.
func (l *Local) Log() string {
	l.log.mu.Lock()
	defer l.log.mu.Unlock()
	return l.log.buffer.String()
}

// StopReadingOutput lets the pipe of the provider's output fill up, until undo is called.
func (l *Local) StopReadingOutput() (undo func()) {
	l.log.unread.Lock()
	return l.log.unread.Unlock
}

// withoutFloods leaves out the lines that the test function prints to flood a log.
func withoutFloods(log string) string {
	isFlood := func(line string) bool { return strings.Contains(line, "floodflood") }
	return strings.Join(slices.DeleteFunc(strings.Split(log, "\n"), isFlood), "\n")
}

var listening = regexp.MustCompile(`msg=listening url=(https?)://\S+:(\d+) `)

// FixedCounts is the flag that keeps every function at its minimum, unless it sets a maximum.
const FixedCounts = "--scale-max=0"

// StartLocal starts a provider on a free port, and stops it when the test ends.
func StartLocal(t testing.TB, binaries Binaries, stateDir string, flags ...string) *Local {
	t.Helper()
	l := &Local{exited: make(chan struct{})}
	l.cmd = exec.Command(binaries.Provider, append([]string{"local", "--listen", "127.0.0.1:0", "--state-dir", stateDir, FixedCounts}, flags...)...)
	l.cmd.Env = append(os.Environ(), "PROVIDERS_OWN_SECRET=swordfish", "GORACE=atexit_sleep_ms=0")
	l.cmd.Stderr, l.cmd.SysProcAttr = &l.log, &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM, Cloneflags: binaries.Namespaces}
	Must(t, l.cmd.Start())
	l.PID = l.cmd.Process.Pid
	go func() {
		_ = l.cmd.Wait()
		close(l.exited)
	}()
	t.Cleanup(func() {
		l.Signal(syscall.SIGTERM)
		if _, isTest := t.(*testing.T); isTest && t.Failed() || strings.Contains(l.Log(), "DATA RACE") {
			t.Errorf("the provider's log:\n%s", withoutFloods(l.Log()))
		}
	})

	var match []string
	Eventually(t, func() error {
		select {
		case <-l.exited:
			t.Fatal("the provider ended")
		default:
		}
		if match = listening.FindStringSubmatch(l.Log()); match == nil {
			return fmt.Errorf("the provider is not listening")
		}
		return nil
	})
	password, err := os.ReadFile(filepath.Join(stateDir, "basic-auth-password"))
	Must(t, err)
	l.Provider = Connect(match[1]+"://127.0.0.1:"+match[2], string(password), "host", fmt.Sprintf("%q", binaries.Function))
	l.Binary = binaries.Provider
	return l
}

// Signal ends the provider, and gives its exit code.
func (l *Local) Signal(signal syscall.Signal) int {
	_ = l.cmd.Process.Signal(signal)
	<-l.exited
	return l.cmd.ProcessState.ExitCode()
}

// PeakMiB is the most resident memory that a provider which has ended ever had.
func (l *Local) PeakMiB() float64 {
	return float64(l.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}
