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

// longestFileName is the longest name that writeDurably can store. Linux allows 255 bytes, and the temporary file's name
// adds a dot and up to 19 digits.
const longestFileName = 255 - 1 - 19

// writeDurably replaces a file atomically and syncs it, so that the file survives a power cut. It creates missing
// parent folders, and syncs up to two new levels of them.
func writeDurably(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A new folder is durable only once its parent is synced. The error of the topmost parent is ignored, because that
	// folder may lie outside the state directory, where the provider may not be allowed to open it.
	_ = syncDir(filepath.Dir(filepath.Dir(dir)))
	if err := syncDir(filepath.Dir(dir)); err != nil {
		return err
	}
	return changeDir(dir, func() error { return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(dir)) })
}

// removeDurably removes a file if it exists, and syncs its folder.
func removeDurably(path string) error {
	err := changeDir(filepath.Dir(path), func() error { return os.Remove(path) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// changeDir makes a change in a folder, and syncs the folder. It opens the folder first, so that a lack of descriptors
// cannot come between the two.
func changeDir(path string, change func() error) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := change(); err != nil {
		return err
	}
	if err := dir.Sync(); err != nil {
		return unsyncedError{err}
	}
	return nil
}

// unsyncedError is the error of a change that is made, but that may not survive a power cut.
type unsyncedError struct{ error }

func (e unsyncedError) Unwrap() error { return e.error }

// tookEffect tells whether a write or a removal with this result has changed the state directory, so that the provider's
// memory must follow.
func tookEffect(err error) bool {
	_, unsynced := errors.AsType[unsyncedError](err)
	return err == nil || unsynced
}
