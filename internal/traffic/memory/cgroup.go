package memory

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Cgroup is the control group that limits the process's memory, in version 1 or 2. Libraries such as automemlimit find
// the limit but not the group, which also tells what the socket buffers take.
type Cgroup struct {
	// Limit is in bytes. It is 0 if no group limits the memory, or if the groups cannot be read.
	Limit int64

	root fs.FS
	dir  string
}

// FindCgroup returns the one with the lowest limit among the process's group and the groups above it. root is the
// machine's root directory.
func FindCgroup(root fs.FS) Cgroup {
	// Version 1 writes "no limit" as a number near the largest.
	const unlimited = 1 << 62
	found := Cgroup{root: root}
	for line := range strings.Lines(readFile(root, "proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		// A container may have its own group mounted at the top, so that the directories on the way up do not exist.
		for dir := path.Join(mount, path.Clean("/"+group)); len(dir) >= len(mount); dir = path.Dir(dir) {
			limit := number(readFile(root, path.Join(dir, file)))
			if limit > 0 && limit < unlimited && (found.Limit == 0 || limit < found.Limit) {
				found.Limit, found.dir = limit, dir
			}
		}
	}
	return found
}

// SocketBytes returns what the kernel has charged to the group for socket buffers.
func (c Cgroup) SocketBytes() int64 {
	if c.Limit == 0 {
		return 0
	}
	if usage := readFile(c.root, path.Join(c.dir, "memory.kmem.tcp.usage_in_bytes")); usage != "" {
		return number(usage)
	}
	for line := range strings.Lines(readFile(c.root, path.Join(c.dir, "memory.stat"))) {
		if value, found := strings.CutPrefix(line, "sock "); found {
			return number(value)
		}
	}
	return 0
}

// readFile returns "" for a file that cannot be read, because each version of cgroups lacks the other's files.
func readFile(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name)
	return string(data)
}

// number returns 0 for text that is not a number, such as "max".
func number(text string) int64 {
	value, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return value
}
