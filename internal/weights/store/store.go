// Package store keeps fetched weights in a folder, which several processes or pods may share.
//
//	ID/                 a model's files. It appears by one rename, once all of them have been checked.
//	.index/ID.json      the model's name and its list of files, from the start of its download
//	.index/ID.unsynced  a mark that the model's files may not have reached the disk yet
//	.partial/ID/files/  the files that have been checked, while others are still to come
//	.partial/ID/*.part  the start of a file, from which its download resumes
//	.locks/             a file for each model and each checksum that some process is working on
package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

const (
	indexFolder   = ".index"
	partialFolder = ".partial"
	locksFolder   = ".locks"

	// A replica may run as any user, and none may change weights that others share.
	folderMode  = 0o755
	checkedMode = 0o444
)

var validID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// ErrBusy is why Remove leaves a model alone.
var ErrBusy = errors.New("it is being fetched")

// Store is a folder of models, each named by its manifest's ID. Its methods may be called at the same time.
type Store struct {
	dir string
	// Tests replace the next three. boot identifies this run of the kernel, and freeBytes measures the disk's room.
	boot      string
	freeBytes func(dir string) (int64, error)
	// maxRequest is the most bytes that one request asks a hub for.
	maxRequest int64

	mu sync.Mutex
	// running has this process's downloads that have been found room for.
	running map[*download]bool
}

// New returns the store in dir, which is made at the first download.
func New(dir string) *Store {
	return &Store{dir: dir, boot: thisBoot(), freeBytes: freeBytes, maxRequest: maxHubRequest, running: map[*download]bool{}}
}

// Dir returns the folder that has a model's files once they have been fetched. It does not look at the disk.
func (s *Store) Dir(m *weights.Manifest) string { return filepath.Join(s.dir, m.ID()) }

func (s *Store) partialDir(id string) string { return filepath.Join(s.dir, partialFolder, id) }
func (s *Store) checkedDir(id string) string { return filepath.Join(s.partialDir(id), "files") }
func (s *Store) indexFile(id string) string  { return filepath.Join(s.dir, indexFolder, id+".json") }

// Has tells whether all of a model's files are in Dir. That the folder exists says nothing, since a kubelet makes an empty
// one for a pod that mounts it.
func (s *Store) Has(m *weights.Manifest) bool {
	return m.Check() == nil && s.isComplete(m.ID(), m.Files)
}

func (s *Store) isComplete(id string, files []weights.File) bool {
	return areIn(filepath.Join(s.dir, id), files) && !s.isSuspect(id)
}

func areIn(dir string, files []weights.File) bool {
	return len(files) > 0 && !slices.ContainsFunc(files, func(file weights.File) bool { return !isIn(dir, file) })
}

func isIn(dir string, file weights.File) bool {
	return isFileOfSize(filepath.Join(dir, file.Path), file.Size)
}

func isFileOfSize(path string, size int64) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == size
}

// List returns the models that are stored in whole or in part, by name. UsedBy and Claim are for the caller to fill in.
func (s *Store) List() ([]weights.Stored, error) {
	ids, err := s.idsIn(".", indexFolder, partialFolder)
	if err != nil {
		return nil, err
	}
	list := []weights.Stored{}
	for _, id := range ids {
		dir := filepath.Join(s.dir, id)
		stored := weights.Stored{ID: id, Bytes: bytesBelow(dir) + bytesBelow(s.partialDir(id))}
		indexed := s.readIndex(id)
		stored.Name, stored.Complete = indexed.Name, s.isComplete(id, indexed.Files)
		if info, err := os.Stat(dir); err == nil && stored.Complete {
			stored.Fetched = info.ModTime().UTC()
		}
		list = append(list, stored)
	}
	slices.SortStableFunc(list, func(a, b weights.Stored) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// idsIn returns the IDs that have an entry in some folders of the store. Entries with other names are not the store's.
func (s *Store) idsIn(folders ...string) (ids []string, _ error) {
	for _, folder := range folders {
		entries, err := os.ReadDir(filepath.Join(s.dir, folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot list the stored weights: %w", err)
		}
		for _, entry := range entries {
			if id := strings.TrimSuffix(entry.Name(), ".json"); validID.MatchString(id) {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// bytesBelow adds up the sizes of the files in a folder. What is removed meanwhile, or cannot be read, does not count.
func bytesBelow(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // The function returns no error.
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

// record is what the index has of a model. It is not the manifest, whose URL may be signed.
type record struct {
	Name  string         `json:"name"`
	Files []weights.File `json:"files"`
}

// readIndex returns a stored model's record. It is empty where the file is missing or damaged.
func (s *Store) readIndex(id string) (r record) {
	text, err := os.ReadFile(s.indexFile(id))
	if err != nil || json.Unmarshal(text, &r) != nil || (&weights.Manifest{Files: r.Files}).Check() != nil {
		return record{}
	}
	return r
}

func (s *Store) writeIndex(m *weights.Manifest) error {
	text, err := json.Marshal(record{Name: m.Name(), Files: m.Files})
	if err != nil {
		return err
	}
	file := s.indexFile(m.ID())
	if err := makeFolders(filepath.Dir(file)); err != nil {
		return err
	}
	return renameio.WriteFile(file, text, checkedMode, renameio.WithTempDir(filepath.Dir(file)), renameio.IgnoreUmask())
}

// Remove deletes a model, or what there is of it. It returns ErrBusy while some process is fetching that model.
// It needs no room, since it is the cure for a disk that is full.
func (s *Store) Remove(id string) error {
	if !validID.MatchString(id) {
		return fmt.Errorf("%.80q is not the ID of stored weights", id)
	}
	// If the lock's file cannot be made, it does not exist, and so nobody holds the lock.
	if unlock, err := s.tryLock(id); err == nil {
		defer unlock()
	} else if !isDiskFull(err) {
		return err
	}
	// The model stops counting as complete with the first file that goes. Its mark must outlast its files.
	for _, path := range []string{filepath.Join(s.dir, id), s.partialDir(id), s.markFile(id), s.indexFile(id)} {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

// makeFolders is os.MkdirAll, but for the umask, which would close the folders to a container's user.
func makeFolders(dir string) error {
	err := os.Mkdir(dir, folderMode)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		if err := makeFolders(filepath.Dir(dir)); err != nil {
			return err
		}
		err = os.Mkdir(dir, folderMode)
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil:
		return err
	}
	info, err := os.Stat(dir)
	if err == nil && info.Mode().Perm()&folderMode != folderMode {
		err = os.Chmod(dir, info.Mode()|folderMode) // This keeps the setgid bit, by which a volume passes on its group.
	}
	return err
}
