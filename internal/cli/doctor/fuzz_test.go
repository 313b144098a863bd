package doctor

import (
	"testing"
	"testing/fstest"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

func FuzzNoCgroupAddsToTheMachinesMemory(f *testing.F) {
	f.Add("0::/a/b\n", "1024", "512", "inactive_file 100")
	f.Add("4:cpu,memory:/../x\n", "max", "", "")
	f.Fuzz(func(t *testing.T, cgroups, limit, usage, stat string) {
		files := fstest.MapFS{"proc/meminfo": {Data: []byte("MemAvailable: 1024 kB\n")}, "proc/self/cgroup": {Data: []byte(cgroups)}}
		for _, version := range []cgroupFiles{cgroupV1, cgroupV2} {
			for name, text := range map[string]string{version.limit: limit, version.usage: usage, "memory.stat": stat} {
				files[version.mount+"/"+name] = &fstest.MapFile{Data: []byte(text)}
			}
		}
		if available := (Machine{Files: files}).availableHostMemory(); available > slice.MiB {
			t.Fatalf("%d bytes are available", available)
		}
	})
}
