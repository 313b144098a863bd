//go:build containers

package containers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestSuite(t *testing.T) {
	p := start(t, t.TempDir()).Provider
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

func TestNonRootContainerJoinsMPSAndLeavesItFirst(t *testing.T) {
	p := start(t, t.TempDir(), "--set-nonroot-user")
	p.MustDeploy(t, p.Function("humble", "kubeshare/gpu_request=0.25"))
	reply := p.Call(t, "humble")
	harness.Must(t, p.DeleteFunction(t.Context(), "humble", ""))
	p.AwaitEmpty(t)
	logs, _ := filepath.Glob(filepath.Join("/tmp/mps-*", reply.Env["CUDA_VISIBLE_DEVICES"], "log", "control.log"))
	commands, err := os.ReadFile(strings.Join(logs, ""))
	if reply.UID != 12000 || strings.Count(string(commands), "terminate_client") != 1 {
		t.Errorf("it ran as %d, and the daemon was sent %q, %v", reply.UID, commands, err)
	}
}

func TestImageThatCannotBeRunIsNamed(t *testing.T) {
	p := start(t, t.TempDir())
	d := p.Function("absent")
	d.Image = "localhost/UPPER:1" // The engine refuses the name without asking any registry.
	p.MustDeploy(t, d)
	p.AwaitStatus(t, "absent", "its image cannot be pulled", "lowercase")
}

func TestFolders(t *testing.T) {
	root := t.TempDir()
	harness.Must(t, os.CopyFS(root, fstest.MapFS{"tiny llama/weights": {Data: []byte("42")}}))
	suite.Folders(t, start(t, t.TempDir(), "--model-root", root, "--set-nonroot-user").Provider, "tiny llama", "true")
}

func TestRegistry(t *testing.T) {
	registry := harness.StartRegistry(t, "127.0.0.1:5000", binaries.Function)
	p := start(t, t.TempDir()).Provider
	suite.Registry(t, p, registry, func(*types.FunctionDeployment) {
		runEngine(t, "login", "--username", registry.User, "--password", registry.Password, registry.Address)
	})

	// What has been built here since the last push runs, and keeps its name.
	d := p.Function("unpushed")
	d.Image = registry.Push(t, "unpushed", "1", "pushed")
	runEngine(t, "tag", p.Image, d.Image)
	p.MustDeploy(t, d)
	p.AwaitStatus(t, "unpushed", "1 of 1 replicas ready", "newer than the registry's")
	harness.Must(t, harness.Contains(p.Do(t, "GET", "/function/unpushed/read?path=/version", "").Body, "no such file"))
	runEngine(t, "rmi", d.Image)
}
