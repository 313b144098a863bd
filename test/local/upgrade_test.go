package local_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// startUpgradable starts a provider with one GPU, whose binary the test may replace.
func startUpgradable(t *testing.T, flags ...string) *harness.Local {
	t.Helper()
	flags = append([]string{"--simulate-gpus", "1x16Gi", "--engine", "no-such-engine"}, flags...)
	return harness.StartLocal(t, binaries.Replaceable(t), t.TempDir(), flags...)
}

func writeScript(t *testing.T, commands string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "script")
	harness.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+commands+"\n"), 0o700))
	return path
}

// callLater makes a call in the background.
func callLater(t *testing.T, p *harness.Local, target string) <-chan error {
	answered := make(chan error, 1)
	go func() {
		_, err := p.TryCall(t.Context(), target)
		answered <- err
	}()
	return answered
}

// keepWriting scales a function through the API until stop is called, and fails the test if a write is lost.
func keepWriting(t *testing.T, p *harness.Local, name string) (stop func()) {
	var (
		stopped atomic.Bool
		writing sync.WaitGroup
	)
	writing.Go(func() {
		for count := uint64(0); !stopped.Load(); count = 1 - count {
			err := p.ScaleFunction(t.Context(), name, "", count)
			status, readErr := p.GetFunction(t.Context(), name, "")
			if err != nil || readErr != nil || status.Replicas != count {
				t.Errorf("scaling to %d gave %v, and then %d, %v", count, err, status.Replicas, readErr)
				return
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
	return func() {
		stopped.Store(true)
		writing.Wait()
	}
}

func TestTwentyUpgradesLoseNoCallAndRestartNoReplica(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	p.MustDeploy(t, p.Function("busy", "com.openfaas.scale.min=2", "max_inflight=12", "-limit=13"))
	p.MustDeploy(t, p.Function("scaled"))
	p.AwaitReady(t, "busy", 2)
	p.Upgrade(t)
	footprint := func() int {
		harness.CloseConnections()
		p.AwaitOldProvidersGone(t)
		files, _ := p.Footprint(t)
		return files
	}
	before := footprint()

	streams := []*harness.Duplex{p.OpenDuplex(t, "busy")}
	stopCalls, stopWrites := p.Load(t, "busy?sleep=5ms", 4), keepWriting(t, p, "scaled")
	for i := range 20 {
		// The first stream outlasts all the upgrades, and each other one three of them.
		streams = append(streams, p.OpenDuplex(t, "busy"))
		p.Upgrade(t)
		if i >= 2 {
			harness.Must(t, streams[i-1].Close())
		}
	}
	stopWrites()
	stopCalls()
	for _, stream := range append(streams[:1:1], streams[19:]...) {
		harness.Must(t, stream.Close())
	}

	p.AwaitSum(t, 0, "faas_slice_replica_inflight")
	if starts := len(p.Logs(t, "name=busy")); starts != 2 {
		t.Errorf("two replicas have printed their first line %d times", starts)
	}
	harness.Eventually(t, func() error {
		if after := footprint(); after > before+4 {
			return fmt.Errorf("%d files were open after the first upgrade, and %d are now", before, after)
		}
		return nil
	})
}

func TestUpgradeRunsTheBinaryThatIsNowAtThePath(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	program, err := os.ReadFile(binaries.Provider)
	harness.Must(t, err)
	newer := filepath.Join(t.TempDir(), "newer")
	harness.Must(t, os.WriteFile(newer, program, 0o700))
	p.Install(t, newer)

	// A connection that is idle during the upgrade is served by the new binary afterwards.
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	harness.Must(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	get := func() {
		t.Helper()
		fmt.Fprint(conn, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
		response, err := http.ReadResponse(replies, nil)
		harness.Must(t, err)
		defer response.Body.Close()
		if _, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK || response.Close {
			t.Fatalf("the reply is %+v, %v", response, err)
		}
	}
	get()
	p.Upgrade(t)
	get()
	p.Upgrade(t)
	p.AwaitOldProvidersGone(t)
	get()
	if running, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", p.Processes()[1])); running != newer {
		t.Errorf("the provider runs %s, %v", running, err)
	}
}

func TestUpgradeKeepsMPSParkedModelsLogsAndExitCodes(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t, "--simulate-gpus", "2x16Gi")
	_, err := p.CreateSecret(t.Context(), types.Secret{Name: "token", Value: "swordfish"})
	harness.Must(t, err)
	spatial := p.Function("spatial", "kubeshare/gpu_request=0.25", "faas-slice/secret-env=TOKEN=token")
	spatial.Secrets = []string{"token"}
	p.MustDeploy(t, spatial)
	p.MustDeploy(t, p.Function("parked", "kubeshare/gpu_mem=2Gi", "faas-slice/park-after=1s"))
	p.MustDeploy(t, p.Function("used", "kubeshare/gpu_mem=2Gi", "faas-slice/park-after=1h"))
	p.MustDeploy(t, p.Function("crashing", "-crash"))
	before := map[string]int{}
	for _, name := range []string{"spatial", "parked", "used"} {
		before[name] = p.Call(t, name).PID
	}
	p.Do(t, http.MethodGet, "/function/spatial/print?line=before", "")
	p.AwaitStatus(t, "parked", "1 parked")
	socket := filepath.Join(p.Call(t, "spatial").Env["CUDA_MPS_PIPE_DIRECTORY"], "control")
	daemon, err := os.Stat(socket)
	harness.Must(t, err)

	p.Upgrade(t)
	p.Upgrade(t)
	p.AwaitStatus(t, "parked", "1 parked")
	p.AwaitStatus(t, "crashing", "the weights are missing")
	for name, pid := range before {
		if reply := p.Call(t, name+"?gpu=1"); reply.PID != pid || reply.Parked {
			t.Errorf("%s was process %d, and is %d, parked: %t", name, pid, reply.PID, reply.Parked)
		}
	}
	if now, err := os.Stat(socket); err != nil || !now.ModTime().Equal(daemon.ModTime()) {
		t.Errorf("the MPS daemon has restarted, or %v", err)
	}
	p.Do(t, http.MethodGet, "/function/spatial/print?line=after+swordfish", "")
	harness.Eventually(t, func() error {
		return harness.Contains(fmt.Sprint(p.Logs(t, "name=spatial")), "before", "after [secret]")
	})
	p.Do(t, http.MethodGet, "/function/spatial?exit=7", "")
	p.AwaitStatus(t, "spatial", "restart 1 of", "code 7")
}

func TestCallsFromBeforeAnUpgradeKeepTheirSlotsAndTheirReplicas(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	p.MustDeploy(t, p.Function("single", "max_inflight=1"))
	p.MustDeploy(t, p.Function("deleted"))
	pid := p.Call(t, "deleted").PID
	occupying, draining := p.OpenDuplex(t, "single"), p.OpenDuplex(t, "deleted")
	harness.Must(t, p.DeleteFunction(t.Context(), "deleted", ""))
	waiting := callLater(t, p, "single/path?query")
	p.AwaitSum(t, 1, "faas_slice_function_waiting_calls")

	p.Upgrade(t)
	p.Upgrade(t)
	p.AwaitSum(t, 1, "faas_slice_function_waiting_calls")
	p.AwaitSum(t, 1, "faas_slice_replica_inflight", "function_name=single.openfaas-fn")
	harness.Must(t, occupying.Close())
	harness.Must(t, <-waiting)
	harness.Must(t, draining.Close())
	harness.Eventually(t, func() error {
		if alive(pid) {
			return errors.New("the deleted function's replica still runs")
		}
		return nil
	})
}

func TestModelThatIsLoadingGoesOnLoadingThroughAnUpgrade(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	gate := filepath.Join(t.TempDir(), "loaded")
	slow := p.Function("slow")
	slow.EnvProcess = fmt.Sprintf("%q", writeScript(t, fmt.Sprintf(
		"printf 'half a '; until [ -e %q ]; do sleep 0.05; done; echo line; exec %q", gate, binaries.Function)))
	p.MustDeploy(t, slow)
	waiting := callLater(t, p, "slow")
	p.AwaitSum(t, 1, "faas_slice_function_waiting_calls")
	p.Upgrade(t)
	harness.Must(t, os.WriteFile(gate, nil, 0o600))
	harness.Must(t, <-waiting)
	if lines := p.Logs(t, "name=slow"); lines[0].Text != "half a line" {
		t.Errorf("it has printed %v", lines)
	}
}

func TestModelsGoOnTakingTurnsThroughUpgrades(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	settings := []string{"kubeshare/gpu_mem=10Gi", "faas-slice/park-after=1h", "FAAS_SLICE_SIMULATED_MEMORY=10Gi"}
	p.MustDeploy(t, p.Function("driver", settings...))
	p.MustDeploy(t, p.Function("path", append(settings, "faas-slice/park-path=/sleep", "faas-slice/wake-path=/wake_up")...))
	before := map[string]int{"driver": p.Call(t, "driver").PID, "path": p.Call(t, "path").PID}
	var stops []func()
	for name := range before {
		stops = append(stops, p.Load(t, name+"?gpu=1", 1))
	}
	for range 6 {
		p.Upgrade(t)
		for name, pid := range before {
			if reply := p.Call(t, name); reply.PID != pid || reply.Parked {
				t.Errorf("%s was process %d, and is %d, parked: %t", name, pid, reply.PID, reply.Parked)
			}
		}
	}
	for _, stop := range stops {
		stop()
	}
}

func TestWebSocketOutlastsAnUpgradeAndStillGivesWay(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	p.MustDeploy(t, p.Function("listening", "kubeshare/gpu_mem=10Gi", "faas-slice/park-after=1s"))
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {p.URL}}}
	conn, _, err := websocket.Dial(ctx, p.URL+"/function/listening/websocket", options) //nolint:bodyclose // The library closes it.
	harness.Must(t, err)
	defer func() { _ = conn.CloseNow() }()
	time.Sleep(time.Second) // Without its connection, the replica would now be due to park.
	p.Upgrade(t)
	p.Upgrade(t)
	harness.Must(t, conn.Write(ctx, websocket.MessageText, []byte("still here")))
	if _, reply, err := conn.Read(ctx); string(reply) != "still here" {
		t.Fatalf("a message came back as %q, %v", reply, err)
	}

	p.MustDeploy(t, p.Function("needy", "kubeshare/gpu_mem=10Gi", "faas-slice/park-after=1h"))
	needy := callLater(t, p, "needy")
	if _, _, err := conn.Read(ctx); websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("the WebSocket ended with %v", err)
	}
	harness.Must(t, <-needy)
}

func TestUpgradeGoesByMemoryAndNotByFilesThatAreLostOrDamaged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := start(t, dir)
	p.MustDeploy(t, p.Function("kept"))
	pid := p.Call(t, "kept").PID
	harness.Must(t, os.WriteFile(filepath.Join(dir, "functions", "openfaas-fn", "kept.json"), []byte("{"), 0o600))
	p.Upgrade(t)
	harness.Must(t, os.Remove(filepath.Join(dir, "basic-auth-password")))
	harness.Must(t, harness.Contains(p.TryUpgrade(t), "the upgrade failed", "basic-auth-password"))
	p.AwaitReady(t, "kept", 1)
	if p.Call(t, "kept").PID != pid || strings.Contains(p.Log(), "is not started") {
		t.Error("the function was given up")
	}
}

