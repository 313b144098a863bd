package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// createReservation is admission, and a scheduler that answers at once.
func (w *world) createReservation(ctx context.Context, pod *corev1.Pod) error {
	if w.admit != nil {
		if err := w.admit(pod); err != nil {
			return err
		}
	}
	if _, size := kubeobject.ReservedBy(pod); w.reserved()+w.othersRequest+size <= 64*slice.GiB {
		pod.Spec.NodeName = "node"
	} else {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			Message: "0/9 nodes are available: 1 Insufficient memory, 8 node(s) didn't satisfy plugin(s) [NodeAffinity]. preemption: no",
		}}
	}
	return w.server.Create(ctx, pod)
}

func (w *world) reservations() []corev1.Pod {
	var pods corev1.PodList
	must(w.t, w.server.List(context.Background(), &pods, client.InNamespace("own")))
	return pods.Items
}

// reserved is what the scheduler counts for the reservations.
func (w *world) reserved() (sum slice.Bytes) {
	for _, pod := range w.reservations() {
		if _, size := kubeobject.ReservedBy(&pod); pod.Spec.NodeName != "" && !kubeobject.Terminal(&pod) {
			sum += size
		}
	}
	return sum
}

// parked is the host memory that replicas take.
func (w *world) parked() (sum slice.Bytes) {
	for _, pod := range w.pods() {
		if state := kubeobject.ParkingOf(&pod).State; state != model.Awake && state != model.Draining {
			sum += kubeobject.BookingOf(&pod).HostMemory()
		}
	}
	return sum
}

// limitParking starts a new leader with the given --park-memory.
func (w *world) limitParking(text string) {
	var err error
	w.config.Parking.Limit, err = kubeobject.ParseParkingLimit(text)
	must(w.t, err)
	w.controller = newController(w.config)
}

// deployParking deploys functions of 2Gi that park after a second.
func (w *world) deployParking(names ...string) {
	w.annotations = map[string]string{slice.KeyParkAfter: "1s", slice.KeyMemory: "2Gi"}
	for _, name := range names {
		w.deploy(name, "0.1", 1)
	}
}

// settle is the scheduler, the kubelet and the agent for that many seconds. It gives the node's budget at the end.
func (w *world) settle(seconds int) v1.ParkingBudget {
	for range seconds {
		w.play(w.t, 1, nil)
		w.obey(w.t)
	}
	return *kubeclient.Find[v1.GPUNode](context.Background(), w.server, "", "node").Status.Parking
}

func (w *world) expectMemory(when string, reserved, parked slice.Bytes) {
	w.t.Helper()
	if w.reserved() != reserved*slice.GiB || w.parked() != parked*slice.GiB {
		w.t.Fatalf("%s, %s is reserved and %s parked, and not %dGi and %dGi", when, w.reserved(), w.parked(), reserved, parked)
	}
}

func TestReservationFollowsWhatCouldPark(t *testing.T) {
	w := newWorld(t)
	w.deploy("pinned", "0.1", 1)
	if budget := w.settle(2); budget != (v1.ParkingBudget{LimitBytes: 32 << 30}) || len(w.reservations()) > 0 {
		t.Errorf("with nothing that parks: %+v", budget)
	}
	w.deployParking("a", "b", "c")
	if budget := w.settle(10); budget.Summary != "6Gi of 8Gi" || budget.WhyShort != "" {
		t.Errorf("%+v", budget)
	}
	w.expectMemory("with three", 8, 6)

	w.remove("c")
	w.settle(10)
	w.expectMemory("just after a deletion", 8, 4)
	w.settle(20)
	w.expectMemory("a while after a deletion", 4, 4)

	w.remove("a")
	w.remove("b")
	w.settle(30)
	w.expectMemory("with none", 0, 0)
}

