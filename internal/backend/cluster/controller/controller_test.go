package controller

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "25")
}

// world is an API server with one node of two GPUs, and a controller whose cache shows pods as of the last sync.
type world struct {
	t      rapid.TB
	server client.WithWatch
	config Config
	*controller
	now time.Time
	// most is the highest count that each function has been given.
	most map[string]int
	// checks counts the dry runs and the reads that pass the cache by.
	checks atomic.Int32

	mu     sync.Mutex
	cached corev1.PodList
	uids   int
	// loseReplies makes a pod's create succeed and report a timeout.
	loseReplies bool
	// dropCreates makes that many creates fail with no clear answer.
	dropCreates int
	// calls says that the routers have calls on every pod.
	calls bool
	// dryRun is the answer to one.
	dryRun  error
	waiting map[string]int
	// annotations are added to each function.
	annotations map[string]string
	// beforeWrite, where set, is called before each create and patch.
	beforeWrite func(client.Object)
	// admit, where set, changes or refuses each new pod, as admission does.
	admit func(*corev1.Pod) error
	// othersRequest is how much of the node's memory the scheduler has given to pods other than reservations.
	othersRequest slice.Bytes
	// caughtUp is the last controller that found its cache complete.
	caughtUp *controller
}

func (w *world) delay(object client.Object) {
	w.mu.Lock()
	before := w.beforeWrite
	w.mu.Unlock()
	if before != nil {
		before(object)
	}
}

func (w *world) Loads(ref function.Ref) []model.Load {
	return []model.Load{{Waiting: w.waiting[ref.Name]}}
}

