package local_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestModelStaysBelowItsRoot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	link := func(to string) *fstest.MapFile { return &fstest.MapFile{Mode: os.ModeSymlink, Data: []byte(to)} }
	harness.Must(t, os.CopyFS(dir, fstest.MapFS{
		"disk/llama/v1/weights": {Data: []byte("42")}, "disk/llama/latest": link("v1"), "disk/out": link("../disk-private"),
		"disk-private/key": {}, "models": link("disk"),
	}))
	root := filepath.Join(dir, "models")
	p := start(t, t.TempDir(), "--model-root", root).Provider
	for path, words := range map[string]string{
		"../disk-private": "leaves --model-root", "llama/../../absent": "leaves --model-root", "out": "leaves --model-root", "/etc": "leaves --model-root",
		"llama/v2": "does not exist", "llama/v1/weights": "is a file",
	} {
		suite.Refused(t, p, p.Function("stray", "faas-slice/model="+path), "faas-slice/model", words)
	}
	t.Run("Folders", func(t *testing.T) { suite.Folders(t, p, filepath.Join(root, "llama/latest")+"/", "true") })

	// A link is followed anew at each start.
	p.MustDeploy(t, p.Function("moved", "faas-slice/model=llama/latest"))
	p.Call(t, "moved")
	latest := filepath.Join(root, "llama/latest")
	harness.Must(t, os.Remove(latest))
	harness.Must(t, os.Symlink("../out", latest))
	harness.Must(t, p.ScaleFunction(t.Context(), "moved", "", 2))
	p.AwaitStatus(t, "moved", "1 of 2 replicas ready", "leaves --model-root")
}