func TestShortBudgetStopsReplicasAndSaysWhy(t *testing.T) {
	refusal := apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "", errors.New("exceeded quota"))
	for _, c := range []struct {
		name             string
		prepare          func(*world)
		reserved, parked slice.Bytes
		why              string
	}{
		{"limit", func(w *world) { w.limitParking("5Gi") }, 5, 4, "could park 6Gi, and the limit is 5Gi"},
		{"limit of 0", func(w *world) { w.limitParking("0") }, 0, 0, "the limit is 0Mi"},
		{"full node", func(w *world) { w.othersRequest = 59 * slice.GiB }, 4, 4, "the scheduler cannot bind more: 1 Insufficient memory"},
		{"quota", func(w *world) {
			w.admit = func(pod *corev1.Pod) error { return map[string]error{"own": refusal}[pod.Namespace] }
		}, 0, 0, "the cluster refuses a reservation: pods is forbidden: exceeded quota"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			c.prepare(w)
			w.deployParking("a", "b", "c")
			// The reason is there while the replicas are. Those that cannot park are stopped later.
			if budget := w.settle(2); !strings.Contains(budget.WhyShort, c.why) {
				t.Errorf("%+v", budget)
			}
			w.settle(10)
			w.expectMemory("in the end", c.reserved, c.parked)
		})
	}
}

func TestPreemptedReservationStaysUntilItsMemoryIsFree(t *testing.T) {
	w := newWorld(t)
	w.deployParking("a", "b", "c", "d")
	w.settle(10)
	w.expectMemory("at first", 8, 8)

	// The finalizer stands for the grace period, which the fake API server lacks.
	victim := w.reservations()[0]
	victim.Finalizers = []string{"test/grace"}
	must(t, w.server.Update(t.Context(), &victim))
	must(t, w.server.Delete(t.Context(), &victim))
	w.othersRequest = 60 * slice.GiB
	for range 20 {
		w.settle(1)
		o, _, err := w.readCache(t.Context(), w.now)
		must(t, err)
		for _, pod := range o.pods {
			o.countReplica(pod, new(kubeobject.BasicReplicaOf(pod)))
		}
		stale := slices.ContainsFunc(w.cached.Items, func(pod corev1.Pod) bool { return kubeobject.Leaving(&pod) })
		if cutShort := len(w.clearEndedReservations(o, "node", o.budgets["node"])) > 0; cutShort {
			if w.parked() > 4*slice.GiB || stale {
				t.Fatalf("its grace period is cut short with %s parked", w.parked())
			}
			return
		}
	}
	t.Errorf("%s is still parked", w.parked())
}

func TestWokenServerReliesOnTheReservationForTheMemoryThatItKeeps(t *testing.T) {
	w := newWorld(t)
	w.deployParking("a")
	w.settle(10)
	o, _, err := w.readCache(t.Context(), w.now)
	must(t, err)
	for _, pod := range o.pods {
		woken := kubeobject.BasicReplicaOf(pod)
		woken.Booking.ParksByPath, woken.Parking = true, model.Parking{ParkTook: time.Second}
		o.countReplica(pod, &woken)
	}
	if got := o.budgets["node"].reliedOn(); got != 2*slice.GiB {
		t.Errorf("it relies on %s", got)
	}
}

func TestFailedReservationIsReplacedAfterAWhile(t *testing.T) {
	w := newWorld(t)
	w.annotations = map[string]string{slice.KeyParkAfter: "1h", slice.KeyMemory: "2Gi"}
	w.deploy("a", "0.1", 1)
	w.settle(2)
	failed := w.reservations()[0]
	failed.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfmemory"}
	must(t, w.server.Status().Update(t.Context(), &failed))
	if budget := w.settle(5); budget.BudgetBytes != 0 || !strings.HasSuffix(budget.WhyShort, "OutOfmemory") || len(w.reservations()) > 0 {
		t.Errorf("%+v", budget)
	}
	if budget := w.settle(10); budget.BudgetBytes != 4<<30 || budget.WhyShort != "" {
		t.Errorf("later: %+v", budget)
	}
}