func TestBinaryThatDoesNotStartLeavesTheProviderServing(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	p.MustDeploy(t, p.Function("kept", "kubeshare/gpu_request=0.25", "com.openfaas.scale.min=2"))
	p.AwaitReady(t, "kept", 2)
	stream, stop := p.OpenDuplex(t, "kept"), p.Load(t, "kept", 2)
	withFlags := func(flags string) string {
		return writeScript(t, fmt.Sprintf(`exec %q "$@" %s`, binaries.Provider, flags))
	}
	// The last two fail only once the running provider has been suspended.
	for _, c := range []struct{ program, why string }{
		{"/no/such/program", "no such file"},
		{writeScript(t, "exit 3"), "exit status 3"},
		{writeScript(t, "exit 0"), "ended before it had taken over"},
		{withFlags("--max-waiting=0"), "--max-waiting must be more than 0"},
		{withFlags("--simulate-gpus="), "only 0 of the 1 GPUs in use are found"},
		{withFlags("--max-replicas=1"), "kept.openfaas-fn has replicas, but this release would not run it"},
	} {
		p.Install(t, c.program)
		harness.Must(t, harness.Contains(p.TryUpgrade(t), "the upgrade failed", c.why))
		harness.Must(t, stream.Echo())
	}
	stop()
	harness.Must(t, p.ScaleFunction(t.Context(), "kept", "", 3))
	p.AwaitReady(t, "kept", 3)
	p.Install(t, binaries.Provider)
	p.Upgrade(t)
	harness.Must(t, stream.Close())
	if starts := len(p.Logs(t, "name=kept")); starts != 3 {
		t.Errorf("three replicas have printed their first line %d times", starts)
	}
}

