package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/internal/weights/hub"
	"github.com/faas-slice/faas-slice/internal/weights/store"
)

func TestFetchingPodFinishesTheSyncThatAnotherHasLeft(t *testing.T) {
	h, dir := fakehub.Start(t), t.TempDir()
	h.Add("acme/m", fakehub.Files{"m.gguf": fakehub.Text("GGUF")})
	client, to, manifestFile := hub.Client{Endpoint: h.URL}, store.New(dir), filepath.Join(t.TempDir(), "manifest.json")
	manifest, resolveErr := client.Resolve(t.Context(), weights.Source{Repo: "acme/m"}, "")
	text, jsonErr := json.Marshal(manifest)
	if err := errors.Join(resolveErr, jsonErr, os.WriteFile(manifestFile, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	ctx, evict := context.WithCancel(t.Context())
	defer evict()
	err := to.Fetch(ctx, client, &manifest, func(weights.Download) {
		if to.Has(&manifest) {
			evict()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the first pod ended with %v", err)
	}

	var progress strings.Builder
	_, err = fetchWeights(t.Context(), to, manifestFile, &progress)
	if marks, _ := filepath.Glob(filepath.Join(dir, "*", "*.unsynced")); err != nil || progress.Len() > 0 || len(marks) > 0 {
		t.Errorf("the second pod printed %q, left %q, and ended with %v", &progress, marks, err)
	}
}
