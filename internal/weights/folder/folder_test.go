package folder_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/faas-slice/faas-slice/internal/weights/folder"
)

func TestOnlyTheModelsOwnFilesAreChosen(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{
		"downloads/big-00001-of-00002.gguf", "downloads/big-00002-of-00002.gguf", "downloads/other.gguf", "downloads/mmproj-other.gguf",
		"downloads/taxes.json", "blobs/1", "snapshot/config.json", "snapshot/.cache/old.gguf",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("{}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("../blobs/1", filepath.Join(root, "snapshot/model.safetensors")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string][]string{
		"downloads/other.gguf":              {"other.gguf"},
		"downloads/big-00001-of-00002.gguf": {"big-00001-of-00002.gguf", "big-00002-of-00002.gguf"},
		"snapshot":                          {"config.json", "model.safetensors"},
		"snapshot/model.safetensors":        {"config.json", "model.safetensors"},
	} {
		manifest, _, err := folder.Resolve(filepath.Join(root, path), "")
		var got []string
		for _, file := range manifest.Files {
			got = append(got, file.Path)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %q, %v", path, got, err)
		}
	}
}
