//go:build containers

// Package containers_test runs faas-slice local with a real container engine. Run it with test.sh.
package containers_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// image holds the test function, as /app, and nothing else.
const image = "localhost/testfn:1"

var (
	// engine is docker or podman.
	engine = os.Getenv("FAAS_SLICE_TEST_ENGINE")
	asRoot = os.Geteuid() == 0

	binaries = harness.Binaries{
		Provider: filepath.Join(os.Getenv("FAAS_SLICE_TEST_BINARIES"), "faas-slice"),
		Function: filepath.Join(os.Getenv("FAAS_SLICE_TEST_BINARIES"), "testfn"),
	}
)

func start(t *testing.T, stateDir string, flags ...string) *harness.Local {
	t.Helper()
	return startWith(t, binaries, stateDir, flags...)
}

func startWith(t *testing.T, binaries harness.Binaries, stateDir string, flags ...string) *harness.Local {
	t.Helper()
	p := harness.StartLocal(t, binaries, stateDir, append([]string{"--engine=" + engine, "--simulate-gpus=2x16Gi", "--no-replica-timeout=1s"}, flags...)...)
	p.Image, p.Command = image, ""
	return p
}

// runEngine runs the engine's client, and gives the words that it printed.
func runEngine(t *testing.T, args ...string) []string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(engine, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v: %s", engine, args, err, &stderr)
	}
	return strings.Fields(string(output))
}

// containers lists the IDs of a function's containers, running or not.
func containers(t *testing.T, function string) []string {
	t.Helper()
	return runEngine(t, "ps", "--all", "--quiet", "--filter", "name=faas-slice-"+function)
}
