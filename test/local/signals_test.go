package local_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func awaitGone(t *testing.T, pids ...int) {
	t.Helper()
	harness.Eventually(t, func() error {
		for _, pid := range pids {
			if alive(pid) {
				return fmt.Errorf("process %d of %v is left", pid, pids)
			}
		}
		return nil
	})
}

func TestStopAfterUpgradesFinishesEveryGenerationsCalls(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	pids := family(t, p, "kept")
	pipes := p.Call(t, "kept").Env["CUDA_MPS_PIPE_DIRECTORY"]
	streams := []*harness.Duplex{p.OpenDuplex(t, "kept")}
	for range 2 {
		p.Upgrade(t)
		streams = append(streams, p.OpenDuplex(t, "kept"))
	}
	// This is what pkill does, and it counts as one signal.
	providers := p.Processes()
	for _, pid := range providers {
		harness.Must(t, syscall.Kill(pid, syscall.SIGTERM))
	}
	p.AwaitLogLine(t, 0, "stopping once open calls have ended")
	for _, i := range []int{2, 0, 1} {
		harness.Must(t, streams[i].Close())
	}
	if code := p.Signal(0); code != 0 {
		t.Errorf("the provider exited with %d", code)
	}
	requireGone(t, append(pids, providers...))
	if _, err := os.Stat(pipes); err == nil {
		t.Errorf("%s is left", pipes)
	}
}

func TestSecondSignalAfterAnUpgradeCutsTheCallsOff(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	pids := family(t, p, "kept")
	p.OpenDuplex(t, "kept")
	p.Upgrade(t)
	p.OpenDuplex(t, "kept")
	harness.Must(t, syscall.Kill(p.PID, syscall.SIGTERM))
	p.AwaitLogLine(t, 0, "stopping once open calls have ended")
	if code := p.Signal(syscall.SIGINT); code != 0 {
		t.Errorf("the provider exited with %d", code)
	}
	requireGone(t, pids)
}

func TestStopDuringAnUpgradeEndsTheBinaryThatHangs(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	p.Install(t, writeScript(t, "echo hanging >&2; sleep 600"))
	harness.Must(t, syscall.Kill(p.PID, syscall.SIGHUP))
	p.AwaitLogLine(t, 0, "hanging")
	if code := p.Signal(syscall.SIGTERM); code != 0 {
		t.Errorf("the provider exited with %d", code)
	}
}

func TestKillingEitherProcessOfAnUpgradedProviderEndsAll(t *testing.T) {
	t.Parallel()
	for victim := range 2 {
		dir := t.TempDir()
		p := start(t, dir)
		p.Upgrade(t)
		pids, providers := family(t, p, "kept"), p.Processes()
		harness.Must(t, syscall.Kill(providers[victim], syscall.SIGKILL))
		if code := p.Signal(0); code == 0 {
			t.Error("the provider exited with 0, so systemd would not restart it")
		}
		awaitGone(t, append(providers, pids[2])...)
		start(t, dir, "--listen", strings.TrimPrefix(p.URL, "http://")).AwaitReady(t, "kept", 1)
		requireGone(t, pids)
	}
}

// launch starts a provider in a way that the harness does not, and returns a way to read its log so far.
func launch(t *testing.T, prepare func(*exec.Cmd), words ...string) (cmd *exec.Cmd, awaitLog func(text string)) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	harness.Must(t, err)
	defer log.Close()
	words = append(words, binaries.Provider, "local", "--listen", "127.0.0.1:0", "--state-dir", t.TempDir())
	cmd = exec.Command(words[0], words[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	prepare(cmd)
	harness.Must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	awaitLog = func(text string) {
		t.Helper()
		harness.Eventually(t, func() error {
			printed, err := os.ReadFile(log.Name())
			return errors.Join(err, harness.Contains(string(printed), text))
		})
	}
	awaitLog("msg=listening")
	return cmd, awaitLog
}

// onTerminal returns a terminal's far side, whose closing is the terminal's loss, and a way to start a command on it.
func onTerminal(t *testing.T) (*os.File, func(*exec.Cmd)) {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	harness.Must(t, err)
	harness.Must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	harness.Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	harness.Must(t, err)
	t.Cleanup(func() { _, _ = master.Close(), terminal.Close() })
	return master, func(cmd *exec.Cmd) { cmd.Stdin, cmd.SysProcAttr.Setctty = terminal, true }
}

func TestOnATerminalSIGHUPUpgradesAndTheTerminalsLossStops(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"loss", "loss after the shell's signal", "Ctrl-C"} {
		master, prepare := onTerminal(t)
		cmd, awaitLog := launch(t, prepare)
		harness.Must(t, cmd.Process.Signal(syscall.SIGHUP))
		awaitLog("msg=upgraded")
		switch end {
		case "Ctrl-C":
			fmt.Fprint(master, "\x03")
		case "loss after the shell's signal":
			harness.Must(t, cmd.Process.Signal(syscall.SIGHUP))
			fallthrough
		default:
			harness.Must(t, master.Close())
		}
		awaitLog("stopping once open calls have ended")
		harness.Must(t, cmd.Wait())
	}
}

func TestUnderNohupTheProviderOutlastsItsTerminal(t *testing.T) {
	t.Parallel()
	master, prepare := onTerminal(t)
	cmd, awaitLog := launch(t, prepare, "nohup")
	harness.Must(t, master.Close())
	awaitLog("the terminal has gone")
	harness.Eventually(t, func() error {
		harness.Must(t, cmd.Process.Signal(syscall.SIGHUP))
		if printed, err := os.ReadFile(cmd.Stderr.(*os.File).Name()); err != nil || !strings.Contains(string(printed), "msg=upgraded") {
			return fmt.Errorf("it has printed %q, %w", printed, err)
		}
		return nil
	})
}

func TestSystemdHearsOfReadinessReloadsAndHealth(t *testing.T) {
	t.Parallel()
	address := &net.UnixAddr{Net: "unixgram", Name: fmt.Sprint("@faas-slice-test-", os.Getpid())}
	socket, err := net.ListenUnixgram(address.Net, address)
	harness.Must(t, err)
	defer socket.Close()
	var (
		mu    sync.Mutex
		heard string
	)
	go func() {
		for message := make([]byte, 4096); ; {
			n, err := socket.Read(message)
			if err != nil {
				return
			}
			mu.Lock()
			heard += string(message[:n]) + "\n"
			mu.Unlock()
		}
	}()
	await := func(text string) {
		t.Helper()
		harness.Eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			_, rest, found := strings.Cut(heard, text)
			if !found {
				return fmt.Errorf("systemd has heard %q, and not %q", heard, text)
			}
			heard = rest
			return nil
		})
	}
	cmd, _ := launch(t, func(cmd *exec.Cmd) {
		cmd.Env = append(os.Environ(), "NOTIFY_SOCKET="+address.Name, "WATCHDOG_USEC=500000")
	})
	await("READY=1\nSTATUS=serving")
	await("WATCHDOG=1")
	harness.Must(t, cmd.Process.Signal(syscall.SIGHUP))
	await("RELOADING=1\nMONOTONIC_USEC=")
	await("READY=1")
	await("WATCHDOG=1")
	harness.Must(t, cmd.Process.Signal(syscall.SIGTERM))
	await("STOPPING=1")
	harness.Must(t, cmd.Wait())
}
