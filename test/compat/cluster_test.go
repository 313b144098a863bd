package compat_test

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/controller"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// recordedAt is when the objects in testdata/cluster were read from the cluster.
var recordedAt = time.Date(2026, 12, 30, 0, 4, 56, 0, time.UTC)

// controllerConfig configures today's controller as the chart configured the one that wrote the objects.
func controllerConfig(t *testing.T, server *apiServer) controller.Config {
	// The recorded GPUs are simulated. With a limit, their nodes reserve memory for parking as those with real GPUs do.
	limit, err := kubeobject.ParseParkingLimit("50%")
	harness.Must(t, err)
	template := kubeobject.ReservationTemplate{Owner: metav1.ObjectMeta{Namespace: "faas-slice"}, Image: "faas-slice"}
	return controller.Config{
		Health:  &controller.Health{},
		Weights: controller.Weights{Cache: server.live, Informers: server.informers},
		Parking: controller.Parking{Limit: limit, Template: template, Cache: server.live, Informers: server.informers},

		Client: server.cached, Live: server.live, Events: &events.FakeRecorder{}, Routers: idleRouters{},
		Metrics: metrics.NewLoop(), Scalers: &autoscale.Scalers{},
		Recorder: activity.NewRecorder(routing.NewTable(routing.DefaultLimits())),
		Instance: "480d3e6f-8494-4cdd-bb69-27bb0479171d",
		Scope:    kubeobject.Scope{Default: "openfaas-fn", All: true},
		Pods:     kubeobject.PodOptions{DrainHost: "10.96.4.164", DrainPort: 8082},
		Limits:   function.DefaultLimits(),
		Log:      slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

// idleRouters carry no calls, so nothing would delay the deletion of a pod that the controller drains.
type idleRouters struct{}

func (idleRouters) Drained(_ context.Context, pods []peers.Pod) []peers.Pod { return pods }
func (idleRouters) Loads(function.Ref) []model.Load                         { return []model.Load{{}} }

// upgrade loads the released objects into a fake API server, and runs today's controller over them for a minute.
// It must be called in a synctest bubble, whose clock it first sets to the time of the recording. The objects
// therefore never age into a timeout. The controller runs on until the test ends.
func upgrade(t *testing.T) (server *apiServer, released []*unstructured.Unstructured) {
	time.Sleep(time.Until(recordedAt))
	paths, err := filepath.Glob("testdata/cluster/*.yaml")
	harness.Must(t, err)
	for _, path := range paths {
		var list unstructured.UnstructuredList
		harness.Must(t, yaml.Unmarshal(readFile(t, path), &list))
		for i := range list.Items {
			released = append(released, &list.Items[i])
		}
	}
	server = newAPIServer(t, released)
	config := controllerConfig(t, server)
	server.running.Go(func() {
		if err := controller.Run(t.Context(), server.informers, config); err != nil && t.Context().Err() == nil {
			t.Error("the controller ended:", err)
		}
	})
	time.Sleep(time.Minute)
	return server, released
}

func TestReleasedClusterObjectsKeepTheirPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, released := upgrade(t)
		if writes := server.podWrites(); len(writes) > 0 {
			t.Fatalf("the controller wrote pods: %q", writes)
		}
		for _, object := range released {
			checkObjectIsKept(t, server, object)
		}

		// The controller has had nothing to do so far. A new SharePod shows that its passes do run.
		added := &unstructured.Unstructured{}
		harness.Must(t, yaml.Unmarshal([]byte(`{apiVersion: faasshare.tum/v1, kind: SharePod,
			metadata: {name: added, namespace: openfaas-fn}, spec: {podSpec: {containers: [{name: f, image: f}]}}}`), added))
		harness.Must(t, server.live.Create(t.Context(), added))
		time.Sleep(5 * time.Second)
		if writes := server.podWrites(); len(writes) != 1 || !strings.HasPrefix(writes[0], "create openfaas-fn/added-") {
			t.Errorf("a new SharePod led to these writes of pods: %q", writes)
		}
	})
}

// checkObjectIsKept checks that an object still has every released field and value. That covers a SharePod's count,
// revisions and readyVersion, a GPUNode's bookings, a profile's results, a group's order and an HPA's spec.
func checkObjectIsKept(t *testing.T, server *apiServer, released *unstructured.Unstructured) {
	t.Helper()
	today := released.DeepCopy()
	if err := server.live.Get(t.Context(), client.ObjectKeyFromObject(released), today); err != nil {
		t.Errorf("%s %s: %v", released.GetKind(), released.GetName(), err)
		return
	}
	want := leaves(t, released)
	// A starting replica's message quotes the pod's events, which were not recorded.
	maps.DeleteFunc(want, func(path string, _ any) bool {
		return path == ".metadata.resourceVersion" || strings.HasSuffix(path, "].message")
	})
	for _, lost := range lostLeaves(want, leaves(t, today)) {
		t.Errorf("%s %s: %s", released.GetKind(), released.GetName(), lost)
	}
}

// The controller must work out the stored bookings from the pods, and not merely leave the GPUNodes alone.
func TestReleasedPodsAddUpToTheReleasedBookings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, released := upgrade(t)
		for _, object := range released {
			if object.GetKind() != "GPUNode" {
				continue
			}
			erase := client.RawPatch("application/merge-patch+json",
				[]byte(`{"status": {"booked": null, "bookings": null, "profiles": null}}`))
			harness.Must(t, server.live.Status().Patch(t.Context(), object.DeepCopy(), erase))
			time.Sleep(5 * time.Second)
			checkObjectIsKept(t, server, object)
		}
	})
}

// A lost pod's replacement must have all that c8e5349 gave the pod, because the released agents and providers
// read the replacement during an upgrade. The replacement may have more labels and variables.
func TestLostPodIsReplacedByOneLikeTheReleased(t *testing.T) {
	for name, madeFrom := range map[string]string{
		"by-hand-cb5b7d73-1":  "a SharePod on the CPU",
		"hello-b48e0b0d-0":    "a SharePod from kubectl",
		"temporal-1badc883-0": "a SharePod that was resized",
		"failed-6a3e00e7-0":   "the readyVersion of a failed update",
	} {
		t.Run(madeFrom, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, _ := upgrade(t)
				var lost, replacement corev1.Pod
				key := client.ObjectKey{Namespace: "openfaas-fn", Name: name}
				harness.Must(t, server.live.Get(t.Context(), key, &lost))
				harness.Must(t, server.live.Delete(t.Context(), lost.DeepCopy()))
				time.Sleep(5 * time.Second)
				if err := server.live.Get(t.Context(), key, &replacement); err != nil {
					t.Fatalf("%v; the writes of pods were %q", err, server.podWrites())
				}
				for _, difference := range lostLeaves(summarize(t, &lost), summarize(t, &replacement)) {
					t.Error(difference)
				}
			})
		})
	}
}

// summarize returns the parts of a pod that the controller sets and that a real API server does not add defaults to.
func summarize(t *testing.T, pod *corev1.Pod) map[string]any {
	container := pod.Spec.Containers[0]
	hook := container.Lifecycle.PreStop.HTTPGet
	env := map[string]corev1.EnvVar{}
	for _, variable := range container.Env {
		env[variable.Name] = variable
	}
	return leaves(t, map[string]any{
		"labels": pod.Labels, "annotations": pod.Annotations, "owners": pod.OwnerReferences, "affinity": pod.Spec.Affinity,
		"image": container.Image, "env": env, "limits": container.Resources.Limits,
		"preStop": []any{hook.Host, hook.Port, hook.Path},
	})
}
