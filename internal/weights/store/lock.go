package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

const lockPollInterval = 100 * time.Millisecond

// tryLock takes the lock of that name, or returns ErrBusy. The kernel frees the lock of a process that is killed.
func (s *Store) tryLock(name string) (unlock func(), _ error) {
	path := filepath.Join(s.dir, locksFolder, name)
	if err := makeFolders(filepath.Dir(path)); err != nil {
		return nil, err
	}
	for {
		// NFS grants an exclusive lock only on a file that is open for writing.
		lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
		locked, err := lock.TryLock()
		if err != nil {
			return nil, err
		}
		if !locked {
			return nil, ErrBusy
		}
		// The last holder may have removed the file after this process opened it. Such a lock keeps nobody out.
		held, heldErr := lock.Stat()
		present, presentErr := os.Stat(path)
		if heldErr == nil && presentErr == nil && os.SameFile(held, present) {
			return func() {
				_ = os.Remove(path) // A file that stays is locked by the next process as a new one would be.
				_ = lock.Close()    // The descriptor is closed in any case, which frees the lock.
			}, nil
		}
		if err := lock.Close(); err != nil {
			return nil, err
		}
	}
}

// lock waits for the lock of that name, and calls waiting each time that it finds the lock taken.
func (s *Store) lock(ctx context.Context, name string, waiting func()) (unlock func(), _ error) {
	for {
		unlock, err := s.tryLock(name)
		if !errors.Is(err, ErrBusy) {
			return unlock, err
		}
		waiting()
		if !pause.For(ctx, lockPollInterval) {
			return nil, ctx.Err()
		}
	}
}
