package local

import (
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// disk turns the errors of writes to the state directory into refusals. It logs when the disk stops taking writes and
// when it takes them again, and nothing in between.
type disk struct {
	// dir is the state directory.
	dir string
	log *slog.Logger

	mu sync.Mutex // guards all below
	// failing says that the log's latest word on the disk is that it takes no writes, and loggedAt is when it said so.
	failing  bool
	loggedAt time.Time
}

// relapseQuiet is the least time between two logs of the disk's trouble. A disk that is nearly full takes some writes and
// refuses others.
const relapseQuiet = time.Minute

// setFailing records whether the disk has just refused a write, and tells whether the log should say so.
func (d *disk) setFailing(failing bool) (isNews bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failing == failing || failing && time.Since(d.loggedAt) < relapseQuiet {
		return false
	}
	d.failing = failing
	if failing {
		d.loggedAt = time.Now()
	}
	return true
}

// isFull tells whether an error comes from a lack of blocks or inodes, or from a quota.
func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// takesNoWrites tells whether an error comes from a disk that is full or read-only.
func takesNoWrites(err error) bool {
	return isFull(err) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EACCES)
}

// diskError is a write that the state directory's disk has refused. The log has said so already.
type diskError struct{ error }

func (e diskError) Unwrap() error { return e.error }

// AlreadyLogged keeps a control.Writer from logging the error again.
func (diskError) AlreadyLogged() {}

// wrote judges the result of writing a file, which what describes. It returns nil or a refusal.
func (d *disk) wrote(what string, err error) error {
	if err == nil && d.setFailing(false) {
		d.log.Info("the state directory's disk takes writes again", "dir", d.dir)
	}
	return d.refuse(what, "is not stored", err)
}

// removed judges the result of a removal. A removal that works does not show that the disk has room.
func (d *disk) removed(what string, err error) error { return d.refuse(what, "is not deleted", err) }

func (d *disk) refuse(what, outcome string, err error) error {
	if err == nil {
		return nil
	}
	if tookEffect(err) {
		outcome = "is changed, but a power cut may undo that"
	}
	status, trouble, wayOut := http.StatusServiceUnavailable, "is read-only", "mount it read-write"
	switch {
	case errors.Is(err, syscall.ENAMETOOLONG):
		return refusal.Invalid("name: it is too long for the file system of %s; choose a shorter one", d.dir)
	case !takesNoWrites(err):
		return refusal.Unavailable("%s %s: %v; mend that, and try again", what, outcome, err)
	case errors.Is(err, syscall.EDQUOT):
		status, trouble, wayOut = http.StatusInsufficientStorage, "is full, by its quota", "free space there or raise the quota"
	case isFull(err):
		status, trouble, wayOut = http.StatusInsufficientStorage, "is full", "free space or inodes there (see df and df -i)"
	case errors.Is(err, syscall.EACCES):
		trouble, wayOut = "is read-only for the provider's user", "let that user write to the directory"
	}
	mount := mountPointOf(d.dir)
	if d.setFailing(true) {
		d.log.Error("the state directory's disk "+trouble+"; calls go on, changes are refused, "+
			"and what the provider decides is saved later", "dir", d.dir, "disk", mount, "error", err)
	}
	return diskError{refusal.New(status, "%s %s, as the disk at %s, which has the state directory %s, %s; %s, and try again",
		what, outcome, mount, d.dir, trouble, wayOut)}
}

// mountPointOf gives the topmost folder above dir that is on the same file system.
func mountPointOf(dir string) string {
	for {
		var here, above syscall.Stat_t
		parent := filepath.Dir(dir)
		if parent == dir || syscall.Stat(dir, &here) != nil || syscall.Stat(parent, &above) != nil || here.Dev != above.Dev {
			return dir
		}
		dir = parent
	}
}
