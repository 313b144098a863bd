package controller

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// stall makes the API server sit on the creates and patches that match, until release is called.
// Release returns once those writes have ended.
func (w *world) stall(matches func(client.Object) bool) (release func()) {
	released := make(chan struct{})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.beforeWrite = func(object client.Object) {
		if matches(object) {
			<-released
		}
	}
	return sync.OnceFunc(func() {
		close(released)
		synctest.Wait()
	})
}

func podsOf(name string) func(client.Object) bool {
	return func(object client.Object) bool {
		pod, isPod := object.(*corev1.Pod)
		return isPod && kubeobject.FunctionOf(pod).Name == name
	}
}

// passWhileStalled runs passes, and returns once each write has either ended or is stalled.
func (w *world) passWhileStalled(passes int) {
	for range passes {
		w.now = w.now.Add(100 * time.Millisecond)
		w.sync()
		w.loop.AskRouters(context.Background())
		w.pass()
		synctest.Wait()
	}
}

func (w *world) countPods(name string) int {
	return len(slices.DeleteFunc(w.pods(), func(pod corev1.Pod) bool { return !podsOf(name)(&pod) }))
}

func TestSlowCreatesDelayNoOtherFunctionAndKeepTheirRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.deploy("leaving", "0.5", 1)
		w.play(t, 3, nil)
		release := w.stall(podsOf("slow"))
		defer release()
		w.deploy("slow", "0.0625", 16)
		w.passWhileStalled(2)

		w.deploy("leaving", "0.5", 0)
		w.deploy("woken", "0.25", 1)
		w.deploy("large", "1", 1)
		w.passWhileStalled(5)
		for _, pod := range w.pods() {
			if podsOf("leaving")(&pod) && !kubeobject.Drained(&pod) {
				t.Errorf("%s is not drained", pod.Name)
			}
		}
		if slow, woken, large := w.countPods("slow"), w.countPods("woken"), w.countPods("large"); slow != 0 || woken != 1 || large != 0 {
			t.Errorf("slow has %d pods, woken %d and large %d", slow, woken, large)
		}

		release()
		w.passWhileStalled(3)
		if booked := w.booked(); w.countPods("slow") != 16 || booked["GPU-a"] > slice.Whole || booked["GPU-b"] > slice.Whole {
			t.Errorf("slow has %d pods, and the GPUs hold %v", w.countPods("slow"), booked)
		}
	})
}

func TestSlowDryRunDelaysOnlyItsOwnUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.deploy("f", "1", 1)
		w.deploy("neighbour", "0.5", 1)
		w.play(t, 4, nil)
		release := w.stall(func(object client.Object) bool { return podsOf("f")(object) && object.GetUID() == "" })
		defer release()
		w.deploy("woken", "0.5", 1)
		w.deploy("f", "0.9", 1)
		w.passWhileStalled(3)
		status := kubeobject.StatusOf(kubeclient.Find[v1.SharePod](t.Context(), w.server, "ns", "f"))
		leaving := slices.ContainsFunc(w.pods(), func(pod corev1.Pod) bool { return kubeobject.Leaving(&pod) })
		if w.countPods("woken") != 1 || leaving || status.State == function.Failing {
			t.Errorf("woken has %d pods, a pod is leaving: %v, and f is %+v", w.countPods("woken"), leaving, status)
		}
	})
}

func TestWritesThatSpanPassesOverbookNothing(t *testing.T) {
	names, wakes := []string{"a", "b", "c", "f"}, 0
	rapid.Check(t, func(r *rapid.T) {
		rapid.SyncTest(r, func(r *rapid.T) {
			w, name := newWorld(r), rapid.SampledFrom(names)
			w.annotations, w.waiting = map[string]string{slice.KeyParkAfter: "1s", slice.KeyMemory: "1Gi"}, map[string]int{}
			for _, name := range names {
				w.deploy(name, "0.6", 1)
			}
			for range 10 {
				w.play(r, 1, nil)
				w.obey(r)
			}
			release := func() {}
			defer func() {
				release()
				w.waitForWrites()
			}()
			r.Repeat(map[string]func(*rapid.T){
				"call": func(r *rapid.T) { w.waiting[name.Draw(r, "name")] ^= 1 },
				"deploy": func(r *rapid.T) {
					share := rapid.SampledFrom([]string{"0.3", "0.6"}).Draw(r, "share")
					w.deploy(name.Draw(r, "name"), share, rapid.Int32Range(0, 2).Draw(r, "replicas"))
				},
				"stall another": func(r *rapid.T) {
					release()
					release = w.stall(podsOf(name.Draw(r, "name")))
				},
				"sync": func(r *rapid.T) { w.sync(); w.obey(r) },
				"": func(r *rapid.T) {
					w.now = w.now.Add(time.Second)
					w.loop.AskRouters(context.Background())
					w.pass()
					synctest.Wait()
					if booked := w.booked(); booked["GPU-a"] > slice.Whole || booked["GPU-b"] > slice.Whole {
						r.Fatalf("overbooked: %v", booked)
					}
					if slices.ContainsFunc(w.pods(), func(pod corev1.Pod) bool { return kubeobject.ParkingOf(&pod).State == model.Waking }) {
						wakes++
					}
				},
			})
		})
	})
	if wakes == 0 {
		t.Error("nothing was woken")
	}
}

func TestStatusGivesTheTimeSoFarFromItsDetails(t *testing.T) {
	w := newWorld(t)
	w.now = w.now.Truncate(time.Second)
	w.deploy("f", "0.5", 1)
	w.deploy("large", "1", 2)
	w.step(0)
	w.sync()
	w.step(10 * time.Second)
	status := func(name string) function.Status {
		return kubeobject.StatusOf(kubeclient.Find[v1.SharePod](t.Context(), w.server, "ns", name))
	}
	if got := status("f").MessageAt(w.now.Add(time.Minute)); got != "0 of 1 replicas ready; 1 starting for 1m10s" {
		t.Errorf("a minute later it reads %q", got)
	}
	if got := status("large").WhyWaiting; !strings.HasPrefix(got, "needs 1.00 of a GPU") {
		t.Errorf("it waits as it %q", got)
	}
}

func TestRefusedRebookingIsNotRepeatedInABusyLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.annotations = map[string]string{slice.KeyLimit: "1", slice.KeyMemory: "1Gi"}
		w.deploy("f", "0.3", 1)
		w.play(t, 4, nil)
		w.deploy("f", "0.6", 1)
		var patches atomic.Int32
		w.config.Client = interceptor.NewClient(w.server, interceptor.Funcs{
			Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
				patches.Add(1)
				time.Sleep(time.Millisecond)
				return apierrors.NewForbidden(corev1.Resource("pods"), "f", errors.New("a webhook says no"))
			},
		})
		ctx, end := context.WithTimeout(t.Context(), 5*time.Second)
		defer end()
		c := newController(w.config)
		must(t, c.loop.Run(ctx))
		c.waitForWrites()
		if got := patches.Load(); got < 2 || got > 25 {
			t.Errorf("it sent %d patches in 5 s", got)
		}
	})
}
