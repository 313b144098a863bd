package local_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

// passwordChanger returns a function that writes a new password, and waits until the provider has it.
func passwordChanger(t *testing.T, stateDir, url string) func(from, to string) {
	return func(from, to string) {
		harness.Must(t, os.WriteFile(filepath.Join(stateDir, "basic-auth-password"), []byte(to), 0o600))
		harness.AwaitPassword(t, url, to, from)
	}
}

func TestPasswordChangesWithoutARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := start(t, dir)
	suite.ChangeOfPassword(t, p.Provider, passwordChanger(t, dir, p.URL))

	harness.Must(t, os.Truncate(filepath.Join(dir, "basic-auth-password"), 0))
	harness.Eventually(t, func() error {
		return harness.Contains(p.Log(), "the last good one stays in use", "basic-auth-password is empty")
	})
	harness.AwaitPassword(t, p.URL, p.Password, "")
	if strings.Contains(p.Log(), p.Password) {
		t.Error("the password is in the log")
	}
}
