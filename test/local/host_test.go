package local_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func requireRefused(t *testing.T, p *harness.Local, d types.FunctionDeployment, names ...string) {
	t.Helper()
	status, err := p.Deploy(t.Context(), d)
	if status != http.StatusBadRequest {
		t.Fatalf("deploying %+v gave %d, %v", d, status, err)
	}
	harness.Must(t, harness.Contains(err.Error(), names...))
}

func TestHostProcessGetsAShortListOfTheProvidersVariables(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("env"))
	if env := p.Call(t, "env").Env; env["PROVIDERS_OWN_SECRET"] != "" || env["PATH"] != os.Getenv("PATH") {
		t.Errorf("its environment is %v", env)
	}
}

func TestHostProcessIsToldWhereToCallOtherFunctions(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), "--listen=0.0.0.0:0", "--allow-host")
	p.MustDeploy(t, p.Function("caller"))
	if address := p.Call(t, "caller").Env["FAAS_SLICE_CALL_URL"]; address != p.URL {
		t.Errorf("it is told %q, and the provider is at %q", address, p.URL)
	}
}

func TestWhatCannotRunHereIsRefused(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	for command, cause := range map[string]string{"": "missing", `serve "open`: "quotes", "no-such-program --flag": "no-such-program"} {
		d := p.Function("bad")
		d.EnvProcess = command
		requireRefused(t, p, d, "envProcess", cause)
	}
	d := p.Function("bad")
	d.Image = "nginx"
	requireRefused(t, p, d, "no-such-engine is not installed", "image: host")
}

func TestHostProcessesBeyondLoopbackNeedTheFlag(t *testing.T) {
	t.Parallel()
	closed := start(t, t.TempDir(), "--listen", "0.0.0.0:0")
	requireRefused(t, closed, closed.Function("open"), "--allow-host")
	allowed := start(t, t.TempDir(), "--listen", "0.0.0.0:0", "--allow-host")
	allowed.MustDeploy(t, allowed.Function("open"))
}

func TestWithNoDriverCPUFunctionsRunAndAGPUAskIsRefused(t *testing.T) {
	t.Parallel()
	if _, err := gpu.Open(); err == nil {
		t.Skip("this machine has NVIDIA's driver")
	}
	p := harness.StartLocal(t, binaries, t.TempDir())
	requireRefused(t, p, p.Function("model", "kubeshare/gpu_request=0.25"), "no NVIDIA driver", "--simulate-gpus")
	p.MustDeploy(t, p.Function("cpu"))
	p.Call(t, "cpu")
}

func TestCrashLoopBacksOff(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("crash", "-crash"))
	p.AwaitStatus(t, "crash", "exited with code 3", "the weights are missing")
	harness.Eventually(t, func() error { return harness.Contains(p.Log(), "restartIn=250ms", "restartIn=500ms", "restartIn=1s") })
	if response := p.Do(t, http.MethodGet, "/function/crash", ""); response.Status != 503 || strings.Contains(response.Body, "weights") {
		t.Errorf("a caller, who needs no password, was told %+v", response)
	}
}

// of-watchdog panics where another holds its metrics port.
func TestPanicIsQuotedInPlaceOfItsStack(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("panics", "-panic"))
	p.AwaitStatus(t, "panics", "panic: address already in use")
}

func TestReplicaThatNeverListensIsRestartedAtItsStartTimeout(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("mute", "-idle", "faas-slice/start-timeout=200ms"))
	p.AwaitStatus(t, "mute", "not ready within 200ms", "$port")
}

func TestReplicaLeavesMPSBeforeItIsSignalled(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("neighbour", "kubeshare/gpu_request=0.25"))
	p.MustDeploy(t, p.Function("leaving", "kubeshare/gpu_request=0.25"))
	neighbour, leaving := p.Call(t, "neighbour"), p.Call(t, "leaving")
	harness.Must(t, p.DeleteFunction(t.Context(), "leaving", ""))
	p.AwaitSum(t, 1, "faas_slice_gpu_replicas")

	// The daemon takes the command only for a client that is still alive.
	log, err := os.ReadFile(filepath.Join(leaving.Env["CUDA_MPS_PIPE_DIRECTORY"], "..", "log", "control.log"))
	harness.Must(t, err)
	got := regexp.MustCompile(`terminate_client \d+ (\d+)`).FindAllStringSubmatch(string(log), -1)
	if len(got) != 1 || got[0][1] != fmt.Sprint(leaving.PID) || strings.Contains(p.Log(), "without leaving MPS") || !alive(neighbour.PID) {
		t.Errorf("process %d was to leave, and the daemon was sent %q", leaving.PID, got)
	}
}

