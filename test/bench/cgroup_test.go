package bench_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// cgroup is a memory cgroup of version 1, below the benchmark's own.
type cgroup struct {
	b     *testing.B
	dir   string
	limit int64
}

func newCgroup(b *testing.B, limit int64) *cgroup {
	groups, err := os.ReadFile("/proc/self/cgroup")
	harness.Must(b, err)
	own := regexp.MustCompile(`(?m):memory:(.*)$`).FindSubmatch(groups)
	if own == nil || os.Geteuid() != 0 {
		b.Skip("it needs root, and cgroup v1")
	}
	dir, err := os.MkdirTemp(filepath.Join("/sys/fs/cgroup/memory", string(own[1])), "faas-slice-bench-")
	harness.Must(b, err)
	b.Cleanup(func() { harness.Eventually(b, func() error { return os.Remove(dir) }) })
	// Version 1 counts socket buffers apart from the rest, and only once they have a limit of their own. Theirs is out of
	// reach, so that it restrains nothing.
	for file, value := range map[string]int64{
		"memory.limit_in_bytes": limit, "memory.swappiness": 0, "memory.kmem.tcp.limit_in_bytes": 16 * limit,
	} {
		harness.Must(b, os.WriteFile(filepath.Join(dir, file), strconv.AppendInt(nil, value, 10), 0))
	}
	return &cgroup{b: b, dir: dir, limit: limit}
}

// confine returns binaries that run as in the chart: the provider in the group with GOMEMLIMIT, and replicas outside it.
func (g *cgroup) confine(binaries harness.Binaries) harness.Binaries {
	wrap := func(program, dir, env string) string {
		script := filepath.Join(g.b.TempDir(), filepath.Base(program))
		text := fmt.Sprintf("#!/bin/sh\necho $$ >%s && exec env %s %s \"$@\"\n",
			shellquote.Join(filepath.Join(dir, "cgroup.procs")), env, shellquote.Join(program))
		harness.Must(g.b, os.WriteFile(script, []byte(text), 0o700))
		return script
	}
	binaries.Provider = wrap(binaries.Provider, g.dir, fmt.Sprint("GOMEMLIMIT=", g.limit))
	binaries.Function = wrap(binaries.Function, filepath.Dir(g.dir), "")
	return binaries
}

// read returns the number after a prefix in one of the group's files.
func (g *cgroup) read(file, prefix string) (value int64) {
	data, err := os.ReadFile(filepath.Join(g.dir, file))
	if err == nil {
		_, text, _ := strings.Cut(string(data), prefix)
		_, err = fmt.Sscan(text, &value)
	}
	if err != nil {
		g.b.Error(err)
	}
	return value
}

func (g *cgroup) kills() int64 { return g.read("memory.oom_control", "oom_kill ") }

// watch samples the group's memory until the context ends. peak then returns the kernel's record of the most that the
// group has used, and the highest sample with the socket buffers added, which is how version 2 counts.
func (g *cgroup) watch(ctx context.Context) (peak func() (process, withSockets int64)) {
	highest := make(chan int64, 1)
	go func() {
		var most int64
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			most = max(most, g.read("memory.usage_in_bytes", "")+g.read("memory.kmem.tcp.usage_in_bytes", ""))
		}
		highest <- most
	}()
	return func() (int64, int64) { return g.read("memory.max_usage_in_bytes", ""), <-highest }
}
