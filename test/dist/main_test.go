//go:build dist

// Package dist_test builds faas-slice as its users get it, and runs it outside the checkout. Run it with "make test-dist".
package dist_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const (
	module   = "github.com/faas-slice/faas-slice"
	checkout = "../.."
)

// TestMain gives Go a module cache of the tests' own, since even "go build" records the made-up versions there.
// The real cache stands in for the proxy. Under -trimpath, where a module lies makes no difference to the build cache.
func TestMain(m *testing.M) {
	shared, err := exec.Command("go", "env", "GOMODCACHE").Output()
	if err != nil {
		panic(err)
	}
	own, err := os.MkdirTemp("", "faas-slice-modules-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(own)
	goEnv = []string{
		"GOMODCACHE=" + own, "GOPROXY=file://" + strings.TrimSpace(string(shared)) + "/cache/download",
		"GOSUMDB=off", "GOTOOLCHAIN=local", "GOFLAGS=-modcacherw " + os.Getenv("GOFLAGS"),
	}
	m.Run()
}

var goEnv []string

// command keeps git to local repositories, and from the user's settings.
func command(t *testing.T, dir string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "MAKEFLAGS=",
		"GIT_AUTHOR_DATE=2026-01-02T03:04:05Z", "GIT_COMMITTER_DATE=2026-01-02T03:04:05Z")
	cmd.Env = append(cmd.Env, goEnv...)
	return cmd
}

// run gives what a command prints on standard output, trimmed. It must succeed.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := command(t, dir, argv...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", argv, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	harness.Must(t, err)
	return string(data)
}

func write(t *testing.T, path, text string, mode fs.FileMode) {
	t.Helper()
	harness.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)))
}

// copySource copies the checkout's files as they are now, committed or not, and none of its history.
func copySource(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	names, err := exec.CommandContext(t.Context(), "git", "-C", checkout, "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	harness.Must(t, err)
	for name := range strings.SplitSeq(strings.TrimSuffix(string(names), "\x00"), "\x00") {
		info, err := os.Stat(filepath.Join(checkout, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		harness.Must(t, err)
		write(t, filepath.Join(dir, name), read(t, checkout, name), info.Mode())
	}
	return dir
}

// newRepository makes a repository of that copy, with one commit and no tag.
func newRepository(t *testing.T) (dir, commit string) {
	t.Helper()
	dir = copySource(t)
	run(t, dir, "git", "init", "--quiet", "--initial-branch", "main")
	run(t, dir, "git", "add", "--all")
	run(t, dir, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "All of it")
	return dir, run(t, dir, "git", "rev-parse", "HEAD")
}

// untagged is Go's version for that commit.
func untagged(commit string) string { return "v0.0.0-20260102030405-" + commit[:12] }

func checkVersion(t *testing.T, binary, release, commit string) {
	t.Helper()
	for _, arg := range []string{"version", "--version"} {
		if got, want := run(t, "/", binary, arg), "faas-slice "+release+" (commit "+commit+")"; got != want {
			t.Errorf("%s prints %q, want %q", arg, got, want)
		}
	}
}

// checkDemo runs the demo in an empty folder, with no PATH and no HOME.
func checkDemo(t *testing.T, binary string) {
	t.Helper()
	demo := command(t, t.TempDir(), binary, "demo", "--for", "2s", "--listen", "127.0.0.1:0", "--simulate-gpus", "2x16Gi")
	demo.Env = []string{"TMPDIR=" + demo.Dir}
	output, err := demo.CombinedOutput()
	if err != nil || !regexp.MustCompile(`[1-9]\d* calls were answered and 0 failed`).Match(output) {
		t.Errorf("the demo ended with %v:\n%s", err, output)
	}
}
