// Package weights has trained weights for the packages directly under test/. It needs the PATH of "scripts/with models".
package weights

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const converter = "../models/to_gguf.py"

// CacheDir gives a folder that keeps downloads and converted weights from one run to the next.
func CacheDir(t testing.TB, name string) string {
	t.Helper()
	root, err := os.UserCacheDir()
	harness.Must(t, err)
	return filepath.Join(root, "faas-slice", "weights", name)
}

// ChatModel gives the GGUF file of SmolLM2. It is converted on first use, and again when the converter changes.
func ChatModel(t testing.TB) string {
	t.Helper()
	source, err := os.ReadFile(converter)
	harness.Must(t, err)
	version := sha256.Sum256(source)
	path := filepath.Join(CacheDir(t, "gguf"), fmt.Sprintf("smollm2-%x.gguf", version[:4]))
	if _, err := os.Stat(path); err == nil {
		return path
	}
	cmd := exec.CommandContext(t.Context(), "python", converter, "HuggingFaceTB/SmolLM2-135M-Instruct", path)
	cmd.Env = append(os.Environ(), "HF_HUB_CACHE="+CacheDir(t, "huggingface/hub"), "OMP_NUM_THREADS=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf(`converting the model: %v; run this under "scripts/with models"`+"\n%s", err, output)
	}
	return path
}
