//go:build dist

package dist_test

import (
	"path/filepath"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestUntaggedCheckoutIsNamedByItsCommit(t *testing.T) {
	t.Parallel()
	repository, commit := newRepository(t)
	run(t, repository, "make", "build")
	checkVersion(t, filepath.Join(repository, "bin/faas-slice"), untagged(commit), commit)
}

func TestSourceWithoutGitMustBeGivenARelease(t *testing.T) {
	t.Parallel()
	source := copySource(t)
	binary := filepath.Join(source, "bin/faas-slice")
	output, err := command(t, source, "make", "dist").CombinedOutput()
	if err == nil {
		t.Fatalf("it was packaged:\n%s", output)
	}
	harness.Must(t, harness.Contains(string(output), `the release "dev" is no version`))
	checkVersion(t, binary, "dev", "unknown")

	run(t, source, "make", "build", "RELEASE=v4.5.6", "COMMIT=abc123")
	checkVersion(t, binary, "v4.5.6", "abc123")
}
