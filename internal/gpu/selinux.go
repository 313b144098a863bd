package gpu

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// This file makes its two system calls directly, because the Go library for SELinux would bring in code under the
// Mozilla Public License.
const (
	labelAttribute = "security.selinux"
	containerLabel = "system_u:object_r:container_file_t:s0"
)

// underSELinux reports whether SELinux is enabled and this process should set labels. A read-only SELinux file system
// is how a container is told to leave labels alone.
func underSELinux() bool {
	var mount unix.Statfs_t
	return unix.Statfs("/sys/fs/selinux", &mount) == nil && uint32(mount.Type) == unix.SELINUX_MAGIC &&
		mount.Flags&unix.ST_RDONLY == 0
}

// labelForContainers sets the SELinux label that lets every container use a directory and its contents. It follows no
// symbolic link, because replicas can write to the directory.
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
