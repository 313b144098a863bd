package store

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// twins has, by checksum, the paths at which other models may have a checked file. Two revisions of a model mostly differ
// in a few small files, and share their weights this way.
type twins map[string][]string

func (s *Store) filesByChecksum() twins {
	found := twins{}
	ids, _ := s.idsIn(indexFolder) // Without the index, each file is fetched.
	for _, id := range ids {
		if s.isSuspect(id) {
			continue
		}
		for _, file := range s.readIndex(id).Files {
			if file.Checksum != "" {
				// A file moves from the first place to the second, so that in this order it is found at one of them.
				found[file.Checksum] = append(found[file.Checksum],
					filepath.Join(s.checkedDir(id), file.Path), filepath.Join(s.dir, id, file.Path))
			}
		}
	}
	return found
}

// linkTwin gives the model a hard link to a stored file with the same content, and tells whether it could.
func (d *download) linkTwin(file weights.File, known twins) bool {
	for _, path := range known[file.Checksum] {
		if isFileOfSize(path, file.Size) && os.Link(path, d.checkedPath(file)) == nil {
			d.done.Add(file.Size)
			d.dropPart(file)
			return true
		}
	}
	return false
}

// copyTwin fills a part from a stored file with the same content, for a file system that has no hard links. What it cannot
// copy is fetched, and the checksum is compared in either case.
func copyTwin(ctx context.Context, into *part, known twins) {
	for _, path := range known[into.file.Checksum] {
		if into.missing() == 0 || !isFileOfSize(path, into.file.Size) {
			continue
		}
		if twin, err := os.Open(path); err == nil {
			_ = into.append(ctx, io.NewSectionReader(twin, into.size, into.missing()))
			_ = twin.Close() // It was only read.
		}
	}
}
