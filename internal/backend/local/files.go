package local

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writeDurably(path, append(data, '\n'))
}

// writeDurably replaces a file atomically and syncs it, so that the file survives a power cut. It creates missing
// parent folders, and syncs up to two new levels of them.
func writeDurably(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	// A new folder is durable only once its parent is synced. The error of the topmost parent is ignored, because that
	// folder may lie outside the state directory, where the provider may not be allowed to open it.
	_ = syncDir(filepath.Dir(filepath.Dir(dir)))
	return errors.Join(syncDir(filepath.Dir(dir)), syncDir(dir))
}

// removeDurably removes a file if it exists, and syncs its folder.
func removeDurably(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
