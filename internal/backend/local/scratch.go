package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// memoryDir is a file system in memory that every Linux has. It takes what a replica needs in order to start, while the
// usual disk is full or read-only.
const memoryDir = "/dev/shm"

// smallFileBytes is the room that is set aside for a file such as a container's ID.
const smallFileBytes = 4 << 10

// scratchRoot is the parent of the instances' temporary folders on the state directory's disk.
func (p *Provider) scratchRoot() string { return filepath.Join(p.config.State.Path, "scratch") }

// scratchInMemory is the path of an instance's temporary folder while that disk takes no writes. The instance's ID is
// random, so no other user can have made the path in advance.
func (p *Provider) scratchInMemory(id string) string {
	return filepath.Join(memoryDir, "faas-slice-"+p.config.State.ID+"-"+id)
}

// makeScratch creates an instance's temporary folder, which the caller removes. The disk comes first, since a container
// may download weights to the home directory in that folder.
func (p *Provider) makeScratch(id string, f *function.Function) (string, error) {
	dir := filepath.Join(p.scratchRoot(), id)
	if f.OnHost() && len(f.Deployment.Secrets) == 0 && f.Server.Cache == nil {
		return dir, nil // Nothing is put there.
	}
	// These stand for the container's ID, its home directory, the folder of the secrets and that of the cache.
	sizes := []int64{smallFileBytes, smallFileBytes, smallFileBytes, smallFileBytes}
	envFileBytes := int64(smallFileBytes)
	for _, name := range f.Deployment.Secrets {
		// A missing secret is reported when it is copied.
		if info, err := os.Stat(p.secrets.path(function.SecretRef{Name: name, Namespace: f.Namespace})); err == nil {
			sizes = append(sizes, info.Size())
			envFileBytes += info.Size()
		}
	}
	sizes = append(sizes, envFileBytes)

	diskErr := makeWithRoom(dir, sizes)
	if diskErr == nil {
		return dir, nil
	}
	dir = p.scratchInMemory(id)
	if err := makeWithRoom(dir, sizes); err != nil {
		return "", fmt.Errorf("it has no temporary folder: %w, and %w; free space in either place", diskErr, err)
	}
	return dir, nil
}

// makeWithRoom creates an empty folder, if files of these sizes fit into it. It writes such files to find out, because a
// file system's free space says nothing of quotas.
func makeWithRoom(dir string, sizes []int64) error {
	err := os.MkdirAll(dir, 0o700)
	for i, size := range sizes {
		if err != nil {
			break
		}
		path := filepath.Join(dir, strconv.Itoa(i))
		err = os.WriteFile(path, make([]byte, size), 0o600)
		defer os.Remove(path)
	}
	if err != nil {
		_ = os.RemoveAll(dir) // The folder may not exist, and the next provider removes one that stays.
	}
	return err
}

// removeOldScratch removes the temporary folders that an earlier provider left. One that stays does no harm.
func (p *Provider) removeOldScratch() {
	inMemory, _ := filepath.Glob(p.scratchInMemory("*")) // The pattern is always valid.
	for _, dir := range append(inMemory, p.scratchRoot()) {
		if err := os.RemoveAll(dir); err != nil {
			p.config.Log.Warn("a temporary folder of an earlier provider stays", "error", err)
		}
	}
}

// mpsParents are where the MPS daemons' directories may be created, in order of preference. The state directory and $TMPDIR
// are not used, because their paths may be too long for a Unix socket.
var mpsParents = []string{"/tmp", memoryDir}

// makeMPSRoot creates the parent of the MPS daemons' directories, in the first place that has room for them.
func (p *Provider) makeMPSRoot(prefix string) (string, error) {
	// Each daemon has a few folders, logs and pipes.
	const filesPerGPU = 16
	sizes := make([]int64, filesPerGPU*len(p.config.GPUs))
	for i := range sizes {
		sizes[i] = smallFileBytes
	}
	var failures error
	for _, parent := range mpsParents {
		root, err := os.MkdirTemp(parent, prefix)
		if err == nil {
			err = makeWithRoom(root, sizes)
		}
		if err == nil {
			return root, nil
		}
		failures = errors.Join(failures, err)
	}
	return "", fmt.Errorf("MPS has no folder for its pipes: %w", failures)
}
