package fleet_test

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

func fetching(f *fleet.Function) {
	download := weights.Download{Done: 1 << 30, Total: 4 << 30}
	f.Backoff = fleet.StartBackoff{Reason: function.DescribeDownload(download), Preparing: true, Download: download}
}

func TestNothingIsBookedWhileWeightsAreFetched(t *testing.T) {
	w := newWorld(16)
	w.deploy("new", share(1000), 1)
	w.edit("new", fetching)
	for _, replicas := range []int{1, 0} {
		w.edit("new", func(f *fleet.Function) { f.Replicas = replicas })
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
	w.edit("chat", fetching)
	w.clock += 3600
	for _, replicas := range []int{2, 0, 2} {
		w.edit("chat", func(f *fleet.Function) { f.Replicas = replicas })
		w.settle(t, func() {})
		if status := w.status("chat"); status.Ready != replicas || status.Failure != "" || !strings.Contains(status.Message(), "being fetched") {
			t.Fatalf("with %d replicas: %s", replicas, status.Message())
		}
	}
	w.edit("chat", func(f *fleet.Function) { f.Backoff = fleet.StartBackoff{} })
	w.settle(t, func() {})
	if status := w.status("chat"); status.Message() != "2 of 2 replicas ready" {
		t.Errorf("after the download: %s", status.Message())
	}
}

func TestPreviousVersionOfAModelIsLoadedOnlyForCallsWhileWeightsAreFetched(t *testing.T) {
	w := newWorld(16)
	w.deployModels(t, false, 10, "a b")
	for _, name := range []string{"a", "b"} {
		w.deployToStop(name, temporal(100, 10, 0))
		w.edit(name, fetching)
	}
	for _, turn := range [][2]string{{"b", "a"}, {"a", "b"}, {"b", "a"}} {
		called, other := turn[0], turn[1]
		w.serve(t, called)
		w.runUndisturbed(t, 40)
		if status := w.status(other); status.State != function.Stopped || strings.Count(status.Message(), "being fetched") != 1 {
			t.Fatalf("%s is %s: %s", other, status.State, status.Message())
		}
	}
	w.edit("a", func(f *fleet.Function) { f.Backoff = fleet.StartBackoff{} })
	if w.run(t, 10); w.status("a").ReadyRevision != w.functions["a"].Revision {
		t.Errorf("after the download: %s", w.status("a").Message())
	}
}

func TestSetIsFreedForThePreviousVersionWhileWeightsAreFetched(t *testing.T) {
	w := onNodes(2, 1)
	w.deployToStop("big", wholeGPUs(2))
	w.run(t, 20)
	w.deployOn(t, 0, "small", share(500))
	w.deployToStop("big", wholeGPUs(2))
	w.edit("big", fetching)
	w.runUndisturbed(t, 5)
	if w.serve(t, "big"); w.where("small") != "2" {
		t.Errorf("%+v", w.plan.Statuses)
	}
}
