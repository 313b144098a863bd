// Package llama runs llama.cpp's own server as a function, on a tiny model. It needs the PATH of "scripts/with llama".
package llama

import (
	_ "embed" // For the script.
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// The function's name, and the one by which OpenAI's clients call it.
const (
	Function = "llama"
	Model    = "test/tiny"
)

//go:embed tiny_model.py
var script string

// Start starts a provider with these flags, and waits until the server is ready in it.
func Start(t testing.TB, binaries harness.Binaries, flags ...string) *harness.Local {
	t.Helper()
	root := t.TempDir()
	harness.Must(t, os.Mkdir(filepath.Join(root, "weights"), 0o700))
	if output, err := exec.Command("python", "-c", script, filepath.Join(root, "weights", "tiny.gguf")).CombinedOutput(); err != nil {
		t.Fatalf(`writing the model: %v; run this under "scripts/with llama"`+"\n%s", err, output)
	}

	p := harness.StartLocal(t, binaries, t.TempDir(), append(flags, "--model-root", root, "--simulate-gpus", "1x16Gi")...)
	d := p.Function(Function, "kubeshare/gpu_request=0.25", "faas-slice/model=weights", "faas-slice/openai-model="+Model,
		"faas-slice/command=llama-server", "com.openfaas.ready.http.path=/health",
		"faas-slice/args=--port $(port) --model $(FAAS_SLICE_MODEL_DIR)/tiny.gguf --threads 1 --metrics --alias "+Model)
	d.EnvProcess = ""
	p.MustDeploy(t, d)
	p.AwaitReady(t, Function, 1)
	return p
}

var listening = regexp.MustCompile(`listening on (http://127\.0\.0\.1:\d+)`)

// URL is the latest replica's own, for calls that pass the provider by. Ask early, as calls push it out of the log.
func URL(t testing.TB, p *harness.Local) (url string) {
	t.Helper()
	harness.Eventually(t, func() error {
		lines := p.Logs(t, "name="+Function)
		for _, line := range lines {
			if match := listening.FindStringSubmatch(line.Text); match != nil {
				url = match[1]
			}
		}
		if url == "" {
			return fmt.Errorf("the server does not say where it listens, in %d lines", len(lines))
		}
		return nil
	})
	return url
}
