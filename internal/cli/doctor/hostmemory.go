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

// tenantHostMemory and mpsHostMemory estimate the host memory of one test tenant, and of an MPS daemon with its server.
const tenantHostMemory, mpsHostMemory = 256 * slice.MiB, 256 * slice.MiB

// cgroupFiles names the memory controller's files in one version of cgroups.
type cgroupFiles struct {
	mount, limit, usage string
	// cacheKey is the entry of memory.stat for page cache that the kernel can reclaim.
	cacheKey string
}

var (
	cgroupV1 = cgroupFiles{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"}
	cgroupV2 = cgroupFiles{"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"}
)

// hostMemoryShortage returns why a check that needs this much host memory must be skipped, or "" if there is enough. In
// the agent's pod, going over the memory limit would make the kernel kill the agent too.
func (d *Doctor) hostMemoryShortage(need slice.Bytes) string {
	available := d.Machine.availableHostMemory()
	if available >= need || d.Driver.Simulated {
		return ""
	}
	remedy := "free some, or raise the memory limit"
	if d.Machine.inPod() {
		remedy = "raise the chart's agent.resources.limits.memory to 2Gi, " +
			"or run doctor in this node's faas-slice-mps pod, which has no limit"
	}
	return fmt.Sprintf("needs %s of host memory, and %s is left; %s", need, max(available, 0), remedy)
}

// availableHostMemory returns how much more memory this process can allocate: the least of what the machine has
// available and what the limit of each enclosing cgroup leaves.
func (m Machine) availableHostMemory() slice.Bytes {
	available := slice.Bytes(math.MaxInt64)
	if kib, known := m.readNumber("proc/meminfo", "MemAvailable:"); known {
		available = kib << 10
	}
	groups, _ := fs.ReadFile(m.Files, "proc/self/cgroup") // Without this file, no cgroup limit is known.
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		files := cgroupV2
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			files = cgroupV1
		} else if controllers != "" {
			continue
		}
		// Every ancestor up to the mount point is read. A container may see its own cgroup at the mount point, and none
		// of the directories that its cgroup path names.
		for dir := path.Join(files.mount, path.Join("/", group)); strings.HasPrefix(dir, files.mount); dir = path.Dir(dir) {
			if limit, limited := m.readNumber(path.Join(dir, files.limit), ""); limited {
				// A figure that cannot be read counts as 0.
				usage, _ := m.readNumber(path.Join(dir, files.usage), "")
				cache, _ := m.readNumber(path.Join(dir, "memory.stat"), files.cacheKey)
				available = min(available, limit-max(usage-cache, 0))
			}
		}
	}
	return available
}

// readNumber returns the number that follows key in a file, or the file's first word if key is empty. It returns false
// if there is no such number.
func (m Machine) readNumber(file, key string) (slice.Bytes, bool) {
	text, _ := fs.ReadFile(m.Files, file) // An unreadable file has no words, and so no number.
	words := strings.Fields(string(text))
	at := slices.Index(words, key) + 1
	if at == len(words) || at == 0 && key != "" {
		return 0, false
	}
	value, err := strconv.ParseInt(words[at], 10, 64)
	return slice.Bytes(value), err == nil
}
