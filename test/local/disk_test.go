package local_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func startOn(t *testing.T, disk *harness.Disk) *harness.Local {
	t.Helper()
	return harness.StartLocal(t, disk.Binaries, disk.StateDir, "--simulate-gpus=1x16Gi", "--no-replica-timeout=1s", "--engine=none")
}

func expect(t *testing.T, p *harness.Local, route, body string, status int, words ...string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	response := p.Do(t, method, path, body)
	if err := harness.Contains(response.Body, words...); response.Status != status || err != nil {
		t.Errorf("%s gave %d %s", route, response.Status, response.Body)
	}
}

func groupNamed(name string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"members": [{"name": "%[1]s-member"}]}}`, name)
}

// storeOneOfEach leaves the functions sleeper and fronted at zero. The first has a secret, a GPU slice and a cache.
func storeOneOfEach(t *testing.T, p *harness.Local, disk *harness.Disk) {
	for _, name := range []string{"key", "spare"} {
		expect(t, p, "POST /system/secrets", fmt.Sprintf(`{"name": %q, "value": "old"}`, name), 202)
	}
	expect(t, p, "POST /system/namespace/", `{"name": "team"}`, 202)
	expect(t, p, "PUT /system/groups", groupNamed("chain"), 202)
	expect(t, p, "PUT /system/groups?namespace=team", groupNamed("chain"), 202)
	sleeper := p.Function("sleeper", "kubeshare/gpu_request=0.25", "faas-slice/cache=true", "-download")
	sleeper.Secrets = []string{"key"}
	for _, d := range []types.FunctionDeployment{sleeper, p.Function("fronted")} {
		_, err := p.Deploy(t.Context(), d)
		harness.Must(t, err)
		p.Call(t, d.Service)
		harness.Must(t, p.ScaleFunction(t.Context(), d.Service, "", 0))
	}
	// A replica that ended later would free room on the disk.
	harness.Eventually(t, func() error { return os.Remove(disk.Path(filepath.Join(disk.StateDir, "scratch"))) })
}

// callsWork wakes the function sleeper, and has its replica restarted.
func callsWork(t *testing.T, p *harness.Local) {
	t.Helper()
	before := p.Call(t, "sleeper")
	harness.Must(t, syscall.Kill(before.PID, syscall.SIGKILL))
	p.AwaitStatus(t, "sleeper", "1 of 1 replicas ready", "restart 1")
	expect(t, p, "GET /function/sleeper/read?path=$secret_mount_path/key", "", 200, "old")
	expect(t, p, "GET /function/sleeper/read?path=$XDG_CACHE_HOME/weights", "", 200, "m=+")
}

func TestDiskThatTakesNoWrites(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		spoil, mend func(*harness.Disk, *testing.T)
		status      int
		trouble     string
	}{
		"no blocks": {func(d *harness.Disk, t *testing.T) { d.Fill(t, false) }, (*harness.Disk).Empty, 507, "is full"},
		"no inodes": {func(d *harness.Disk, t *testing.T) { d.Fill(t, true) }, (*harness.Disk).Empty, 507, "is full"},
		"read-only": {(*harness.Disk).Protect, (*harness.Disk).Unprotect, 503, "is read-only"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disk := harness.NewDisk(t, binaries, true)
			p := startOn(t, disk)
			storeOneOfEach(t, p, disk)
			test.spoil(disk, t)

			callsWork(t, p)
			// This is how an OpenFaaS gateway wakes a function.
			expect(t, p, "POST /system/scale-function/fronted", `{"replicas": 1}`, 202)
			p.AwaitReady(t, "fronted", 1)

			deploy := `{"service": %q, "image": "host", "envProcess": "sleep 60"}`
			refused := [][2]string{
				{"POST /system/functions", fmt.Sprintf(deploy, "new")},
				{"PUT /system/functions", fmt.Sprintf(deploy, "fronted")},
				{"POST /system/scale-function/fronted", `{"replicas": 2}`},
				{"POST /system/secrets", `{"name": "new", "value": "new"}`},
				{"PUT /system/secrets", `{"name": "key", "value": "new"}`},
				{"PUT /system/groups", groupNamed("new")},
				{"POST /system/namespace/", `{"name": "new"}`},
				{"PUT /system/namespace/team", `{"labels": {"new": "new"}}`},
			}
			deletes := [][2]string{
				{"DELETE /system/functions", `{"functionName": "fronted"}`},
				{"DELETE /system/secrets", `{"name": "spare"}`},
				{"DELETE /system/group/chain", ""},
				{"DELETE /system/namespace/team", ""},
			}
			if test.status == http.StatusServiceUnavailable {
				refused, deletes = append(refused, deletes...), nil
			}
			for _, request := range refused {
				expect(t, p, request[0], request[1], test.status, "the disk at /tmp,", disk.StateDir, test.trouble, "try again")
			}
			for _, path := range []string{"functions", "secrets", "groups", "namespaces", "namespace/team"} {
				if body := p.Do(t, http.MethodGet, "/system/"+path, "").Body; strings.Contains(body, `"new"`) {
					t.Errorf("a refused change shows in %s", body)
				}
			}
			expect(t, p, "GET /system/groups?namespace=team", "", 200, "chain-member")
			p.AwaitReady(t, "fronted", 1)
			if log := p.Log(); strings.Count(log, "disk "+test.trouble) != 1 || strings.Contains(log, "a write failed") {
				t.Error("the log does not name the disk exactly once")
			}
			for _, request := range deletes {
				test.spoil(disk, t)
				expect(t, p, request[0], request[1], 202)
			}

			test.mend(disk, t)
			harness.Eventually(t, func() error {
				stored, err := os.ReadFile(disk.Path(filepath.Join(disk.StateDir, "functions/openfaas-fn/sleeper.json")))
				harness.Must(t, err)
				return harness.Contains(string(stored)+p.Log(), `"replicas": 1`, "takes writes again")
			})
			expect(t, p, "POST /system/secrets", `{"name": "new", "value": "new"}`, 202)

			// A provider that starts on such a disk serves what is stored, also after a crash, and can be upgraded in place.
			p.Signal(syscall.SIGKILL)
			if test.status == http.StatusInsufficientStorage {
				// The old MPS folder would free room for the new one.
				old, _ := filepath.Glob(disk.Path("/tmp/mps-*")) // The pattern is valid.
				harness.Must(t, os.RemoveAll(old[0]))
			}
			test.spoil(disk, t)
			p = startOn(t, disk)
			callsWork(t, p)
			p.Upgrade(t)
			expect(t, p, "GET /function/sleeper/read?path=$secret_mount_path/key", "", 200, "old")
		})
	}
}

func TestCallerWithoutThePasswordSeesNoPath(t *testing.T) {
	t.Parallel()
	dir, root := t.TempDir(), t.TempDir()
	damaged := filepath.Join(dir, "functions", "openfaas-fn", "damaged.json")
	harness.Must(t, os.MkdirAll(filepath.Dir(damaged), 0o700))
	harness.Must(t, os.WriteFile(damaged, []byte("{"), 0o600))
	weights := filepath.Join(root, "weights")
	harness.Must(t, os.Mkdir(weights, 0o700))
	p := start(t, dir, "--model-root", root)

	p.AwaitStatus(t, "damaged", damaged)
	response := suite.Anonymous(t, p.Provider, http.MethodGet, "/function/damaged", "")
	if err := harness.Contains(response.Body, "cannot be used", "faas-cli describe damaged"); err != nil ||
		response.Status != http.StatusServiceUnavailable || strings.Contains(response.Body, dir) {
		t.Errorf("a call to a damaged function got %+v", response)
	}

	p.MustDeploy(t, p.Function("weightless", "faas-slice/model=weights", "faas-slice/openai-model=weightless"))
	before := p.Call(t, "weightless")
	harness.Must(t, os.Remove(weights))
	harness.Must(t, syscall.Kill(before.PID, syscall.SIGKILL))
	p.AwaitStatus(t, "weightless", root)
	suite.RefusedInPrivate(t, p.Provider, "weightless", "it cannot start", root, dir)
}
