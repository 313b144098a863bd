package fleet_test

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

func (w *world) change(name string, edit func(*fleet.Function)) {
	f := w.functions[name]
	edit(&f)
	w.functions[name] = f
}

func fetching(f *fleet.Function) {
	download := weights.Download{Done: 1 << 30, Total: 4 << 30}
	f.Backoff = fleet.StartBackoff{Reason: function.DescribeDownload(download), Preparing: true, Download: download}
}

func TestNothingIsBookedWhileWeightsAreFetched(t *testing.T) {
	w := newWorld(16)
	w.deploy("new", share(1000), 1)
	w.change("new", fetching)
	for _, replicas := range []int{1, 0} {
		w.change("new", func(f *fleet.Function) { f.Replicas = replicas })
		w.settle(t, func() {})
		status := w.status("new")
		if w.starts > 0 || strings.Count(status.Message(), "1.0 GiB of 4.0 GiB (25%)") != 1 || replicas > 0 && status.State != function.Starting {
			t.Errorf("with %d replicas, %d have started, and it is %s: %s", replicas, w.starts, status.State, status.Message())
		}
	}
}

func TestPreviousVersionScalesWhileAnUpdatesWeightsAreFetched(t *testing.T) {
	w := newWorld(16)
	w.deploy("chat", share(500), 1)
	w.settle(t, func() {})
	w.deploy("chat", share(500), 1)
	w.change("chat", fetching)
	w.clock += 3600
	for _, replicas := range []int{2, 0, 2} {
		w.change("chat", func(f *fleet.Function) { f.Replicas = replicas })
		w.settle(t, func() {})
		if status := w.status("chat"); status.Ready != replicas || status.Failure != "" || !strings.Contains(status.Message(), "being fetched") {
			t.Fatalf("with %d replicas: %s", replicas, status.Message())
		}
	}
	w.change("chat", func(f *fleet.Function) { f.Backoff = fleet.StartBackoff{} })
	w.settle(t, func() {})
	if status := w.status("chat"); status.Message() != "2 of 2 replicas ready" {
		t.Errorf("after the download: %s", status.Message())
	}
}
