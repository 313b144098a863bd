package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/weights/hub"
)

const (
	// filesAtOnce is how many files of one model are fetched side by side.
	filesAtOnce      = 4
	progressInterval = time.Second
)

// Fetch makes the store have a model, and resumes what an earlier call has left. Where another process is fetching the same
// model, it waits for that. progress, which may be nil, is called about once a second, by one goroutine at a time.
// Its last call has all bytes done, and comes as soon as Has is true. Fetch returns once the files have reached the disk too.
// An error names the cause and the cure, and leaves nothing in Dir that Has would accept.
func (s *Store) Fetch(ctx context.Context, client hub.Client, m *weights.Manifest, progress func(weights.Download)) error {
	if err := m.Check(); err != nil {
		return fmt.Errorf("%s: %w", m.Name(), err)
	}
	d := &download{store: s, client: client, manifest: m, id: m.ID(), total: m.Size()}
	if progress == nil {
		progress = func(weights.Download) {}
	}
	report := func() { progress(weights.Download{Done: min(d.done.Load(), d.total), Total: d.total}) }
	reportAll := func() { progress(weights.Download{Done: d.total, Total: d.total}) }
	if s.Has(m) && !s.isUnsynced(d.id) && s.readIndex(d.id).Files != nil {
		reportAll()
		return nil
	}
	d.measure()
	stopReports := sync.OnceFunc(repeat(progressInterval, report))
	defer stopReports()
	unlock, err := s.lock(ctx, d.id, d.measure)
	if err == nil {
		defer unlock()
		err = d.run(ctx)
	}
	if err == nil {
		stopReports()
		reportAll()
		err = d.sync(ctx)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), s.withCure(err))
	}
	return nil
}

// repeat calls do now, and then at each interval until stop is called. No call outlasts stop.
func repeat(interval time.Duration, do func()) (stop func()) {
	do()
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(interval):
				do()
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}

// download is one call of Fetch.
type download struct {
	store    *Store
	client   hub.Client
	manifest *weights.Manifest
	id       string
	total    int64
	// done counts the bytes that are on the disk.
	done atomic.Int64
}

func (d *download) missing() int64 { return max(d.total-d.done.Load(), 0) }

// measure sets the progress from the disk, which shows that of other processes too.
func (d *download) measure() { d.done.Store(bytesBelow(d.store.partialDir(d.id))) }

// run puts the model in its place. The caller holds the model's lock.
func (d *download) run(ctx context.Context) error {
	s := d.store
	if err := s.writeIndex(d.manifest); err != nil || s.Has(d.manifest) {
		return err
	}
	if err := d.prepare(); err != nil {
		return err
	}
	release, err := s.reserve(d)
	if err != nil {
		return err
	}
	defer release()

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(filesAtOnce)
	for _, file := range d.manifest.Files {
		group.Go(func() error { return d.fetchFile(ctx, file) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return d.publish()
}

// prepare makes the folders, and gathers there what the store has already.
func (d *download) prepare() error {
	s := d.store
	checked, final := s.checkedDir(d.id), s.Dir(d.manifest)
	if s.isSuspect(d.id) {
		if err := d.distrust(); err != nil {
			return err
		}
	}
	if err := s.markUnsynced(d.id); err != nil {
		return err
	}
	twins := s.filesByChecksum()
	for _, file := range d.manifest.Files {
		target := filepath.Join(checked, file.Path)
		if isIn(checked, file) {
			continue
		}
		if err := cmp.Or(makeFolders(filepath.Dir(target)), os.RemoveAll(target)); err != nil {
			return err
		}
		// The model's folder has files only if someone has removed others from it.
		if isIn(final, file) && os.Rename(filepath.Join(final, file.Path), target) == nil {
			continue
		}
		d.linkTwin(file, twins)
	}
	d.measure()
	return nil
}

// publish moves the checked files to their place, in one step.
func (d *download) publish() error {
	s := d.store
	checked, final := s.checkedDir(d.id), s.Dir(d.manifest)
	if !areIn(checked, d.manifest.Files) {
		return fmt.Errorf("files were removed from %s during the download", checked)
	}
	now := time.Now()
	_ = os.Chtimes(checked, now, now) // This is only the time that List shows.
	// Unlike os.Rename, the system call replaces an empty folder, which a kubelet may make at any moment.
	err := unix.Rename(checked, final)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, unix.ENOTDIR) {
		err = cmp.Or(os.RemoveAll(final), unix.Rename(checked, final))
	}
	if err != nil {
		return fmt.Errorf("cannot move the weights to %s: %w", final, err)
	}
	return os.RemoveAll(s.partialDir(d.id))
}

// RetryDelay is the back-off before the next Fetch, after that many failures in a row of which err is the last. It is long
// after a wrong checksum, since each such attempt fetches a whole file in vain.
func RetryDelay(err error, failures int) time.Duration {
	first, longest := time.Second, 30*time.Second
	if errors.Is(err, ErrChecksum) {
		first, longest = time.Minute, 6*time.Hour
	}
	return min(first<<min(max(failures-1, 0), 10), longest)
}
