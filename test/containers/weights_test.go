//go:build containers

package containers_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// The test function stands in for the engine, and takes its flags after "--".
func TestContainerReadsOnlyItsOwnWeights(t *testing.T) {
	t.Parallel()
	hub, home := fakehub.Start(t), t.TempDir()
	hub.Add("acme/tiny", fakehub.Files{"tiny.gguf": fakehub.Text("GGUF fetched"), "README.md": fakehub.Text("private")})
	harness.Must(t, os.WriteFile(filepath.Join(home, "blob"), []byte("GGUF in place"), 0o644))
	harness.Must(t, os.WriteFile(filepath.Join(home, "README.md"), []byte("private"), 0o644))
	harness.Must(t, os.Symlink("blob", filepath.Join(home, "tiny.gguf")))

	p := start(t, t.TempDir(), "--set-nonroot-user")
	for name, model := range map[string][2]string{
		"fetched": {"hf://acme/tiny", "GGUF fetched"}, "in-place": {"file://" + filepath.Join(home, "tiny.gguf"), "GGUF in place"},
	} {
		p.MustDeploy(t, p.Function(name, "faas-slice/engine=llama.cpp", "faas-slice/gpu-count=0", "faas-slice/command=/app --",
			"faas-slice/model="+model[0], "HF_ENDPOINT="+hub.URL))
		if args := p.Call(t, name).Args; !slices.Contains(args, "/var/faas-slice/model/tiny.gguf") {
			t.Errorf("%s has the arguments %q", name, args)
		}
		read := func(file string) string {
			return p.Do(t, http.MethodGet, "/function/"+name+"/read?path=$FAAS_SLICE_MODEL_DIR/"+file, "").Body
		}
		harness.Must(t, harness.Contains(read("tiny.gguf"), model[1]))
		harness.Must(t, harness.Contains(read("README.md"), "no such file"))
	}
}
