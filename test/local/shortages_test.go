package local_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/testing/testcert"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// deployPrinter deploys a function that prints lines of 4,000 bytes and then "done", before it serves.
func deployPrinter(t *testing.T, p *harness.Provider, name string, lines int) {
	t.Helper()
	d := p.Function(name)
	d.EnvProcess = fmt.Sprintf(`sh -c 'yes %s | head -n %d; echo done; exec "$0"' %q`,
		strings.Repeat("x", 4000), lines, binaries.Function)
	p.MustDeploy(t, d)
	p.AwaitReady(t, name, 1)
}

// piped is a provider whose output goes to a pipe that is read only when the test says so.
type piped struct {
	*harness.Provider
	cmd    *exec.Cmd
	pipe   *os.File
	output *bufio.Reader
}

func startPiped(t *testing.T) *piped {
	t.Helper()
	stateDir := t.TempDir()
	reader, writer, err := os.Pipe()
	harness.Must(t, err)
	cmd := exec.Command(binaries.Provider, "local", "--listen", "127.0.0.1:0", "--state-dir", stateDir,
		"--engine", "no-such-engine", harness.FixedCounts)
	cmd.Stdout, cmd.Stderr = writer, writer
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	harness.Must(t, cmd.Start())
	harness.Must(t, writer.Close())
	p := &piped{cmd: cmd, pipe: reader, output: bufio.NewReader(reader)}
	t.Cleanup(func() {
		_ = reader.Close()
		_ = p.stop()
	})
	address := p.readUntil(t, `msg=listening url=(\S+)`)
	password, err := os.ReadFile(filepath.Join(stateDir, "basic-auth-password"))
	harness.Must(t, err)
	p.Provider = harness.Connect(address, string(password), "host", fmt.Sprintf("%q", binaries.Function))
	return p
}

// readUntil reads up to the first line that matches, and gives the pattern's group.
func (p *piped) readUntil(t *testing.T, pattern string) string {
	t.Helper()
	harness.Must(t, p.pipe.SetReadDeadline(time.Now().Add(harness.Patience)))
	for wanted := regexp.MustCompile(pattern); ; {
		line, err := p.output.ReadString('\n')
		if err != nil {
			t.Fatalf("no line has %s: %v", pattern, err)
		}
		if match := wanted.FindStringSubmatch(line[:min(len(line), 300)]); match != nil {
			return match[1]
		}
	}
}

func (p *piped) stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	defer time.AfterFunc(harness.Patience, func() { _ = p.cmd.Process.Kill() }).Stop()
	return p.cmd.Wait()
}

func wakeFromZero(t *testing.T, p *harness.Provider, name string) {
	t.Helper()
	harness.Must(t, p.ScaleFunction(t.Context(), name, "", 0))
	p.AwaitStatus(t, name, "scaled to 0")
	p.Call(t, name)
}

const droppedLines = "faas_slice_output_dropped_lines_total"

func TestUnreadOutputIsDroppedAndCounted(t *testing.T) {
	t.Parallel()
	p := startPiped(t)
	deployPrinter(t, p.Provider, "chatty", 1000)
	p.MustDeploy(t, p.Function("quiet"))
	wakeFromZero(t, p.Provider, "quiet")
	p.MustDeploy(t, p.Function("broken", "-crash"))
	p.AwaitStatus(t, "broken", "the weights are missing")
	if own := harness.Sum(p.Metric(t, droppedLines, "source=own")); own != 0 {
		t.Errorf("%v of the provider's own lines were dropped", own)
	}
	if relayed := harness.Sum(p.Metric(t, droppedLines, "source=replica")); relayed < 100 {
		t.Errorf("only %v of the replica's lines were dropped", relayed)
	}
	if kept := len(p.Logs(t, "name=chatty")); kept < 1000 {
		t.Errorf("faas-cli logs has only %d lines", kept)
	}
	if told, _ := strconv.Atoi(p.readUntil(t, `were dropped.* lines=(\d+)`)); told < 100 {
		t.Errorf("the output tells of %d lines", told)
	}
	// These lines are more than the pipe takes, and are never read.
	deployPrinter(t, p.Provider, "late", 100)
	if err := p.stop(); err != nil {
		t.Errorf("with its output unread, it ended with %v", err)
	}
}

func TestClosedOutputEndsNeitherProviderNorDefaultSIGPIPE(t *testing.T) {
	t.Parallel()
	p := startPiped(t)
	harness.Must(t, p.pipe.Close())
	d := p.Function("signals")
	d.EnvProcess = fmt.Sprintf(`sh -c 'grep SigIgn /proc/self/status; exec "$0"' %q`, binaries.Function)
	p.MustDeploy(t, d)
	wakeFromZero(t, p.Provider, "signals")
	line := p.Logs(t, "name=signals")[0].Text
	ignored, err := strconv.ParseUint(strings.TrimPrefix(line, "SigIgn:\t"), 16, 64)
	if err != nil || ignored&(1<<(syscall.SIGPIPE-1)) != 0 {
		t.Errorf("a replica has %q", line)
	}
	if harness.Sum(p.Metric(t, droppedLines, "source=own")) == 0 {
		t.Error("no dropped line is counted")
	}
	harness.Must(t, p.stop())
}

