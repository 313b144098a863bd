package controller

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// obey is the agent.
func (w *world) obey(t rapid.TB) {
	node := kubeclient.Find[v1.GPUNode](context.Background(), w.server, "", "node")
	node.Status.Pods = nil
	for _, pod := range w.pods() {
		node.Status.Pods = append(node.Status.Pods, v1.PodReport{UID: pod.UID, Obeyed: kubeobject.ParkingOf(&pod).Token()})
	}
	must(t, w.server.Status().Update(context.Background(), node))
}

func TestWakesAndResizesOverbookNothingWithAStaleCacheLostRepliesAndNewLeaders(t *testing.T) {
	names, wakes := []string{"a", "b", "c", "f"}, 0
	rapid.Check(t, func(r *rapid.T) {
		w, name := newWorld(r), rapid.SampledFrom(names)
		w.annotations, w.waiting = map[string]string{slice.KeyParkAfter: "1s", slice.KeyMemory: "1Gi"}, map[string]int{}
		for _, name := range names {
			w.deploy(name, "0.6", 1)
		}
		for range 10 {
			w.play(t, 1, nil)
			w.obey(t)
		}
		r.Repeat(map[string]func(*rapid.T){
			"call": func(r *rapid.T) { w.waiting[name.Draw(r, "name")] ^= 1 },
			"resize": func(r *rapid.T) {
				w.deploy(name.Draw(r, "name"), rapid.SampledFrom([]string{"0.3", "0.6"}).Draw(r, "share"), 1)
			},
			"sync":         func(*rapid.T) { w.sync(); w.obey(t) },
			"lose replies": func(*rapid.T) { w.loseReplies = !w.loseReplies },
			"new leader":   func(*rapid.T) { w.controller = newController(w.config) },
			"": func(r *rapid.T) {
				w.step(time.Second)
				if booked := w.booked(); len(booked) > 0 && slices.Max(slices.Collect(maps.Values(booked))) > slice.Whole {
					r.Fatalf("overbooked: %v", booked)
				}
				for _, pod := range w.pods() {
					if kubeobject.ParkingOf(&pod).State == model.Waking {
						wakes++
					}
				}
			},
		})
	})
	if wakes == 0 {
		t.Error("nothing was woken")
	}
}
