//go:build models

// Package models_test deploys the examples with trained weights, on simulated GPUs, and compares their answers with
// those of the same models run directly. Run it with "make test-models".
package models_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"
	"github.com/openfaas/go-sdk/stack"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/weights"
)

// Each example's folder has the name of its function.
const (
	resnet     = "resnet50"
	embeddings = "embeddings"
	whisper    = "whisper"
	llama      = "llama-cpp"
)

// patience is longer than the harness's, since a start may download its weights while other models keep the cores busy.
const patience = 6 * time.Minute

var binaries harness.Binaries

func TestMain(m *testing.M) { os.Exit(harness.BuildAndRun(m, &binaries, "-race")) }

// python prepares one of this folder's scripts.
func python(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "python", args...)
	cmd.Env = append(os.Environ(), "HF_HUB_CACHE="+weights.CacheDir(t, "huggingface/hub"), "OMP_NUM_THREADS=1",
		fmt.Sprint("CHAT_TOKENS=", chatTokens))
	// The whole group is ended, since reference.py has a server of its own.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// output runs a command to its end, and gives its standard output.
func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf(`%s: %v; run this test with "make test-models"`+"\n%s", cmd.Args[:2], err, &complaints)
	}
	return printed
}

// startProvider gives two simulated GPUs. The four examples book three quarters of them.
func startProvider(t *testing.T) *harness.Local {
	t.Helper()
	modelRoot := filepath.Dir(filepath.Dir(weights.ChatModel(t)))
	return harness.StartLocal(t, binaries, t.TempDir(), "--simulate-gpus", "2x16Gi", "--model-root", modelRoot)
}

// readStack reads an example's stack.yml with faas-cli's own parser, as from a shell in the repository's root.
// The settings are further variables of that shell, each written as NAME=value.
func readStack(t *testing.T, example string, settings ...string) types.FunctionDeployment {
	t.Helper()
	root, err := filepath.Abs("../..")
	harness.Must(t, err)
	gguf := weights.ChatModel(t)
	shell := []string{
		"IMAGE=", "CACHE=", "WEIGHTS=", "HF_MODEL=", "PYTHON=", "PWD=" + root,
		"MODEL=" + filepath.Join(filepath.Base(filepath.Dir(gguf)), filepath.Base(gguf)),
	}
	for _, setting := range slices.Concat(shell, settings) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	services, err := stack.ParseYAMLFile(filepath.Join(root, "examples", example, "stack.yml"), "", "", true)
	harness.Must(t, err)
	f := services.Functions[example]
	env := machineVariables()
	maps.Copy(env, f.Environment)
	return types.FunctionDeployment{
		Service: example, Image: f.Image, EnvProcess: f.FProcess, EnvVars: env, Labels: f.Labels, Annotations: f.Annotations,
	}
}

// machineVariables gives what a user would add with "faas-cli deploy --env": this machine's way to Hugging Face,
// and one thread for each model, since all of them share a few cores here.
func machineVariables() map[string]string {
	env := map[string]string{"OMP_NUM_THREADS": "1", "LLAMA_ARG_THREADS": "1"}
	for _, name := range []string{
		"HF_ENDPOINT", "HF_HUB_DISABLE_XET", "HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy",
	} {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	return env
}

// eventually is harness.Eventually with this package's patience. It gives up once the test has failed.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if t.Failed() || time.Since(start) > patience {
			t.Fatalf("after %s: %v", time.Since(start).Round(time.Second), err)
		}
	}
}

// status gives a function's faas-slice/status.
func status(t *testing.T, p *harness.Local, name string) string {
	t.Helper()
	f, err := p.GetFunction(t.Context(), name, "")
	harness.Must(t, err)
	return (*f.Annotations)["faas-slice/status"]
}

// awaitReady waits until all of a function's replicas are ready, and fails at the first one that does not start.
func awaitReady(t *testing.T, p *harness.Local, name string, replicas int) {
	t.Helper()
	eventually(t, func() error {
		text := status(t, p, name)
		if strings.Contains(text, "exited") {
			t.Fatalf("%s: %s", name, text)
		}
		return harness.Contains(text, fmt.Sprintf("%d of %d replicas ready", replicas, replicas))
	})
}
