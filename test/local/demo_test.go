package local_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestDemoRunsFromAnyFolderAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	demo := exec.Command(binaries.Provider, "demo", "--for", "6s", "--listen", "127.0.0.1:0")
	demo.Dir, demo.Env = dir, []string{"TMPDIR=" + dir}
	data, err := demo.CombinedOutput()
	output := string(data)
	if err != nil || strings.Contains(output, "\x1b") {
		t.Fatalf("%v:\n%s", err, output)
	}
	harness.Must(t, harness.Contains(output,
		"only imitate GPU work", "curl http://127.0.0.1:", "/ui/ with the password", "faas-cli login", "0.25, 2Gi", "move away", "come back", " and 0 failed"))
	if _, err := gpu.Open(); err != nil {
		harness.Must(t, harness.Contains(output, "Fell back to simulated GPUs"))
	}
	if !regexp.MustCompile(`classify-\w+-0 .*(suspect|timed_out)`).MatchString(output) {
		t.Errorf("the slowed replica was never flagged:\n%s", output)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestDemoOfModelsAnswersEveryCallFromAllThreePlaces(t *testing.T) {
	t.Parallel()
	demo := exec.Command(binaries.Provider, "demo", "--models", "--listen", "127.0.0.1:0")
	demo.Env = []string{"TMPDIR=" + t.TempDir()}
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	harness.Must(t, err)
	defer log.Close()
	demo.Stdout, demo.Stderr = log, log
	harness.Must(t, demo.Start())
	end := sync.OnceValue(func() error { return errors.Join(demo.Process.Signal(os.Interrupt), demo.Wait()) })
	defer func() { _ = end() }() // This matters only where the test has failed already.
	shows := func(texts ...string) error {
		output, err := os.ReadFile(log.Name())
		return errors.Join(err, harness.Contains(string(output), texts...))
	}
	harness.Eventually(t, func() error {
		return shows("30 imitated models", "on a GPU", "of 24Gi of host memory; a wake takes", "stopped; a load takes", "half waited up to")
	})
	harness.Must(t, end())
	harness.Must(t, shows(" and 0 failed"))
}
