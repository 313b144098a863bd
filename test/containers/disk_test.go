//go:build containers

package containers_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestContainerWithASecretWakesOnAFullDisk(t *testing.T) {
	if !asRoot {
		t.Skip("a rootless engine cannot be used from another user namespace")
	}
	disk := harness.NewDisk(t, binaries, false)
	p := startWith(t, disk.Binaries, disk.StateDir, "--set-nonroot-user")
	_, err := p.CreateSecret(t.Context(), types.Secret{Name: "key", Value: "swordfish"})
	harness.Must(t, err)
	d := p.Function("sleeper")
	d.Secrets = []string{"key"}
	p.MustDeploy(t, d)
	p.AwaitReady(t, "sleeper", 1)
	harness.Must(t, p.ScaleFunction(t.Context(), "sleeper", "", 0))
	harness.Eventually(t, func() error { return os.Remove(disk.Path(filepath.Join(disk.StateDir, "scratch"))) })

	disk.Fill(t, true)
	if got := p.Do(t, http.MethodGet, "/function/sleeper/read?path=/var/openfaas/secrets/key", ""); got.Body != "swordfish" {
		t.Errorf("the call got %+v", got)
	}
}