func TestNewLimitReplacesReservationsAndStopsNoReplica(t *testing.T) {
	w := newWorld(t)
	w.deployParking("a", "b", "c")
	w.settle(10)
	for _, limit := range []string{"16Gi", "6Gi", "75%"} {
		w.limitParking(limit)
		for range 25 {
			if w.settle(1); w.reserved() < 6*slice.GiB || w.parked() != 6*slice.GiB {
				t.Fatalf("on the way to %s, %s is reserved and %s parked", limit, w.reserved(), w.parked())
			}
		}
		w.expectMemory("with "+limit, 6, 6)
	}
}

func TestPodThatRequestsItsOwnParkingMemoryNeedsNoReservation(t *testing.T) {
	w := newWorld(t)
	w.limitParking("0")
	w.admit = func(pod *corev1.Pod) error {
		if pod.Spec.Containers[0].Resources.Requests.Memory().IsZero() {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("memory max limit to request ratio per Container is 2"))
		}
		return nil
	}
	w.deployParking("a", "b")
	w.settle(10)
	w.expectMemory("under a LimitRange's ratio", 0, 4)
}

func TestDefaultMemoryLimitIsRaisedToo(t *testing.T) {
	w := newWorld(t)
	w.admit = func(pod *corev1.Pod) error {
		if resources := &pod.Spec.Containers[0].Resources; resources.Limits.Memory().IsZero() {
			resources.Limits[corev1.ResourceMemory] = resource.MustParse("1Gi")
			resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("256Mi")}
		}
		return nil
	}
	w.deployParking("a")
	w.settle(1)
	resources := w.pods()[0].Spec.Containers[0].Resources
	if got := fmt.Sprint(resources.Requests.Memory(), resources.Limits.Memory()); got != "256Mi 3Gi" {
		t.Error("the request and the limit are", got)
	}
}

func TestSimulatedNodeHasItsLimitWithNoReservation(t *testing.T) {
	node := &corev1.Node{}
	node.Labels = map[string]string{kubeobject.LabelSimulated: "rack"}
	b := &nodeBudget{node: node, limit: 8 * slice.GiB, parkable: 20 * slice.GiB}
	if missing, _ := b.compare("node"); len(missing) > 0 || b.size() != 8*slice.GiB {
		t.Errorf("it may park %s, and lacks %v", b.size(), missing)
	}
}

func TestParkedMemoryIsAlwaysReservedWithAStaleCacheLostRepliesAndNewLeaders(t *testing.T) {
	names, mostParked := []string{"a", "b", "c", "d", "e"}, slice.Bytes(0)
	rapid.Check(t, func(r *rapid.T) {
		w, name := newWorld(r), rapid.SampledFrom(names)
		w.waiting, w.othersRequest = map[string]int{}, slice.Bytes(rapid.IntRange(56, 62).Draw(r, "others"))*slice.GiB
		w.limitParking("6Gi")
		w.deployParking(names...)
		w.settle(3)
		r.Repeat(map[string]func(*rapid.T){
			"call":         func(r *rapid.T) { w.waiting[name.Draw(r, "name")] ^= 1 },
			"deploy":       func(r *rapid.T) { w.deployParking(name.Draw(r, "name")) },
			"delete":       func(r *rapid.T) { w.remove(name.Draw(r, "name")) },
			"sync":         func(*rapid.T) { w.settle(1) },
			"lose replies": func(*rapid.T) { w.loseReplies = !w.loseReplies },
			"new leader":   func(*rapid.T) { w.controller = newController(w.config) },
			"": func(r *rapid.T) {
				w.step(time.Duration(rapid.IntRange(0, 15).Draw(r, "seconds")) * time.Second)
				if mostParked = max(mostParked, w.parked()); w.parked() > w.reserved() || w.reserved() > 6*slice.GiB {
					r.Fatalf("%s is parked, and %s reserved", w.parked(), w.reserved())
				}
			},
		})
	})
	if mostParked != 6*slice.GiB {
		t.Errorf("at the most, %s was parked", mostParked)
	}
}
