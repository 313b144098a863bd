//go:build containers

// Package containers_test runs faas-slice local with a real container engine. Run it with test.sh.
package containers_test

import (
	"archive/tar"
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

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

// With -short, only these tests of this package and of the shared suite run. Each meets a part of the engine that the others do not.
var (
	shortPass = []string{
		"TestSuite", "TestUIDThatTheImageLacksGetsANameAndAHome", "TestServerOnItsContainersLoopbackIsNeverReady",
		"TestEnginesOwnErrorIsNotBlamedOnTheCommand", "TestContainerOfAnotherUserServesAndNamesTheCure",
		"TestContainerCallsAnotherAtAnAddressThatNoOtherMachineReaches",
	}
	shortSuite = []string{"CallArrivesAsSent", "GateHoldsAReplicaToItsLimitAndIsResizedLive"}
)

func TestMain(m *testing.M) {
	flag.Parse()
	if run := flag.Lookup("test.run").Value; testing.Short() && run.String() == "" {
		if err := run.Set("^(" + strings.Join(shortPass, "|") + ")$"); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

func start(t *testing.T, stateDir string, flags ...string) *harness.Local {
	t.Helper()
	return startWith(t, binaries, stateDir, flags...)
}

func startWith(t *testing.T, binaries harness.Binaries, stateDir string, flags ...string) *harness.Local {
	t.Helper()
	p := harness.StartLocal(t, binaries, stateDir, append([]string{"--engine=" + engine, "--simulate-gpus=2x16Gi", "--no-replica-timeout=1s"}, flags...)...)
	p.Image, p.Command = image, ""
	p.NoLimits = engine == "podman" && !asRoot // The test machine has cgroup v1.
	return p
}

// runEngine runs the engine's client, and gives the words that it printed.
func runEngine(t *testing.T, args ...string) []string {
	t.Helper()
	words, err := tryEngine(args...)
	harness.Must(t, err)
	return words
}

// tryEngine is runEngine for a command that may fail.
func tryEngine(args ...string) ([]string, error) {
	var stderr strings.Builder
	cmd := exec.Command(engine, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %q: %w: %s", engine, args, err, &stderr)
	}
	return strings.Fields(string(output)), nil
}

// containers lists the IDs of a function's containers, running or not.
func containers(t *testing.T, function string) []string {
	t.Helper()
	return runEngine(t, "ps", "--all", "--quiet", "--filter", "name=faas-slice-"+function)
}

// script writes a shell script, and gives its path.
func script(t *testing.T, commands string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "script")
	harness.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+commands+"\n"), 0o755))
	return path
}

// build makes an image of the test function, whose file /version holds the version, and gives its name back.
// Its account app has the UID of a spatial container, and its account other does not.
// Each change is an instruction as in a Dockerfile.
func build(t *testing.T, name, version string, changes ...string) string {
	t.Helper()
	function, err := os.ReadFile(binaries.Function)
	harness.Must(t, err)
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	harness.Must(t, archive.AddFS(fstest.MapFS{
		"app":        {Data: function, Mode: 0o755},
		"version":    {Data: []byte(version), Mode: 0o644},
		"etc":        {Mode: fs.ModeDir | 0o755},
		"etc/passwd": {Data: fmt.Appendf(nil, "app:x:%d:0::/home/app:\nother:x:4321:0::/home/other:\n", spatialUID()), Mode: 0o644},
	}))
	harness.Must(t, archive.Close())
	path := filepath.Join(t.TempDir(), "files.tar")
	harness.Must(t, os.WriteFile(path, files.Bytes(), 0o600))
	args := []string{"import", `--change=ENTRYPOINT ["/app"]`}
	for _, change := range changes {
		args = append(args, "--change="+change)
	}
	runEngine(t, append(args, path, name)...)
	return name
}
