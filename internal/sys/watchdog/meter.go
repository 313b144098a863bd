package watchdog

import (
	"os"
	"time"

	"github.com/prometheus/procfs"
)

// cpuTimes are how long the process's threads have run, and how long they have waited for a core, added up.
type cpuTimes struct{ running, waiting time.Duration }

// readCPUTimes leaves out what it cannot read, as when the process has no file to spare. Time then counts in full.
func readCPUTimes() (sum cpuTimes) {
	threads, _ := procfs.AllThreads(os.Getpid())
	for _, thread := range threads {
		if stat, err := thread.Schedstat(); err == nil {
			sum.running += time.Duration(stat.RunningNanoseconds)
			sum.waiting += time.Duration(stat.WaitingNanoseconds)
		}
	}
	return sum
}

// meter measures how much of the time between two looks the process could use.
type meter struct {
	read func() cpuTimes
	last cpuTimes
	// started says that last is from the previous look.
	started bool
}

func (m *meter) reset() { m.started = false }

// usableTime leaves out the time that threads spent waiting for a core. The time that they ran always counts, so that a
// stall is found on a starved machine too, only later.
func (m *meter) usableTime() time.Duration {
	before, started := m.last, m.started
	m.last, m.started = m.read(), true
	if !started {
		return 0
	}
	ran, waited := m.last.running-before.running, m.last.waiting-before.waiting
	return min(max(ran, lookEvery-waited, 0), lookEvery)
}
