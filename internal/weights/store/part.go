package store

import (
	"cmp"
	"context"
	"errors"
	"hash"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

const (
	// A file's bytes pass through this many buffers, so that one is hashed while the next is read and written.
	buffers    = 8
	bufferSize = 256 << 10
	// writeSize is small because the kernel backs a large write with large blocks of memory. A virtual machine gives just
	// those back to its host while they are free, and using them again can make writes seven times slower.
	writeSize = 32 << 10
)

// part is the start of a file on the disk.
type part struct {
	file weights.File
	out  *os.File
	// size counts the bytes that out has and digest has seen. digest is nil for a file with no checksum.
	size   int64
	digest hash.Hash
	// done is the progress of the whole download.
	done *atomic.Int64
}

// openPart opens a part or makes it, and hashes what it has so far.
func openPart(ctx context.Context, path string, file weights.File, done *atomic.Int64) (*part, error) {
	// A part that was sealed just before its process was killed is read-only. Any other failure shows at the open.
	_ = os.Chmod(path, 0o644)
	out, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o644)
	if err != nil {
		return nil, err
	}
	p := &part{file: file, out: out, digest: file.NewHash(), done: done}
	p.size, err = out.Seek(0, io.SeekEnd)
	switch {
	case err != nil:
	case p.size > file.Size:
		done.Add(-p.size)
		p.size = 0
		err = out.Truncate(0)
	case p.size > 0 && p.digest != nil:
		err = p.hashThrough(ctx, io.NewSectionReader(out, 0, p.size), func(read []byte) (int, error) { return len(read), nil })
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *part) missing() int64 { return p.file.Size - p.size }

// append adds all that from gives. After an error the part has what came before it.
func (p *part) append(ctx context.Context, from io.Reader) error {
	return p.hashThrough(ctx, from, p.write)
}

func (p *part) write(bytes []byte) (written int, err error) {
	for written < len(bytes) && err == nil {
		var n int
		n, err = p.out.WriteAt(bytes[written:min(written+writeSize, len(bytes))], p.size)
		written += n
		p.size += int64(n)
	}
	p.done.Add(int64(written))
	return written, err
}

// hashThrough hands all that from gives to write, and hashes on another core what write has accepted.
func (p *part) hashThrough(ctx context.Context, from io.Reader, write func([]byte) (int, error)) error {
	free, filled := make(chan []byte, buffers), make(chan []byte, buffers)
	for range buffers {
		free <- make([]byte, max(min(bufferSize, p.file.Size), 1))
	}
	var hashing sync.WaitGroup
	hashing.Go(func() {
		for bytes := range filled {
			if p.digest != nil {
				p.digest.Write(bytes)
			}
			free <- bytes[:cap(bytes)]
		}
	})
	defer hashing.Wait()
	defer close(filled)
	for ctx.Err() == nil {
		buffer := <-free
		read, readErr := from.Read(buffer)
		written, writeErr := write(buffer[:read])
		filled <- buffer[:written]
		if errors.Is(readErr, io.EOF) {
			return writeErr
		}
		if err := cmp.Or(writeErr, readErr); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// checksum returns the checksum of the part's bytes, or "" where the manifest has none to compare with.
func (p *part) checksum() string {
	if p.digest == nil {
		return ""
	}
	return weights.ChecksumOf(p.digest)
}

// seal makes a whole part read-only, and closes it. NFS reports a failed write only then.
func (p *part) seal() error {
	_ = p.out.Chmod(checkedMode) // A volume that refuses this, as SMB does, has one mode for all of its files.
	return p.out.Close()
}

func (p *part) close() { _ = p.out.Close() } // seal reports a failed write, and an unsealed part is checked again.
