package sizing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// damagedError says that a file's content is wrong, and not the way to it.
type damagedError string

func (e damagedError) Error() string { return string(e) }

func damaged(format string, args ...any) error { return damagedError(fmt.Sprintf(format, args...)) }

const errTruncated = damagedError("it ends early")

// readFile opens a file for a parser, and words the parser's error. kind completes "it is not a usable".
func readFile[T any](files fs.FS, file weights.File, kind string, parse func(r io.Reader, size int64) (T, error)) (T, error) {
	var none T
	f, err := files.Open(file.Path)
	if err != nil {
		return none, fmt.Errorf("%.200q cannot be read: %w", file.Path, err)
	}
	defer f.Close()
	size := file.Size
	// A file that the manifest does not list comes with no size.
	if info, err := f.Stat(); size == 0 && err == nil {
		size = info.Size()
	}
	parsed, err := parse(f, size)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errTruncated
	}
	if _, isDamaged := errors.AsType[damagedError](err); isDamaged {
		return none, fmt.Errorf("%.200q is not a usable %s (%w); download or convert it again", file.Path, kind, err)
	} else if err != nil {
		return none, fmt.Errorf("%.200q cannot be read: %w", file.Path, err)
	}
	return parsed, nil
}

// readEach reads several files at a time, since a large model has over a hundred, and each may be a call to a hub.
func readEach[T any](list []weights.File, read func(weights.File) (T, error)) ([]T, error) {
	const atOnce, maxFiles = 6, 1024
	if len(list) > maxFiles {
		return nil, fmt.Errorf("it has %d files of weights, and at most %d are read; join them into fewer", len(list), maxFiles)
	}
	results := make([]T, len(list))
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for i, file := range list {
		group.Go(func() (err error) {
			if failed.Err() == nil {
				results[i], err = read(file)
			}
			return err
		})
	}
	err := group.Wait()
	return results, err
}