func TestReplicasOfADeadMPSDaemonOrServerAreStartedAgain(t *testing.T) {
	t.Parallel()
	for _, dies := range []string{"daemon", "server"} {
		t.Run(dies, func(t *testing.T) {
			t.Parallel()
			p := start(t, t.TempDir())
			p.MustDeploy(t, p.Function("client", "kubeshare/gpu_request=0.25"))
			before := p.Call(t, "client")
			tell := func(command string) string {
				daemon, err := net.Dial("unix", filepath.Join(before.Env["CUDA_MPS_PIPE_DIRECTORY"], "control"))
				harness.Must(t, err)
				defer daemon.Close()
				_, _ = fmt.Fprintln(daemon, command)
				reply, _ := io.ReadAll(daemon)
				return strings.TrimSpace(string(reply))
			}
			tell(map[string]string{"daemon": "quit", "server": "shutdown_server " + tell("get_server_list") + " -f"}[dies])

			p.AwaitStatus(t, "client", "1 of 1 replicas ready", "restart 1 of", "MPS")
			if p.Call(t, "client").PID == before.PID {
				t.Error("the process that lost MPS still serves")
			}
		})
	}
}

func TestOversizedBodyIsRefusedUnread(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), "--max-body", "1000")
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	harness.Must(t, err)
	defer conn.Close()
	_, _ = fmt.Fprintf(conn, "POST /system/functions HTTP/1.1\r\nHost: x\r\nAuthorization: %s\r\nContent-Length: 1001\r\n\r\n",
		p.Request(t, http.MethodPost, "/", "").Header.Get("Authorization"))
	if line, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, "413") {
		t.Errorf("a declared length past the limit gave %q", line)
	}

	chunked := p.Request(t, http.MethodPost, "/system/functions", strings.Repeat(" ", 1001))
	chunked.ContentLength = -1
	if response, err := harness.Send(chunked); err != nil || response.Status != 413 || !strings.Contains(response.Body, "--max-body") {
		t.Errorf("a chunked body past the limit gave %+v, %v", response, err)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--simulate-gpus=16Gi", "--simulate-gpus=2x16", "--gpus=99", "--max-replicas=0", "--listen=nowhere"} {
		output, err := exec.Command(binaries.Provider, "local", "--state-dir", t.TempDir(), "--listen=127.0.0.1:0", flag).CombinedOutput()
		if name, _, _ := strings.Cut(flag, "="); err == nil || !strings.Contains(string(output), name) {
			t.Errorf("%s gave %v: %s", flag, err, output)
		}
	}
}

func TestIdleAndSlowClientsMakeWay(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), "--max-connections", "20", "--client-timeout", "1s")
	hold := func(count int, request string) (conns []net.Conn) {
		for range count {
			conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
			harness.Must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			_, _ = io.WriteString(conn, request)
			_ = conn.SetReadDeadline(time.Now().Add(harness.Patience))
			conns = append(conns, conn)
		}
		return conns
	}
	hold(100, "")
	p.MustDeploy(t, p.Function("open"))
	p.Call(t, "open")

	const head = " HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n"
	for _, request := range []string{"POST /function/open HT", "POST /function/open" + head, "POST /function/none" + head, "POST /system/functions" + head} {
		for _, conn := range hold(3, request) {
			if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("a client that stalled after %q was never cut off", request)
			}
		}
	}
	p.AwaitSum(t, 1, "faas_slice_replica_state", "state=healthy")

	// Calls that are under way do not, so in the end one is refused.
	harness.Eventually(t, func() error {
		conn := hold(1, "GET /function/open?sleep=1m HTTP/1.1\r\nHost: x\r\n\r\n")[0]
		_ = conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
		reply, _ := io.ReadAll(conn)
		return harness.Contains(string(reply), "503", "--max-connections")
	})
}

func TestLogFollowerOutlastsTheReadTimeout(t *testing.T) {
	t.Setenv("read_timeout", "1s")
	t.Setenv("write_timeout", "1m")
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("late", "-start-after=2s"))
	followed, err := p.GetLogs(t.Context(), "late", "", true, 1, nil)
	harness.Must(t, err)
	harness.Must(t, harness.Contains((<-followed).Text, "listening"))
}
