package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/weights/hub"
)

const (
	// A download fails after this many requests in a row that brought nothing. The pause between them doubles.
	maxFruitless = 3
	firstPause   = 250 * time.Millisecond
	// maxHubRequest is well below 50 GB. Hugging Face serves a file that is larger than that only in ranges.
	maxHubRequest = 16 << 30
)

// ErrChecksum is in the error of a Fetch that got other bytes than the manifest lists.
var ErrChecksum = errors.New("has a wrong checksum")

func (d *download) checkedPath(file weights.File) string {
	return filepath.Join(d.store.checkedDir(d.id), file.Path)
}

// nameFor turns text from a manifest into a name that is safe for a file.
func nameFor(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

func (d *download) partPath(file weights.File) string {
	return filepath.Join(d.store.partialDir(d.id), nameFor(file.Path)+".part")
}

// dropPart removes what has been fetched of a file, if anything has.
func (d *download) dropPart(file weights.File) {
	path := d.partPath(file)
	if info, err := os.Lstat(path); err == nil && os.Remove(path) == nil {
		d.done.Add(-info.Size())
	}
}

// fetchFile puts one file among the checked ones.
func (d *download) fetchFile(ctx context.Context, file weights.File) error {
	if isFileOfSize(d.checkedPath(file), file.Size) || ctx.Err() != nil {
		return ctx.Err()
	}
	var known twins
	if file.Checksum != "" {
		// Another model with the same file may be on its way. The second to come waits here, and then links the first's.
		unlock, err := d.store.lock(ctx, nameFor(file.Checksum), func() {})
		if err != nil {
			return err
		}
		defer unlock()
		known = d.store.filesByChecksum()
		if d.linkTwin(file, known) {
			return nil
		}
	}
	hadStart := bytesBelow(d.partPath(file)) > 0
	err := d.fetchPart(ctx, file, known)
	if errors.Is(err, ErrChecksum) && hadStart {
		// The start may have been damaged on the disk, as by a power cut, which is no fault of the server's.
		err = d.fetchPart(ctx, file, nil)
	}
	return err
}

// fetchPart completes a file's part, checks it, and moves it among the checked files. It removes a part that fails the check.
func (d *download) fetchPart(ctx context.Context, file weights.File, known twins) error {
	p, err := openPart(ctx, d.partPath(file), file, &d.done)
	if err != nil {
		return err
	}
	defer p.close()
	copyTwin(ctx, p, known)
	if err := d.fetchRest(ctx, p); err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	if got := p.checksum(); got != file.Checksum {
		d.dropPart(file)
		cure := "check the mirror or the proxy that is in between, or name another revision"
		if d.manifest.Repo == "" {
			cure = "correct the URL or its #sha256=, and deploy the function again"
		}
		return fmt.Errorf("%s %w, and was discarded: it should be %s, and is %s; %s", file.Path, ErrChecksum, file.Checksum, got, cure)
	}
	if err := p.seal(); err != nil {
		d.dropPart(file) // After a failed write, the disk may hold other bytes than were checked.
		return err
	}
	return os.Rename(d.partPath(file), d.checkedPath(file))
}

// fetchRest asks for what a part lacks, and again whenever the connection breaks.
func (d *download) fetchRest(ctx context.Context, p *part) error {
	for fruitless := 0; p.missing() > 0; {
		before, length := p.size, p.missing()
		if d.manifest.Repo != "" {
			length = min(length, d.store.maxRequest)
		}
		body, err := d.client.Open(ctx, d.manifest, p.file, p.size, length)
		if err == nil {
			err = cmp.Or(p.append(ctx, body), body.Close())
		}
		if err != nil && !hub.MayPass(err) {
			return err
		}
		if p.size > before {
			fruitless = 0
			continue
		}
		fruitless++
		if fruitless == maxFruitless || !pause.For(ctx, firstPause<<(fruitless-1)) {
			return err
		}
	}
	return nil
}
