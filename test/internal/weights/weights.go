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
	convert(t, converter, "HuggingFaceTB/SmolLM2-135M-Instruct", path)
	return path
}

// Trained models of other shapes and tasks than ChatModel's, for OtherModel.
const (
	GPT2     = "distilbert/distilgpt2"
	Embedder = "sentence-transformers/all-MiniLM-L6-v2"
	Reranker = "cross-encoder/ms-marco-MiniLM-L6-v2"
)

// OtherModel gives the GGUF file of a GPT-2 or a BERT on Hugging Face, which is converted as ChatModel's is.
func OtherModel(t testing.TB, name string) string {
	t.Helper()
	const converter = "../models/others_to_gguf.py"
	source, err := os.ReadFile(converter)
	harness.Must(t, err)
	version := sha256.Sum256(source)
	path := filepath.Join(CacheDir(t, "other-gguf"), fmt.Sprintf("%s-%x.gguf", filepath.Base(name), version[:4]))
	if _, err := os.Stat(path); err == nil {
		return path
	}
	harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	// The file gets its name only once it is whole, since a later run takes it as it finds it.
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	convert(t, converter, name, partial)
	harness.Must(t, os.Rename(partial, path))
	return path
}

func convert(t testing.TB, converter, name, path string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "python", converter, name, path)
	cmd.Env = append(os.Environ(), "HF_HUB_CACHE="+CacheDir(t, "huggingface/hub"), "OMP_NUM_THREADS=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf(`converting the model: %v; run this under "scripts/with models"`+"\n%s", err, output)
	}
}
