package local_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestSuiteWithKeys(t *testing.T) {
	t.Parallel()
	suite.RunWithKeys(t, start(t, t.TempDir()).Provider)
}

func TestKeysOutlastAKilledProvider(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := start(t, dir)
	restart := func() *harness.Provider {
		p.Signal(syscall.SIGKILL)
		p = start(t, dir)
		return p.Provider
	}
	suite.KeysOutlastRestarts(t, p.Provider, restart, func() string {
		kept := p.Log()
		harness.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			kept += string(data)
			return err
		}))
		return kept
	})
}

// Keys are made and revoked all through the upgrades, so that some writes come just before a handover, and some wait for one.
func TestUpgradeInPlaceKeepsKeysAndRevocations(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	var (
		stopped atomic.Bool
		writing sync.WaitGroup
		wanted  = map[string]int{}
	)
	write := func(method, name string, status int) (issued apikey.Issued) {
		response, err := harness.Send(p.Request(t, method, "/system/keys", fmt.Sprintf(`{"name": %q}`, name)))
		if err != nil || response.Status != status {
			t.Errorf("%s of %s gave %+v, %v", method, name, response, err)
			stopped.Store(true)
		}
		_ = json.Unmarshal([]byte(response.Body), &issued) // The reply to a DELETE is empty.
		return issued
	}
	writing.Go(func() {
		for i := 0; !stopped.Load() || i < 2; i++ {
			issued := write(http.MethodPost, fmt.Sprint("key-", i), http.StatusCreated)
			wanted[issued.Secret] = http.StatusOK
			if i%2 == 1 {
				write(http.MethodDelete, issued.Name, http.StatusAccepted)
				wanted[issued.Secret] = http.StatusUnauthorized
			}
		}
	})
	stop := func() {
		stopped.Store(true)
		writing.Wait()
	}
	defer stop()
	p.Upgrade(t)
	p.Upgrade(t)
	stop()
	p.AwaitOldProvidersGone(t)
	for secret, status := range wanted {
		suite.KeyGets(t, status, secret, p.Provider)
	}
	suite.KeyGets(t, http.StatusUnauthorized, "", p.Provider)
}

func TestFirstKeyThatADiskRefusesClosesNothing(t *testing.T) {
	t.Parallel()
	disk := harness.NewDisk(t, binaries, false)
	p := startOn(t, disk)
	disk.Fill(t, false)
	expect(t, p, "POST /system/keys", `{"name": "chat"}`, http.StatusInsufficientStorage, "the key chat is not stored")
	p.Upgrade(t)
	suite.KeyGets(t, http.StatusOK, "", p.Provider)

	disk.Empty(t)
	secret := p.MustCreateKey(t, apikey.Spec{Name: "chat"})
	disk.Fill(t, true)
	p.MustRevokeKey(t, "chat")
	suite.KeyGets(t, http.StatusUnauthorized, secret, p.Provider)
}

func TestKeyCommandSaysThatTheFirstKeyClosesTheModelAPI(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), "--max-keys=2")
	for _, c := range [][2]string{{"first", "/v1 refuses"}, {"second", "not shown again.\n$"}, {"third", "--max-keys"}} {
		output, _ := p.Cmd(t, "key", "create", c[0]).CombinedOutput() // The third fails.
		if !strings.Contains(string(output)+"$", c[1]) {
			t.Errorf("the %s gave %s", c[0], output)
		}
	}
}

func TestProfileMakesAKeyOnlyWhereOneIsRequired(t *testing.T) {
	t.Parallel()
	const words = "measured --sizes 0.25"
	startWithFunction := func(t *testing.T, flags ...string) *harness.Provider {
		p := start(t, t.TempDir(), flags...).Provider
		p.MustDeploy(t, p.Function("measured", "kubeshare/gpu_request=0.25", "max_inflight=1"))
		return p
	}
	t.Run("required", func(t *testing.T) {
		t.Parallel()
		p := startWithFunction(t, "--require-key")
		report, err := suite.Profile(t, p, words+" -H Authorization:the-functions-own")
		if left := p.Do(t, http.MethodGet, "/system/keys", "").Body; err != nil || len(report.Slices) != 1 || left != "[]\n" {
			t.Errorf("it gave %+v, %v, and left the keys %s", report, err, left)
		}
	})
	t.Run("not required", func(t *testing.T) {
		t.Parallel()
		p := startWithFunction(t)
		for _, refused := range []string{" --path ?status=401", " -H x-api-key:" + apikey.NewSecret()} {
			if _, err := suite.Profile(t, p, words+refused); err == nil || !strings.Contains(err.Error(), "401") {
				t.Errorf("%s gave %v", refused, err)
			}
		}
		suite.KeyGets(t, http.StatusOK, "", p)
	})
}
