package store

import (
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// spareBytes stay free after a download, since a provider's own state may be on the same disk.
const spareBytes = 16 << 20

const howToMakeRoom = "make room there, remove the weights that nothing uses with \"faas-slice weights --prune\", or choose a smaller model"

func freeBytes(dir string) (int64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0, err
	}
	if disk.Blocks == 0 {
		return math.MaxInt64, nil // Some FUSE file systems do not know their size.
	}
	return int64(min(float64(disk.Bavail)*float64(disk.Bsize), 1<<62)), nil
}

// reserve refuses a download that does not fit on the disk, beside what this process's other downloads have yet to write.
func (s *Store) reserve(d *download) (release func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	free, err := s.freeBytes(s.dir)
	if err != nil {
		return nil, err
	}
	for other := range s.running {
		free -= other.missing()
	}
	if missing := d.missing(); missing > 0 && missing > free-spareBytes {
		return nil, fmt.Errorf("the disk of %s has no room: %s are still to be fetched, and it has %s to spare; %s",
			s.dir, humanize.IBytes(uint64(missing)), humanize.IBytes(uint64(max(free-spareBytes, 0))), howToMakeRoom)
	}
	s.running[d] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, d)
	}, nil
}

func isDiskFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// withCure adds what to do to an error of the disk.
func (s *Store) withCure(err error) error {
	switch {
	case isDiskFull(err):
		return fmt.Errorf("the disk of %s has no room left; %s", s.dir, howToMakeRoom)
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EROFS):
		return fmt.Errorf("%w; let the user %d write to %s", err, unix.Getuid(), s.dir)
	}
	return err
}