func TestParkPathOfAnOvertakenVersionStaysHiddenAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	p.MustDeploy(t, p.Function("f", "com.openfaas.scale.min=2"))
	p.AwaitReady(t, "f", 2)
	// Only one replica of this version becomes ready, so it never is the last good one.
	halfway := p.Function("f", "com.openfaas.scale.min=2", "kubeshare/gpu_mem=2Gi", "faas-slice/park-after=1h",
		"faas-slice/park-path=/sleep", "faas-slice/wake-path=/wake_up", "VERSION=halfway")
	halfway.EnvProcess = fmt.Sprintf("%q", writeScript(t, fmt.Sprintf(
		"mkdir %q && exec %q; exec sleep 600", filepath.Join(t.TempDir(), "first"), binaries.Function)))
	p.MustUpdate(t, halfway)
	harness.Eventually(t, func() error { return harness.Contains(p.Call(t, "f").Env["VERSION"], "halfway") })
	p.MustUpdate(t, p.Function("f", "com.openfaas.scale.min=2", "-start-after=1h"))

	for range 2 {
		if reply := p.Do(t, http.MethodPost, "/function/f/sleep", ""); reply.Status != http.StatusForbidden {
			t.Fatalf("the park path answers %+v", reply)
		}
		p.Upgrade(t)
	}
}
