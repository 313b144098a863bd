package local_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/test/internal/soak"
)

func TestSoak(t *testing.T) {
	soak.Wanted(t)
	dir, flags := t.TempDir(), []string{"--no-replica-timeout", "10s", "--park-memory", soak.ParkMemory.String()}
	p := start(t, dir, flags...)
	flags = append(flags, "--listen", strings.TrimPrefix(p.URL, "http://"))
	soak.Run(t, p.Provider, soak.Backend{
		KillProvider: func(int) func() {
			p.Signal(syscall.SIGKILL)
			return func() { p = start(t, dir, flags...) }
		},
		Left: func() (left string) {
			all, _ := procfs.AllProcs()
			for _, proc := range all {
				if words, _ := proc.CmdLine(); slices.Contains(words, binaries.Function) {
					left += fmt.Sprint(" ", proc.PID)
				}
			}
			return left
		},
	})
}
