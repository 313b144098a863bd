package watchdog

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyTimeThatTheProcessCouldUseCounts(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		eachLook cpuTimes
		// looks is how many it takes to find the stall.
		looks int
	}{
		"blocked":                 {cpuTimes{}, 60},
		"spinning on eight cores": {cpuTimes{running: 8000 * ms}, 60},
		"on a tenth of a core":    {cpuTimes{running: 100 * ms, waiting: 900 * ms}, 600},
		"with many threads short": {cpuTimes{running: 200 * ms, waiting: 5000 * ms}, 300},
		"while threads exit":      {cpuTimes{running: -5000 * ms, waiting: -5000 * ms}, 60},
	} {
		var task Task
		var sum cpuTimes
		w := newWatch([]*Task{&task}, func() cpuTimes {
			sum = cpuTimes{sum.running + c.eachLook.running, sum.waiting + c.eachLook.waiting}
			return sum
		})
		task.Begin()
		// The first look sees the task, and the second starts the meter.
		looks := -1
		for w.look() == nil && looks < 1000 {
			looks++
		}
		if looks != c.looks {
			t.Errorf("%s, the stall took %d looks, and not %d", name, looks, c.looks)
		}
	}
}

func TestSuspensionCountsAsOneLook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var task Task
		w := newWatch([]*Task{&task}, func() cpuTimes { return cpuTimes{} })
		task.Begin()
		for range 5 {
			time.Sleep(time.Hour)
			if w.look() != nil {
				t.Fatal("the task has stalled")
			}
		}
	})
}

func stuckIn(task *Task, release chan struct{}) {
	task.Begin()
	defer task.End()
	<-release
}

func TestStallIsLoggedOnceWithItsStackAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		w := Watchdog{cpuTimes: func() cpuTimes { return cpuTimes{} }}
		busy, stuck := &Task{Symptom: "it is busy"}, &Task{Symptom: "it is stuck"}
		stop := w.Watch("the work", slog.New(slog.NewTextHandler(&log, nil)), busy, stuck)
		release := make(chan struct{})
		go stuckIn(stuck, release)
		for range 4 {
			busy.Begin()
			time.Sleep(Limit - 5*time.Second)
			busy.End()
		}
		if err := w.Stalled(); err == nil || err.Error() != "the work has stalled: it is stuck for 60 s" {
			t.Errorf("the verdict is %v", err)
		}
		close(release)
		time.Sleep(2 * lookEvery)
		if err := w.Stalled(); err != nil {
			t.Errorf("after the task has ended: %v", err)
		}
		stop()
		first, rest, _ := strings.Cut(log.String(), "\n")
		if !strings.Contains(first, "watchdog.stuckIn watchdog_test.go:") || strings.Contains(rest, "has stalled") ||
			!strings.Contains(rest, "other goroutines") || !strings.Contains(rest, "the work runs again") {
			t.Errorf("the log is:\n%s", &log)
		}
	})
}
