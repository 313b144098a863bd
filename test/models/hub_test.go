//go:build models

package models_test

import (
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// TestSafetensorsFromTheRealHub has the provider fetch a model by its name. The provider compares each file with the hub's
// checksum, so a function that becomes ready has the right bytes.
func TestSafetensorsFromTheRealHub(t *testing.T) {
	p := harness.StartLocal(t, binaries, t.TempDir())
	p.MustDeploy(t, p.Function("fetched", "faas-slice/model=hf://sentence-transformers/all-MiniLM-L6-v2"))
	p.AwaitReady(t, "fetched", 1)
	folder := os.DirFS(p.Call(t, "fetched").Env["FAAS_SLICE_MODEL_DIR"])
	var files []string
	for _, pattern := range []string{"*", "*/*"} {
		found, err := fs.Glob(folder, pattern)
		harness.Must(t, err)
		files = append(files, found...)
	}
	for name, isNeeded := range map[string]bool{
		"model.safetensors": true, "config.json": true, "tokenizer.json": true, "modules.json": true, "1_Pooling/config.json": true,
		"README.md": false, "pytorch_model.bin": false, "tf_model.h5": false, "onnx": false, "openvino": false,
	} {
		if slices.Contains(files, name) != isNeeded {
			t.Errorf("%s is needed: %v, and the folder has %q", name, isNeeded, files)
		}
	}
}