func (w *world) Drained(_ context.Context, pods []peers.Pod) []peers.Pod {
	if w.calls {
		return nil
	}
	return pods
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newWorld(t rapid.TB) *world {
	scheme, err := kubeclient.NewScheme()
	must(t, err)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Status: corev1.NodeStatus{
		Allocatable: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Gi")},
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	gpuNode := &v1.GPUNode{ObjectMeta: node.ObjectMeta}
	for _, uuid := range []string{"GPU-a", "GPU-b"} {
		node.Status.Allocatable[kubeobject.GPUResourceName(uuid)] = resource.MustParse("48")
		gpuNode.Status.GPUs = append(gpuNode.Status.GPUs, v1.GPU{UUID: uuid, MemoryBytes: 16 << 30, TotalMemoryBytes: 17 << 30, Healthy: true, MPS: true, Gate: true})
	}
	w := &world{t: t, now: time.Now(), most: map[string]int{}}
	// The default tracker also works out managed fields, which is slow.
	tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
	w.server = fake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(tracker).WithObjects(node, gpuNode).WithStatusSubresource(gpuNode, &v1.SharePod{}).Build()
	w.config = Config{
		Client: interceptor.NewClient(w.server, interceptor.Funcs{List: w.list, Create: w.create, Patch: w.patch}),
		Live:   interceptor.NewClient(w.server, interceptor.Funcs{Get: w.liveGet}),
		Events: &events.FakeRecorder{}, Routers: w, Scalers: &autoscale.Scalers{}, Metrics: metrics.NewLoop(),
		Recorder: activity.NewRecorder(routing.NewTable(routing.DefaultLimits())),
		Scope:    kubeobject.Scope{Default: "ns"}, Limits: function.DefaultLimits(), Log: slog.New(slog.DiscardHandler),
		Weights: Weights{Cache: w.server, Template: kubeobject.WeightsPodTemplate{Image: "faas-slice"}},
		Parking: Parking{
			Cache: w.server, Template: kubeobject.ReservationTemplate{Owner: metav1.ObjectMeta{Namespace: "own"}, Image: "faas-slice"},
		},
	}
	w.controller = newController(w.config)
	return w
}

func (w *world) list(ctx context.Context, server client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
	if pods, ok := list.(*corev1.PodList); ok {
		w.cached.DeepCopyInto(pods)
		return nil
	}
	return server.List(ctx, list, options...)
}

func (w *world) create(ctx context.Context, server client.WithWatch, object client.Object, options ...client.CreateOption) error {
	if object.GetNamespace() == "own" {
		return w.createReservation(ctx, object.(*corev1.Pod))
	}
	w.delay(object)
	if pod, ok := object.(*corev1.Pod); ok && w.admit != nil {
		if err := w.admit(pod); err != nil {
			return err
		}
	}
	if len(options) > 0 {
		w.checks.Add(1)
		return w.dryRun
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.uids++
	object.SetUID(types.UID(fmt.Sprint("uid-", w.uids)))
	_, isPod := object.(*corev1.Pod)
	if isPod && w.dropCreates > 0 {
		w.dropCreates--
		object.SetUID("")
		return errors.New("etcdserver: leader changed")
	}
	object.SetCreationTimestamp(metav1.NewTime(w.now))
	err := server.Create(ctx, object)
	if err == nil && isPod && w.loseReplies {
		object.SetUID("")
		object.SetCreationTimestamp(metav1.Time{})
		return errors.New("timeout")
	}
	return err
}

func (w *world) patch(ctx context.Context, server client.WithWatch, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	w.delay(object)
	err := server.Patch(ctx, object, patch)
	if err == nil && w.loseReplies {
		return errors.New("timeout")
	}
	return err
}

func (w *world) pods() []corev1.Pod {
	var pods corev1.PodList
	must(w.t, w.server.List(context.Background(), &pods, client.InNamespace("ns")))
	return pods.Items
}

func (w *world) sync() { w.cached.Items = w.pods() }

func (w *world) step(after time.Duration) {
	w.now = w.now.Add(after)
	w.loop.AskRouters(context.Background())
	checks := w.checks.Load()
	w.pass()
	w.waitForWrites()
	// The answer to a dry run or a look-up takes no time here.
	if w.checks.Load() > checks {
		w.pass()
		w.waitForWrites()
	}
}

func (w *world) liveGet(ctx context.Context, server client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	w.checks.Add(1)
	return server.Get(ctx, key, object)
}

// pass leaves the writes that it has begun running. As in Run, a new leader has no pass until its cache is complete.
func (w *world) pass() {
	if w.caughtUp != w.controller && !w.cacheIsComplete(context.Background()) {
		return
	}
	w.caughtUp = w.controller
	must(w.t, w.loop.PassAt(context.Background(), w.now))
}

func (w *world) deploy(name, share string, replicas int32) {
	object := &v1.SharePod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "ns"}}
	exists := w.server.Get(context.Background(), client.ObjectKeyFromObject(object), object) == nil
	w.most[name] = max(w.most[name], int(replicas))
	object.Annotations = map[string]string{slice.KeyRequest: share}
	maps.Copy(object.Annotations, w.annotations)
	object.Spec = v1.SharePodSpec{Replicas: &replicas, PodSpec: runtime.RawExtension{Raw: []byte(`{"containers": [{"name": "f", "image": "f"}]}`)}}
	if exists {
		must(w.t, w.server.Update(context.Background(), object))
	} else {
		must(w.t, w.config.Client.Create(context.Background(), object))
	}
}

func (w *world) remove(name string) {
	must(w.t, client.IgnoreNotFound(w.server.Delete(context.Background(), &v1.SharePod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "ns"}})))
}

func (w *world) booked() map[string]slice.Share {
	booked := map[string]slice.Share{}
	for _, pod := range w.pods() {
		if booking := kubeobject.BookingOf(&pod); booking != nil && kubeobject.ParkingOf(&pod).State != model.Parked {
			booked[booking.GPUs.First()] += booking.Compute
		}
	}
	return booked
}

