package local_test

import (
	"syscall"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/soak"
)

func TestSoak(t *testing.T) {
	soak.Wanted(t)
	m := newSoakMachine(t, "--simulate-gpus", "2x16Gi", "--engine", "no-such-engine",
		"--no-replica-timeout", "10s", "--park-memory", soak.ParkMemory.String())
	soak.Run(t, m.Provider, soak.Backend{
		KillProvider: func(int) func() {
			m.Signal(syscall.SIGKILL)
			return m.start
		},
		ChangePassword: passwordChanger(t, m.stateDir, m.URL), Machine: m, Left: m.left,
	})
}
