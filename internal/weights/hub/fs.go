package hub

import (
	"context"
	"io"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// A read fetches minReadAhead bytes, and each further one in sequence four times as many as the last, up to maxReadAhead.
// So a GGUF header of several MiB takes four requests.
const (
	minReadAhead = 256 << 10
	maxReadAhead = 8 << 20
)

// FS gives a manifest's files without a download. Each is an io.ReadSeeker and an io.ReaderAt that fetches the ranges that
// are read, and is for one goroutine. Folders cannot be opened, since the manifest lists the files.
func (c Client) FS(ctx context.Context, m *weights.Manifest) fs.FS {
	return remoteFS{ctx: ctx, client: c, manifest: m}
}

type remoteFS struct {
	ctx      context.Context
	client   Client
	manifest *weights.Manifest
}

func (r remoteFS) Open(name string) (fs.File, error) {
	i := slices.IndexFunc(r.manifest.Files, func(file weights.File) bool { return file.Path == name })
	if i < 0 {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	file := r.manifest.Files[i]
	return remoteFile{io.NewSectionReader(&window{fs: r, file: file}, 0, file.Size), fileInfo{file}}, nil
}

type remoteFile struct {
	*io.SectionReader
	info fileInfo
}

func (f remoteFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (remoteFile) Close() error                 { return nil }

// window holds the range of a file that was fetched last.
type window struct {
	fs    remoteFS
	file  weights.File
	start int64
	bytes []byte
}

// ReadAt is called only for ranges within the file, by an io.SectionReader.
func (w *window) ReadAt(into []byte, offset int64) (n int, _ error) {
	for n < len(into) {
		at := offset + int64(n)
		if at < w.start || at >= w.start+int64(len(w.bytes)) {
			if err := w.moveTo(at); err != nil {
				return n, err
			}
		}
		n += copy(into[n:], w.bytes[at-w.start:])
	}
	return n, nil
}

func (w *window) moveTo(offset int64) (err error) {
	length, held := int64(minReadAhead), int64(len(w.bytes))
	if gap := offset - (w.start + held); gap >= 0 && gap < held {
		length = min(4*held, maxReadAhead)
	}
	bytes := make([]byte, min(length, w.file.Size-offset))
	const attempts = 2
	for range attempts {
		err = w.fetch(bytes, offset)
		if err == nil {
			w.start, w.bytes = offset, bytes
		}
		if !MayPass(err) {
			break
		}
	}
	return err
}

func (w *window) fetch(into []byte, offset int64) error {
	body, err := w.fs.client.Open(w.fs.ctx, w.fs.manifest, w.file, offset, int64(len(into)))
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, into)
	return err
}

type fileInfo struct{ file weights.File }

func (i fileInfo) Name() string     { return path.Base(i.file.Path) }
func (i fileInfo) Size() int64      { return i.file.Size }
func (fileInfo) Mode() fs.FileMode  { return 0o444 }
func (fileInfo) ModTime() time.Time { return time.Time{} }
func (fileInfo) IsDir() bool        { return false }
func (fileInfo) Sys() any           { return nil }
