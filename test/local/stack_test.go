package local_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

// hostFunctions makes deployments for a provider that has not started yet.
func hostFunctions() *harness.Provider {
	return &harness.Provider{Image: "host", Command: fmt.Sprintf("%q", binaries.Function)}
}

func writeStack(t *testing.T, path, text string) string {
	t.Helper()
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestLocalReadsItsStackAgainAtSIGHUP(t *testing.T) {
	t.Parallel()
	f := hostFunctions().Function
	staged := f("staged", "faas-slice/calls=stays.staging")
	staged.Namespace = "staging"
	path := writeStack(t, filepath.Join(t.TempDir(), "stack.yml"), suite.StackText(f("stays"), f("changes", "V=1"), f("goes"), staged))
	p := start(t, t.TempDir(), "-f", path, "--prune")
	p.AwaitLogLine(t, 0, "msg=applied")
	stays := p.Call(t, "stays").PID
	p.Call(t, "staged.staging")

	reload := func(text string, outcome ...string) {
		t.Helper()
		seen := len(p.Log())
		writeStack(t, path, text)
		p.TryUpgrade(t)
		harness.Must(t, harness.Contains(p.AwaitLogLine(t, seen, "msg=applied", "level=ERROR"), outcome...))
	}
	reload("functions:\n  stays: {image: [", "the running provider goes on", "nothing was changed", "stack.yml")
	reload("", "the running provider goes on", "it has no function")
	reload(suite.StackText(f("stays"), f("absent", "faas-slice/command=no-such-program")), "nothing was changed", "cannot be run")
	p.Call(t, "goes")

	reload(suite.StackText(f("stays"), f("changes", "V=2"), f("comes")), "msg=applied")
	if p.Call(t, "stays").PID != stays || p.Call(t, "changes").Env["V"] != "2" {
		t.Error("the wrong function has been replaced")
	}
	for name, want := range map[string]int{"comes": http.StatusOK, "goes": http.StatusNotFound, "staged.staging": http.StatusNotFound} {
		if got := p.Do(t, http.MethodGet, "/function/"+name, "").Status; got != want {
			t.Errorf("%s answers %d", name, got)
		}
	}

	reload(suite.StackText(f("stays"), f("crashes", "-crash")), "the provider goes on", "exited with code 3")
	p.Call(t, "stays")
}

func TestLocalExitsAtItsFirstStartIfItsStackIsNotReady(t *testing.T) {
	t.Parallel()
	f := hostFunctions().Function
	for text, c := range map[string]struct {
		want   string
		starts bool
	}{
		"functions: [": {"nothing was changed", false},
		suite.StackText(f("a", "faas-slice/port=none")):   {"stack.yml:4: a: faas-slice/port", false},
		suite.StackText(f("fine"), f("broken", "-crash")): {"not ready: broken: ", true},
	} {
		stateDir, path := filepath.Join(t.TempDir(), "state"), writeStack(t, filepath.Join(t.TempDir(), "stack.yml"), text)
		cmd := exec.CommandContext(t.Context(), binaries.Provider, "local", "--listen", "127.0.0.1:0", "--state-dir", stateDir,
			"--engine", "no-such-engine", "-f", path)
		output, _ := cmd.CombinedOutput()
		_, err := os.Stat(stateDir)
		if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), c.want) || (err == nil) != c.starts {
			t.Errorf("%s\ngives %s, and of its state directory %v:\n%s", text, cmd.ProcessState, err, output)
		}
	}
}

func TestCommandWithNoLoginUsesTheDefaultStateDirectory(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	p := start(t, filepath.Join(home, ".local", "state", "faas-slice"))
	cmd := exec.CommandContext(t.Context(), binaries.Provider, "apply", "-f", "-")
	cmd.Env = append(os.Environ(), "HOME="+home, "OPENFAAS_CONFIG="+home, "OPENFAAS_URL=127.0.0.1:1")
	cmd.Stdin = strings.NewReader(strings.Replace(suite.StackText(p.Function("found")), "name: openfaas", "gateway: "+p.URL, 1))
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	p.Call(t, "found")
}
