package local_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func alive(pid int) bool {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return err == nil
}

// family deploys a function with children that try to get away, and gives all their PIDs.
func family(t *testing.T, p *harness.Local, name string, settings ...string) []int {
	t.Helper()
	if _, err := p.Deploy(t.Context(), p.Function(name, append(settings, "-children", "kubeshare/gpu_request=0.25")...)); err != nil {
		t.Fatal(err)
	}
	reply := p.Call(t, name)
	pids := append(reply.Children, reply.PID)
	for _, pid := range pids {
		if len(pids) != 3 || !alive(pid) {
			t.Fatalf("not all of %v run", pids)
		}
	}
	return pids
}

func requireGone(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		if alive(pid) {
			t.Errorf("process %d of %v is left", pid, pids)
		}
	}
}

func TestKilledProviderComesBackWithItsFunctionsAndNoOldProcess(t *testing.T) {
	t.Parallel()
	// The path is too long for a Unix socket.
	dir := filepath.Join(t.TempDir(), strings.Repeat("long name ", 12))
	first := start(t, dir)
	old := family(t, first, "kept")
	for _, name := range []string{"deleted", "scaled"} {
		_, err := first.Deploy(t.Context(), first.Function(name))
		harness.Must(t, err)
	}
	harness.Must(t, first.DeleteFunction(t.Context(), "deleted", ""))
	harness.Must(t, first.ScaleFunction(t.Context(), "scaled", "", 3))
	first.Signal(syscall.SIGKILL)

	second := start(t, dir)
	requireGone(t, old)
	if second.Password != first.Password {
		t.Error("the password changed")
	}
	second.AwaitReady(t, "kept", 1)
	second.AwaitReady(t, "scaled", 3)
	if functions, err := second.GetFunctions(t.Context(), ""); err != nil || len(functions) != 2 {
		t.Errorf("the functions are %v, %v", functions, err)
	}
}

func TestCleanStopFinishesCallsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	pids := family(t, p, "stubborn", "-stubborn")
	pipes := p.Call(t, "stubborn").Env["CUDA_MPS_PIPE_DIRECTORY"]
	answered := make(chan error, 1)
	go func() {
		_, err := p.TryCall(t.Context(), "stubborn?sleep=2s")
		answered <- err
	}()
	p.AwaitSum(t, 1, "faas_slice_replica_inflight")

	if code := p.Signal(syscall.SIGTERM); code != 0 {
		t.Errorf("the provider exited with %d", code)
	}
	harness.Must(t, <-answered)
	requireGone(t, pids)
	if _, err := os.Stat(pipes); err == nil {
		t.Errorf("%s is left", pipes)
	}
}

func TestCopyOfAStateDirectoryLeavesTheOriginalsProcessesAlone(t *testing.T) {
	t.Parallel()
	dir, copied := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	original := start(t, dir)
	pids := family(t, original, "kept")
	original.AwaitReady(t, "kept", 1)
	harness.Must(t, os.CopyFS(copied, os.DirFS(dir)))
	start(t, copied).AwaitReady(t, "kept", 1)
	for _, pid := range pids {
		if !alive(pid) {
			t.Errorf("process %d was killed", pid)
		}
	}
}

func TestSecondProviderOnAStateDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, dir)
	pid := family(t, first, "kept")[2]
	output, err := exec.Command(binaries.Provider, "local", "--listen", "127.0.0.1:0", "--state-dir", dir).CombinedOutput()
	if err == nil {
		t.Error("the second provider exited with 0")
	}
	harness.Must(t, harness.Contains(string(output), "another faas-slice is using", dir))
	if got := first.Call(t, "kept").PID; got != pid {
		t.Errorf("the replica changed from %d to %d", pid, got)
	}
}

func TestDamagedStateFileIsNamedAndKept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, dir)
	_, err := first.Deploy(t.Context(), first.Function("sound"))
	harness.Must(t, err)
	first.Signal(syscall.SIGTERM)
	path := func(name string) string { return filepath.Join(dir, "functions", "openfaas-fn", name+".json") }
	sound, err := os.ReadFile(path("sound"))
	harness.Must(t, err)
	files := map[string]string{"cut": string(sound[:40]), "empty": "", "future": `{"version": 2}`, "renamed": string(sound)}
	for name, content := range files {
		harness.Must(t, os.WriteFile(path(name), []byte(content), 0o600))
	}

	p := start(t, dir)
	p.AwaitReady(t, "sound", 1)
	for name, content := range files {
		harness.Must(t, harness.Contains(p.Log(), path(name)))
		p.AwaitStatus(t, name, path(name))
		status, err := p.Update(t.Context(), p.Function(name))
		if status != http.StatusConflict || !strings.Contains(err.Error(), path(name)) || p.DeleteFunction(t.Context(), name, "") == nil {
			t.Errorf("a deploy over %s gave %d, %v", name, status, err)
		}
		if now, _ := os.ReadFile(path(name)); string(now) != content {
			t.Errorf("%s now holds %q", name, now)
		}
	}
	harness.Must(t, os.Remove(path("cut")))
	p.MustDeploy(t, p.Function("cut"))
}

func TestDeployThatCannotBeStoredIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := start(t, dir)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "functions"), nil, 0o600))
	if status, _ := p.Deploy(t.Context(), p.Function("lost")); status != http.StatusServiceUnavailable {
		t.Errorf("the deploy gave %d", status)
	}
	if body := p.Do(t, http.MethodGet, "/system/functions", "").Body; body != "[]\n" {
		t.Errorf("the list is %s", body)
	}
}

func TestNamespacesAndSecretsOutlastAKill(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, dir)
	_, err := first.CreateNamespace(t.Context(), types.FunctionNamespace{Name: "team", Labels: map[string]string{"owner": "vision"}})
	harness.Must(t, err)
	_, err = first.CreateSecret(t.Context(), types.Secret{Name: "key", Namespace: "team", Value: "swordfish"})
	harness.Must(t, err)
	d := first.Function("kept")
	d.Namespace, d.Secrets = "team", []string{"key"}
	_, err = first.Deploy(t.Context(), d)
	harness.Must(t, err)
	first.Signal(syscall.SIGKILL)

	second := start(t, dir)
	namespace, err := second.GetNamespace(t.Context(), "team")
	value := second.Do(t, http.MethodGet, "/function/kept.team/read?path=$secret_mount_path/key", "").Body
	if err != nil || namespace.Labels["owner"] != "vision" || value != "swordfish" || strings.Contains(first.Log()+second.Log(), "swordfish") {
		t.Errorf("the namespace is %+v, %v, and the secret %q", namespace, err, value)
	}
}

func TestReplicasLeaveAnUnhealthyGPU(t *testing.T) {
	t.Parallel()
	suite.UnhealthyGPU(t, harness.StartLocal(t, binaries, t.TempDir(), "--simulate-gpus", "2x16Gi").Provider)
}

func TestPreviousVersionOutlastsARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := harness.StartLocal(t, binaries, dir)
	_, err := p.Deploy(t.Context(), p.Function("f", "VERSION=1"))
	harness.Must(t, err)
	p.AwaitReady(t, "f", 1)
	p.MustUpdate(t, p.Function("f", "VERSION=2", "-crash"))
	p.MustUpdate(t, p.Function("f", "VERSION=3", "-crash"))
	p.Signal(syscall.SIGKILL)
	if got := harness.StartLocal(t, binaries, dir).Call(t, "f").Env["VERSION"]; got != "1" {
		t.Errorf("version %s answered", got)
	}
}

func TestHPAIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	p := harness.StartLocal(t, binaries, t.TempDir())
	d := p.Function("f", "com.openfaas.scale.type=hpa")
	if status, err := p.Deploy(t.Context(), d); status != http.StatusBadRequest || !strings.Contains(fmt.Sprint(err), "one machine does not have") {
		t.Errorf("%d, %v", status, err)
	}
}

func TestGroupsAndProfilesOutlastARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, dir)
	_, err := first.Deploy(t.Context(), first.Function("kept", "kubeshare/gpu_request=0.25", "max_inflight=1"))
	harness.Must(t, err)
	_, err = suite.Profile(t, first.Provider, "kept --sizes 0.25 --state-dir "+dir)
	harness.Must(t, err)
	first.Do(t, http.MethodPut, "/system/groups", "{metadata: {name: g}, spec: {members: [{name: kept}]}}")
	damaged := filepath.Join(dir, "groups", "openfaas-fn", "damaged.json")
	harness.Must(t, os.WriteFile(damaged, []byte("{"), 0o600))
	first.Signal(syscall.SIGKILL)

	second := start(t, dir)
	if fleet := suite.Fleet(t, second.Provider); len(fleet.Groups) != 1 || len(fleet.Groups[0].Status.Members) != 1 || len(fleet.Functions[0].Profile) != 1 {
		t.Errorf("%+v", fleet)
	}
	if r := second.Do(t, http.MethodPut, "/system/groups", "{metadata: {name: damaged}, spec: {members: [{name: kept}]}}"); r.Status != http.StatusConflict || !strings.Contains(r.Body, damaged) {
		t.Errorf("writing over a damaged file gave %+v", r)
	}
}