func TestStaleCacheLostRepliesAndNewLeadersOverbookNothing(t *testing.T) {
	names := []string{"a", "b", "c"}
	rapid.Check(t, func(t *rapid.T) {
		w, name := newWorld(t), rapid.SampledFrom(names)
		t.Repeat(map[string]func(*rapid.T){
			"deploy": func(t *rapid.T) {
				w.deploy(name.Draw(t, "name"), rapid.SampledFrom([]string{"0.3", "0.5", "1"}).Draw(t, "share"), rapid.Int32Range(0, 3).Draw(t, "replicas"))
			},
			"delete":       func(t *rapid.T) { w.remove(name.Draw(t, "name")) },
			"sync":         func(*rapid.T) { w.sync() },
			"lose replies": func(*rapid.T) { w.loseReplies = !w.loseReplies },
			"new leader":   func(*rapid.T) { w.controller = newController(w.config) },
			"": func(t *rapid.T) {
				w.step(time.Duration(rapid.IntRange(0, 40).Draw(t, "seconds")) * time.Second)
				if booked := w.booked(); len(booked) > 0 && slices.Max(slices.Collect(maps.Values(booked))) > slice.Whole {
					t.Fatalf("overbooked: %v", booked)
				}
				staying := map[control.VersionID]int{}
				for _, pod := range w.pods() {
					if key := versionOf(&pod); !kubeobject.Leaving(&pod) {
						if staying[key]++; staying[key] > w.most[kubeobject.FunctionOf(&pod).Name] {
							t.Fatalf("%s is a twin", pod.Name)
						}
					}
				}
			},
		})
		for _, name := range names {
			w.remove(name)
		}
		for range 4 {
			w.sync()
			w.step(time.Minute)
		}
		if len(w.pods()) > 0 || len(w.pending.created)+len(w.pending.stopped) > 0 {
			t.Fatalf("at the end: %v, %+v", w.booked(), w.pending)
		}
	})
}

func TestTerminalPodGivesItsBookingBackAndIsReplacedWithBackOff(t *testing.T) {
	w := newWorld(t)
	w.deploy("f", "1", 1)
	var delays []time.Duration
	for last := w.now; len(delays) < 6; w.step(100 * time.Millisecond) {
		for _, pod := range w.pods() {
			if !kubeobject.Terminal(&pod) {
				delays, last = append(delays, w.now.Sub(last)), w.now
				pod.Status.Phase = corev1.PodFailed
				must(t, w.server.Status().Update(t.Context(), &pod))
			}
		}
		w.sync()
	}
	if delays[5] < 2*time.Second || len(w.pods()) > 2 {
		t.Errorf("pods were made after %v, and %d are left", delays, len(w.pods()))
	}
}

func TestPodIsDeletedOnlyOnceItIsDrainedAndOffMPS(t *testing.T) {
	w := newWorld(t)
	w.calls = true
	w.deploy("f", "0.25", 1)
	w.step(0)
	pod := w.pods()[0]
	pod.Spec.NodeName = "node"
	must(t, w.server.Update(t.Context(), &pod))
	state := func() string {
		for range 3 {
			w.sync()
			w.step(time.Second)
		}
		if pods := w.pods(); len(pods) > 0 {
			return fmt.Sprint("leaving ", kubeobject.Leaving(&pods[0]), ", drained ", kubeobject.Drained(&pods[0]))
		}
		return "gone"
	}

	w.deploy("f", "0.25", 0)
	got := []string{state()}
	w.calls = false
	got = append(got, state())
	must(t, w.server.Status().Patch(t.Context(), &v1.GPUNode{ObjectMeta: metav1.ObjectMeta{Name: "node"}},
		kubeclient.MergePatch(map[string]any{"status": map[string]any{"pods": []v1.PodReport{{UID: pod.UID, Detached: true}}}})))
	if got = append(got, state()); !slices.Equal(got, []string{"leaving true, drained false", "leaving true, drained true", "gone"}) {
		t.Errorf("%q", got)
	}
}

func TestCreateThatGetsNoAnswerShowsInTheStatus(t *testing.T) {
	w := newWorld(t)
	w.dropCreates = 9
	w.deploy("f", "0.25", 1)
	w.step(0)
	w.step(10 * time.Second)
	status := kubeobject.StatusOf(kubeclient.Find[v1.SharePod](t.Context(), w.server, "ns", "f"))
	if status.State != function.Failing || !strings.Contains(status.Message(), "could not be created: etcdserver") {
		t.Errorf("%+v", status)
	}
}
