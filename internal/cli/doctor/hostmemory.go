package doctor

import (
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// What is set aside in host memory for a tenant, and for an MPS daemon with its server. Both are estimates.
const tenantHostMemory, mpsHostMemory = 256 * slice.MiB, 256 * slice.MiB

// lacksHostMemory says why a step that needs that much must be left out, or gives "". In the agent's pod, passing the limit
// would have the kernel kill the agent too.
func (d *Doctor) lacksHostMemory(need slice.Bytes) string {
	room := d.Machine.hostRoom()
	if room >= need || d.Driver.Simulated {
		return ""
	}
	cure := "free some, or raise the memory limit"
	if d.Machine.inPod() {
		cure = "raise the chart's agent.resources.limits.memory to 2Gi, or run doctor in this node's faas-slice-mps pod, which has no limit"
	}
	return fmt.Sprintf("needs %s of host memory, and %s is left; %s", need, max(room, 0), cure)
}

// hostRoom is the memory that can still be had, on the machine and under the limit of each cgroup around this process.
func (m Machine) hostRoom() slice.Bytes {
	room := slice.Bytes(math.MaxInt64)
	if kib, known := m.number("proc/meminfo", "MemAvailable:"); known {
		room = kib << 10
	}
	groups, _ := fs.ReadFile(m.Files, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount, limitFile, usageFile, cacheKey := "sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, limitFile, usageFile, cacheKey = "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"
		} else if controllers != "" {
			continue
		}
		// A container may have its own group at the mount itself, and none of the folders that the path names.
		for dir := path.Join(mount, path.Join("/", group)); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			if limit, limited := m.number(path.Join(dir, limitFile), ""); limited {
				usage, _ := m.number(path.Join(dir, usageFile), "")
				cache, _ := m.number(path.Join(dir, "memory.stat"), cacheKey)
				room = min(room, limit-max(usage-cache, 0))
			}
		}
	}
	return room
}

// number reads the number that follows a key in a file, or with no key its first word.
func (m Machine) number(file, key string) (slice.Bytes, bool) {
	text, _ := fs.ReadFile(m.Files, file)
	words := strings.Fields(string(text))
	at := slices.Index(words, key) + 1
	if at == len(words) || at == 0 && key != "" {
		return 0, false
	}
	value, err := strconv.ParseInt(words[at], 10, 64)
	return slice.Bytes(value), err == nil
}
