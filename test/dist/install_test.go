//go:build dist

package dist_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestGoInstallFromAGitURL(t *testing.T) {
	t.Parallel()
	repository, commit := newRepository(t)
	bin := t.TempDir()
	install := command(t, bin, "go", "install", "-ldflags=-s -w", module+"@latest")
	install.Env = append(install.Env, "GOBIN="+bin, "GOPRIVATE="+module, "GONOPROXY="+module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	if err := os.RemoveAll(repository); err != nil {
		t.Fatal(err)
	}

	binary := filepath.Join(bin, "faas-slice")
	checkVersion(t, binary, untagged(commit), commit[:12])
	checkDemo(t, binary)
}
