package doctor

import (
	"testing"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestAvailableHostMemoryIsTheLeastThatAnyLimitLeaves(t *testing.T) {
	const meminfo = "proc/meminfo=MemTotal: 9000 kB\nMemAvailable: 1000 kB\n"
	for want, files := range map[slice.Bytes][]string{
		1000 << 10: {"proc/self/cgroup=0::/a\n", "sys/fs/cgroup/a/memory.max=max\n"},
		// The page cache gives way.
		700: {
			"proc/self/cgroup=0::/\n", "sys/fs/cgroup/memory.max=1000\n", "sys/fs/cgroup/memory.current=500\n",
			"sys/fs/cgroup/memory.stat=anon 300\ninactive_file 200\n",
		},
		// A privileged pod sees the host's tree, and a group above its own may be the tighter.
		100: {
			"proc/self/cgroup=0::/pod/cri:agent\n", "sys/fs/cgroup/pod/cri:agent/memory.max=900",
			"sys/fs/cgroup/pod/memory.max=1000", "sys/fs/cgroup/pod/memory.current=900",
		},
		600: {
			"proc/self/cgroup=5:cpu,cpuacct:/x\n4:memory:/kubepods/x\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes=1000", "sys/fs/cgroup/memory/memory.usage_in_bytes=400",
		},
	} {
		if got := machine(append(files, meminfo)...).availableHostMemory(); got != want {
			t.Errorf("want %d, got %d, from %q", want, got, files)
		}
	}
}
