package gpu

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// SELinux's Go library would bring in code under the MPL, for these two system calls.
const (
	labelAttribute = "security.selinux"
	containerLabel = "system_u:object_r:container_file_t:s0"
)

// underSELinux is false where its file system is read-only, which is how a container is told to leave labels alone.
func underSELinux() bool {
	var mount unix.Statfs_t
	return unix.Statfs("/sys/fs/selinux", &mount) == nil && uint32(mount.Type) == unix.SELINUX_MAGIC && mount.Flags&unix.ST_RDONLY == 0
}

// labelForContainers lets every container use a directory and what it holds. It follows no link, since replicas write there.
func labelForContainers(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = os.NewSyscallError("labelling "+path, unix.Lsetxattr(path, labelAttribute, []byte(containerLabel), 0))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // Sockets come and go with their clients.
		}
		return err
	})
}
