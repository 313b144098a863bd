//go:build containers

package containers_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestSuite(t *testing.T) {
	p := start(t, t.TempDir(), "--same-user").Provider
	if testing.Short() {
		suite.RunOnly(t, p, shortSuite...)
		return
	}
	suite.Run(t, p)
	t.Run("Namespaces", func(t *testing.T) { suite.Namespaces(t, p) })
}

func TestContainersAreRemovedAfterACrashAndAtAStop(t *testing.T) {
	dir := t.TempDir()
	first := start(t, dir)
	_, err := first.Deploy(t.Context(), first.Function("kept", "kubeshare/gpu_request=0.25", "com.openfaas.scale.min=2"))
	harness.Must(t, err)
	first.AwaitReady(t, "kept", 2)
	first.Signal(syscall.SIGKILL)
	old := containers(t, "kept")

	second := start(t, dir)
	second.AwaitReady(t, "kept", 2)
	if now := containers(t, "kept"); len(old) != 2 || len(now) != 2 || strings.Contains(fmt.Sprint(now), old[0]) || strings.Contains(fmt.Sprint(now), old[1]) {
		t.Errorf("the containers were %v, and are %v", old, now)
	}
	second.Signal(syscall.SIGTERM)
	if left := containers(t, "kept"); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestUpgradeKeepsContainersAndTheirPortForCalls(t *testing.T) {
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("upgraded", "kubeshare/gpu_request=0.25"))
	before := p.Call(t, "upgraded")
	stream := p.OpenDuplex(t, "upgraded")
	callItself := "/function/upgraded/fetch?url=" + url.QueryEscape(before.Env["FAAS_SLICE_CALL_URL"]+"/function/upgraded/instant")
	for range 2 {
		p.Upgrade(t)
		harness.Must(t, harness.Contains(p.Do(t, http.MethodGet, callItself, "").Body, "200 ok"))
	}
	harness.Must(t, stream.Close())
	if after := p.Call(t, "upgraded"); !after.Began.Equal(before.Began) {
		t.Errorf("the container of %s was replaced by one of %s", before.Began, after.Began)
	}

	p.Do(t, http.MethodGet, "/function/upgraded?exit=7", "")
	p.AwaitStatus(t, "upgraded", "1 of 1 replicas ready", "restart 1 of", "code 7")
	p.Upgrade(t)
	p.Signal(syscall.SIGTERM)
	if left := containers(t, "upgraded"); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestNonRootContainerJoinsMPSAndLeavesItFirst(t *testing.T) {
	p := start(t, t.TempDir(), "--set-nonroot-user")
	p.MustDeploy(t, p.Function("humble", "kubeshare/gpu_request=0.25"))
	reply := p.Call(t, "humble")
	harness.Must(t, p.DeleteFunction(t.Context(), "humble", ""))
	p.AwaitEmpty(t)
	logs, _ := filepath.Glob(filepath.Join("/tmp/mps-*", reply.Env["CUDA_VISIBLE_DEVICES"], "log", "control.log"))
	commands, err := os.ReadFile(strings.Join(logs, ""))
	if reply.UID != spatialUID() || strings.Count(string(commands), "terminate_client") != 1 {
		t.Errorf("it ran as %d, and the daemon was sent %q, %v", reply.UID, commands, err)
	}
}

func TestFolders(t *testing.T) {
	root := t.TempDir()
	harness.Must(t, os.CopyFS(root, fstest.MapFS{"tiny llama/weights": {Data: []byte("42")}}))
	suite.Folders(t, start(t, t.TempDir(), "--model-root", root, "--set-nonroot-user").Provider, "tiny llama", "true")
}

// spatialUID is that of a spatial container under --set-nonroot-user.
func spatialUID() int {
	if asRoot {
		return 12000
	}
	return os.Geteuid()
}

func TestUIDThatTheImageLacksGetsANameAndAHome(t *testing.T) {
	dir := t.TempDir()
	p := start(t, dir, "--set-nonroot-user")
	t.Run("CPU", func(t *testing.T) { suite.Account(t, p.Provider, 12000) })
	t.Run("Spatial", func(t *testing.T) { suite.Account(t, p.Provider, spatialUID(), "kubeshare/gpu_request=0.25") })

	d := p.Function("settled")
	d.Image = build(t, "localhost/settled:1", "1", "ENV HOME=/home/user")
	p.MustDeploy(t, d)
	if home := p.Call(t, "settled").Env["HOME"]; home != "/home/user" {
		t.Errorf("the image's own home became %q", home)
	}
	for user, want := range map[string]string{"app": "/home/app", "other": "/var/faas-slice/home"} {
		d := p.Function(user, "kubeshare/gpu_request=0.25")
		d.Image = build(t, "localhost/"+user+":1", user, "USER "+user)
		p.MustDeploy(t, d)
		if home := p.Call(t, user).Env["HOME"]; home != want {
			t.Errorf("an image whose user is %s has the home %q", user, home)
		}
	}
	p.Signal(syscall.SIGTERM)
	if left, err := os.ReadDir(filepath.Join(dir, "scratch")); len(left) > 0 || err != nil {
		t.Errorf("the homes %v are left: %v", left, err)
	}
}

func TestServerOnItsContainersLoopbackIsNeverReady(t *testing.T) {
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("inward", "-listen=127.0.0.1:8080"))
	p.AwaitStatus(t, "inward", "0 of 1 replicas ready", "it listens on 127.0.0.1:8080", "have it listen on 0.0.0.0")
}

// Docker's forwarder takes a connection at once, and keeps it open while it tries to reach the container.
func TestServerThatNoConnectionReachesIsNeverReady(t *testing.T) {
	if engine != "docker" || !asRoot {
		t.Skip("it takes root, and Docker's forwarder")
	}
	firewall := func(verb string) {
		harness.Must(t, exec.Command("iptables", verb, "OUTPUT", "--out-interface", "docker0", "--jump", "DROP").Run())
	}
	firewall("--insert")
	open := sync.OnceFunc(func() { firewall("--delete") })
	defer open()
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("walled", "faas-slice/start-timeout=3s"))
	p.AwaitStatus(t, "walled", "0 of 1 replicas ready", "no connection reached it", "firewall")
	open()
	p.AwaitReady(t, "walled", 1)
	p.Call(t, "walled")
}

// The test machine has a hook that fails as NVIDIA's does where the driver is missing. Docker then exits with 127.
func TestEnginesOwnErrorIsNotBlamedOnTheCommand(t *testing.T) {
	if engine != "docker" {
		t.Skip("only Docker runs that hook")
	}
	// A simulated GPU is not asked of the engine, so this client asks for one.
	client := script(t, `if [ "$1" = run ]; then shift; exec docker run --gpus=all "$@"; fi; exec docker "$@"`)
	p := start(t, t.TempDir(), "--engine="+client)
	p.MustDeploy(t, p.Function("driverless"))
	p.AwaitStatus(t, "driverless", "cannot load the driver; install NVIDIA's driver", "libnvidia-ml.so.1: cannot open shared object file: no such file or directory")
}