func TestLogsShareOneBudget(t *testing.T) {
	t.Parallel()
	const budget = 256 << 10
	p := start(t, t.TempDir(), fmt.Sprint("--log-memory=", budget)).Provider
	deployPrinter(t, p, "quiet", 3)
	deployPrinter(t, p, "chatty", 200)
	harness.Eventually(t, func() error {
		chatty := p.Logs(t, "name=chatty")
		if len(chatty) < 40 || len(chatty) > 70 || chatty[len(chatty)-2].Text != "done" {
			return fmt.Errorf("the chatty function has %d lines", len(chatty))
		}
		return nil
	})
	if quiet := p.Logs(t, "name=quiet"); len(quiet) != 5 {
		t.Errorf("the quiet function has %d lines", len(quiet))
	}
	if used := harness.Sum(p.Metric(t, "faas_slice_log_memory_bytes")); used > budget || used < budget/2 {
		t.Errorf("the lines take %v bytes", used)
	}
	for _, name := range []string{"quiet", "chatty"} {
		harness.Must(t, p.DeleteFunction(t.Context(), name, ""))
	}
	p.AwaitSum(t, 0, "faas_slice_log_memory_bytes")
}

// openStreams makes calls at once that stay open until the context ends. It returns how many were taken, and fails the
// test unless each of the others was refused for the limit of open files.
func openStreams(ctx context.Context, t *testing.T, p *harness.Provider, name string, count int) (taken int) {
	t.Helper()
	var (
		mu    sync.Mutex
		calls sync.WaitGroup
	)
	for range count {
		calls.Go(func() {
			conn, err := p.Dial()
			if err != nil {
				t.Error(err)
				return
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			_ = conn.SetDeadline(time.Now().Add(harness.Patience))
			fmt.Fprintf(conn, "GET /function/%s/websocket HTTP/1.1\r\nHost: x\r\nOrigin: http://x\r\nConnection: Upgrade\r\n"+
				"Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n", name)
			reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				t.Error(err)
				return
			}
			defer reply.Body.Close()
			body, _ := io.ReadAll(reply.Body)
			mu.Lock()
			defer mu.Unlock()
			if reply.StatusCode == http.StatusSwitchingProtocols {
				taken++
			} else if reply.StatusCode != http.StatusServiceUnavailable || !strings.Contains(string(body), "open files") {
				t.Errorf("a call got %s: %s", reply.Status, body)
			}
		})
	}
	calls.Wait()
	return taken
}

func limitOpenFiles(t *testing.T, pid int, limit uint64) {
	t.Helper()
	harness.Must(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
}

func TestCallsPastTheLimitOfOpenFilesAreRefused(t *testing.T) {
	t.Parallel()
	t.Run("Plain", func(t *testing.T) { callsPastTheLimitAreRefused(t, start(t, t.TempDir())) })
	t.Run("TLS", func(t *testing.T) {
		callsPastTheLimitAreRefused(t, start(t, t.TempDir(), testcert.Write(t).Flags()...))
	})
}

func callsPastTheLimitAreRefused(t *testing.T, l *harness.Local) {
	p := l.Provider
	limitOpenFiles(t, l.PID, 256)
	// The calls wait for the replica, and so open their second descriptors only after all of them have been taken.
	p.MustDeploy(t, p.Function("streams", "-start-after=1s"))
	p.MustDeploy(t, p.Function("other"))
	streams, end := context.WithCancel(t.Context())
	defer end()
	if taken := openStreams(streams, t, p, "streams", 256); taken < 40 || taken > 96 {
		t.Errorf("%d of 256 calls were taken", taken)
	}

	if r := p.Do(t, http.MethodGet, "/healthz", ""); r.Status != http.StatusOK {
		t.Errorf("/healthz gave %+v", r)
	}
	p.MustDeploy(t, p.Function("new"))
	p.AwaitReady(t, "new", 1)
	harness.Must(t, p.ScaleFunction(t.Context(), "other", "", 0))
	p.AwaitStatus(t, "other", "scaled to 0")
	if refused := harness.Sum(p.Metric(t, "faas_slice_open_files_refusals_total")); refused < 160 {
		t.Errorf("%v refusals are counted", refused)
	}
	if warnings := strings.Count(l.Log(), "limit of open files"); warnings == 0 || warnings > 10 {
		t.Errorf("the log has %d warnings", warnings)
	}
	if strings.Contains(l.Log(), "too many open files") {
		t.Error("the provider ran out of descriptors")
	}

	end()
	harness.Eventually(t, func() error {
		_, err := p.TryCall(t.Context(), "other")
		return err
	})
}

func TestLimitOfOpenFilesIsLoweredBelowWhatIsOpen(t *testing.T) {
	t.Parallel()
	l := start(t, t.TempDir())
	p := l.Provider
	p.MustDeploy(t, p.Function("streams"))
	before := p.Call(t, "streams").PID
	streams, end := context.WithCancel(t.Context())
	defer end()
	if taken := openStreams(streams, t, p, "streams", 150); taken != 150 {
		t.Fatalf("%d of 150 calls were taken", taken)
	}
	limitOpenFiles(t, l.PID, 256)
	if taken := openStreams(streams, t, p, "streams", 50); taken != 0 {
		t.Errorf("%d more calls were taken", taken)
	}
	p.MustDeploy(t, p.Function("new"))
	p.AwaitReady(t, "new", 1)

	end()
	harness.Eventually(t, func() error {
		_, err := p.TryCall(t.Context(), "streams")
		return err
	})
	if after := p.Call(t, "streams").PID; after != before {
		t.Error("the replica was restarted")
	}
}
