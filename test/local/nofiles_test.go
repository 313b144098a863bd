package local_test

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestProbeThatLacksADescriptorRestartsNoReplica(t *testing.T) {
	t.Parallel()
	l := start(t, t.TempDir())
	const health = "com.openfaas.health.http."
	l.MustDeploy(t, l.Function("probed", health+"path=/health", health+"initialDelaySeconds=0", health+"periodSeconds=1",
		health+"failureThreshold=1"))
	before := l.Call(t, "probed").PID

	var usual unix.Rlimit
	harness.Must(t, unix.Prlimit(l.PID, unix.RLIMIT_NOFILE, nil, &usual))
	harness.Must(t, unix.Prlimit(l.PID, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))
	time.Sleep(2500 * time.Millisecond) // Two probes are due in this time.
	harness.Must(t, unix.Prlimit(l.PID, unix.RLIMIT_NOFILE, &usual, nil))
	if after := l.Call(t, "probed").PID; after != before || strings.Contains(l.Log(), "the replica failed") {
		t.Error("the replica was restarted")
	}
}
