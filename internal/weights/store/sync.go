package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// A model is put in its place before its files have reached the disk, so that a replica loads it from the page cache and
// does not wait for a slow disk. Until they have, a mark names the boot of the kernel that holds them. Under any other boot,
// as after a power cut, the files are suspect, and are checked again.

// syncStep is how much is written out between two looks at the context.
const syncStep = 32 << 20

var thisBoot = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, only this process trusts its own marks.
	return cmp.Or(string(id), rand.Text())
})

func (s *Store) markFile(id string) string { return filepath.Join(s.dir, indexFolder, id+".unsynced") }

func (s *Store) markUnsynced(id string) error {
	file := s.markFile(id)
	err := renameio.WriteFile(file, []byte(s.boot), checkedMode, renameio.WithTempDir(filepath.Dir(file)), renameio.IgnoreUmask())
	if err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(file)); err == nil {
		_ = cmp.Or(dir.Sync(), dir.Close()) // Some network file systems cannot sync a folder, and need not.
	}
	return nil
}

func (s *Store) isUnsynced(id string) bool {
	_, err := os.Lstat(s.markFile(id))
	return !errors.Is(err, fs.ErrNotExist)
}

// isSuspect tells whether a model's files may have been lost with another kernel's page cache.
func (s *Store) isSuspect(id string) bool {
	boot, err := os.ReadFile(s.markFile(id))
	return err == nil && string(boot) != s.boot
}

// distrust turns a suspect model's files back into parts, which are hashed again. It removes those with no checksum.
func (d *download) distrust() error {
	final := d.store.Dir(d.manifest)
	if err := makeFolders(d.store.partialDir(d.id)); err != nil {
		return err
	}
	for _, file := range d.manifest.Files {
		for _, path := range []string{filepath.Join(final, file.Path), d.checkedPath(file)} {
			if isFileOfSize(path, file.Size) {
				_ = os.Rename(path, d.partPath(file)) // A file that stays is removed below, and fetched again.
			}
		}
		if file.Checksum == "" {
			d.dropPart(file)
		}
	}
	return cmp.Or(os.RemoveAll(final), os.RemoveAll(d.store.checkedDir(d.id)))
}

// sync waits until a model that is in its place would outlast a power cut, and removes its mark.
func (d *download) sync(ctx context.Context) error {
	s, final := d.store, d.store.Dir(d.manifest)
	for _, file := range d.manifest.Files {
		err := syncFile(ctx, filepath.Join(final, file.Path), file)
		if isLostWrite(err) {
			// The disk may hold other bytes than were checked.
			return errors.Join(err, os.RemoveAll(final))
		} else if err != nil {
			return err // Replicas may be using the files, and the mark stays for the next try.
		}
	}
	return os.RemoveAll(s.markFile(d.id))
}

func isLostWrite(err error) bool { return errors.Is(err, unix.EIO) || isDiskFull(err) }

func syncFile(ctx context.Context, path string, file weights.File) error {
	opened, err := os.Open(path)
	if err != nil {
		return err
	}
	defer opened.Close()
	const writeAndWait = unix.SYNC_FILE_RANGE_WAIT_BEFORE | unix.SYNC_FILE_RANGE_WRITE | unix.SYNC_FILE_RANGE_WAIT_AFTER
	for offset := int64(0); offset < file.Size && ctx.Err() == nil; offset += syncStep {
		// A failed write is reported only once, so it counts here. Any other error leaves the work to Sync.
		if err := unix.SyncFileRange(int(opened.Fd()), offset, syncStep, writeAndWait); isLostWrite(err) {
			return &fs.PathError{Op: "sync", Path: path, Err: err}
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err = opened.Sync()
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // This file system has no way to sync.
	}
	return err
}
