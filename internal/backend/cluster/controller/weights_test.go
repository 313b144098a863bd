package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openfaas/faas-provider/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

var claimKey = client.ObjectKey{Namespace: "ns", Name: "models"}

// claimWorld is a world with a ReadWriteOnce claim, whose weights pods the test plays.
type claimWorld struct {
	*world
	// disk has the IDs of the weights that are on the claim's volume.
	disk map[string]bool
}

func newClaimWorld(t rapid.TB) *claimWorld {
	w := &claimWorld{world: newWorld(t)}
	w.makeClaim("volume")
	return w
}

// makeClaim replaces the claim with an empty one. It is unbound if the volume has no name.
func (w *claimWorld) makeClaim(volume string) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: claimKey.Namespace, Name: claimKey.Name}}
	must(w.t, client.IgnoreNotFound(w.server.Delete(context.Background(), claim)))
	claim.Spec.AccessModes, claim.Spec.VolumeName = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, volume
	must(w.t, w.config.Client.Create(context.Background(), claim))
	w.disk = map[string]bool{}
}

func (w *claimWorld) claim() *corev1.PersistentVolumeClaim {
	return kubeclient.Find[corev1.PersistentVolumeClaim](context.Background(), w.server, claimKey.Namespace, claimKey.Name)
}

func manifestOf(model string) *weights.Manifest {
	return &weights.Manifest{Repo: "acme/" + model, Files: []weights.File{{Path: model, Size: 100}}}
}

// serve deploys a function as the API would. With no model it has only the cache.
func (w *claimWorld) serve(name, model string, annotations ...string) {
	d := types.FunctionDeployment{Service: name, Namespace: "ns", Image: "f", Labels: &map[string]string{}, Annotations: &map[string]string{
		slice.KeyRequest: "0.1", function.KeyCache: "pvc://models",
	}}
	for pair := range slices.Chunk(annotations, 2) {
		(*d.Annotations)[pair[0]] = pair[1]
	}
	if (*d.Annotations)[slice.KeyCount] != "" {
		delete(*d.Annotations, slice.KeyRequest)
	}
	if model != "" {
		(*d.Annotations)[function.KeyModel] = "hf://acme/" + model
		d = function.Defaults{Weights: manifestOf(model)}.ApplyTo(d)
	}
	f, err := function.Parse(d, w.Limits)
	must(w.t, err)
	object := &v1.SharePod{}
	if w.server.Get(context.Background(), client.ObjectKey{Namespace: "ns", Name: name}, object) != nil {
		must(w.t, kubeobject.Store(object, f, f.InitialDesired()))
		must(w.t, w.config.Client.Create(context.Background(), object))
		return
	}
	must(w.t, kubeobject.Store(object, f, f.DesiredAfterDeploy(kubeobject.DeploymentOf(object), kubeobject.DesiredOf(object))))
	must(w.t, w.server.Update(context.Background(), object))
}

func (w *claimWorld) podsWith(label string) []corev1.Pod {
	return slices.DeleteFunc(w.pods(), func(pod corev1.Pod) bool { return pod.Labels[label] == "" })
}

func (w *claimWorld) replicas() []corev1.Pod    { return w.podsWith(kubeobject.LabelRevision) }
func (w *claimWorld) weightsPods() []corev1.Pod { return w.podsWith(kubeobject.LabelWeightsTask) }

func (w *claimWorld) reconcile() {
	w.cached.Items = w.replicas()
	_, err := w.reconcileWeights(context.Background(), claimKey)
	must(w.t, err)
}

func (w *claimWorld) settle() {
	for range 4 {
		w.reconcile()
		w.step(time.Second)
	}
}

// finish lets each weights pod do its work.
func (w *claimWorld) finish() {
	claim := w.claim()
	for _, pod := range w.weightsPods() {
		for _, record := range kubeobject.WeightsRecords(claim) {
			if !kubeobject.Terminal(&pod) && pod.Name == kubeobject.WeightsPodName(claim, record.WeightsPlace) {
				w.disk[record.ID] = pod.Labels[kubeobject.LabelWeightsTask] == kubeobject.FetchCommand
				w.setStatus(pod, corev1.PodStatus{Phase: corev1.PodSucceeded})
			}
		}
	}
}

func (w *claimWorld) setStatus(pod corev1.Pod, status corev1.PodStatus) {
	pod.Status = status
	must(w.t, w.server.Status().Update(context.Background(), &pod))
}

func (w *claimWorld) bind(pod corev1.Pod, node string) {
	pod.Spec.NodeName = node
	must(w.t, w.server.Update(context.Background(), &pod))
}

// askToRemoveAll marks even the weights that are in use, as a prune does that races with a deploy.
func (w *claimWorld) askToRemoveAll() {
	for _, record := range kubeobject.WeightsRecords(w.claim()) {
		record.Remove = true
		_, err := kubeclient.SetClaimAnnotation(context.Background(), w.server, w.claim(), record.Key(), record.Encode())
		must(w.t, err)
	}
}

func (w *claimWorld) wantStatus(name string, state function.State, text string) {
	w.t.Helper()
	status := kubeobject.StatusOf(kubeclient.Find[v1.SharePod](context.Background(), w.server, "ns", name))
	if status.State != state || !strings.Contains(status.Message(), text) {
		w.t.Fatalf("%s is %s: %s", name, status.State, status.Message())
	}
}

func TestNoReplicaEverLacksItsWeights(t *testing.T) {
	names := []string{"a", "b", "c"}
	rapid.Check(t, func(t *rapid.T) {
		w, name := newClaimWorld(t), rapid.SampledFrom(names)
		t.Repeat(map[string]func(*rapid.T){
			"deploy": func(t *rapid.T) {
				w.serve(name.Draw(t, "name"), rapid.SampledFrom([]string{"x", "y"}).Draw(t, "model"))
			},
			"delete":     func(t *rapid.T) { w.remove(name.Draw(t, "name")) },
			"prune":      func(*rapid.T) { w.askToRemoveAll() },
			"reconcile":  func(*rapid.T) { w.reconcile() },
			"finish":     func(*rapid.T) { w.finish() },
			"fetch all":  func(*rapid.T) { w.reconcile(); w.finish(); w.reconcile() },
			"new leader": func(*rapid.T) { w.controller = newController(w.config) },
			"new claim": func(*rapid.T) {
				if len(w.replicas()) == 0 { // Kubernetes keeps a claim that a pod uses.
					w.makeClaim("volume")
				}
			},
			"": func(t *rapid.T) {
				w.cached.Items = w.replicas()
				w.step(time.Second)
				for _, pod := range w.replicas() {
					if !w.disk[pod.Annotations[function.KeyWeights]] {
						t.Fatalf("%s lacks its weights", pod.Name)
					}
				}
			},
		})
		drive := func() {
			for range 3 {
				w.settle()
				w.finish()
			}
		}
		for _, name := range names {
			w.serve(name, "x")
		}
		drive()
		for _, name := range names {
			if !slices.ContainsFunc(w.replicas(), func(pod corev1.Pod) bool { return kubeobject.FunctionOf(&pod).Name == name }) {
				t.Fatalf("%s has no replica, and the records are %v", name, w.claim().Annotations)
			}
			w.remove(name)
		}
		drive()
		w.askToRemoveAll()
		drive()
		if len(w.pods()) > 0 || len(w.claim().Annotations) > 0 || w.disk[manifestOf("x").ID()] || w.disk[manifestOf("y").ID()] {
			t.Fatalf("at the end there are %d pods, %v and %v", len(w.pods()), w.claim().Annotations, w.disk)
		}
	})
}

func TestFailedFetchBacksOffUntilItsTimeOrADeploy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newClaimWorld(t)
		w.serve("f", "x")
		failWith := func(status corev1.PodStatus) {
			w.settle()
			status.Phase = corev1.PodFailed
			w.setStatus(w.weightsPods()[0], status)
			w.controller = newController(w.config)
			w.settle()
			if len(w.pods()) > 0 {
				t.Fatalf("%s is there during the back-off", w.pods()[0].Name)
			}
		}
		failWith(corev1.PodStatus{Reason: "Evicted", Message: "low on memory"})
		w.wantStatus("f", function.Starting, "low on memory")

		time.Sleep(firstBackOff)
		ended := &corev1.ContainerStateTerminated{ExitCode: 1, Message: `{"done": 5, "total": 100, "failure": "no room"}`}
		failWith(corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "weights", State: corev1.ContainerState{Terminated: ended}}}})
		w.wantStatus("f", function.Failing, function.WeightsFailed+"no room")
		time.Sleep(firstBackOff)
		if w.settle(); len(w.pods()) > 0 {
			t.Fatal("the second back-off is no longer than the first")
		}

		w.serve("f", "x")
		w.step(time.Second)
		w.wantStatus("f", function.Starting, "5 B of 100 B")
		if w.settle(); len(w.weightsPods()) != 1 {
			t.Fatal("a deploy has not ended the back-off")
		}
		w.remove("f")
		if w.settle(); len(w.pods()) > 0 {
			t.Error("the fetch outlasts its function")
		}
	})
}

func TestRefusedFetchPodTriesTheNamespacesLimitsAndThenSaysWhy(t *testing.T) {
	w := newClaimWorld(t)
	forbidden := func(why string) error {
		return apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "p", fmt.Errorf("%s", why))
	}
	w.admit = func(*corev1.Pod) error { return forbidden("exceeded quota") }
	w.serve("f", "x")
	w.settle()
	w.wantStatus("f", function.Failing, "exceeded quota")

	w.admit = func(pod *corev1.Pod) error {
		if len(pod.Spec.Containers[0].Resources.Limits) > 0 {
			return forbidden("maximum cpu usage per Container is 1")
		}
		return nil
	}
	w.serve("f", "x")
	if w.settle(); len(w.weightsPods()) != 1 {
		t.Error("no pod was made within the LimitRange")
	}
}

func requiredNodes(pod corev1.Pod) (names []string) {
	if required := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for _, term := range required.NodeSelectorTerms {
			names = append(names, term.MatchFields[0].Values...)
		}
	}
	return names
}

func (w *claimWorld) addNodeWithoutGPU(name string) {
	must(w.t, w.server.Create(context.Background(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}))
}

func TestUnboundClaimWaitsForANodeThatCouldHoldTheReplica(t *testing.T) {
	w := newClaimWorld(t)
	w.makeClaim("")
	w.addNodeWithoutGPU("plain")
	w.serve("f", "x", slice.KeyMemory, "40Gi")
	if w.settle(); len(w.pods()) > 0 {
		t.Fatal("a pod would bind the claim where no GPU is large enough")
	}
	w.wantStatus("f", function.Starting, "no node could run it")
	w.serve("f", "x", slice.KeyCount, "4")
	if w.settle(); len(w.pods()) > 0 {
		t.Fatal("a pod would bind the claim on a node with too few GPUs")
	}
	w.serve("f", "x", slice.KeyCount, "2")
	w.settle()
	if nodes := requiredNodes(w.weightsPods()[0]); !slices.Equal(nodes, []string{"node"}) {
		t.Errorf("the pod may run on %q", nodes)
	}
}

func TestFetchAndReplicasKeepASingleNodeVolumeOnOneNode(t *testing.T) {
	w := newClaimWorld(t)
	w.addNodeWithoutGPU("plain")
	w.serve("holder", "")
	w.settle()
	w.bind(w.replicas()[0], "plain")
	w.serve("f", "x")
	w.settle()
	if nodes := requiredNodes(w.weightsPods()[0]); !slices.Equal(nodes, []string{"plain"}) {
		t.Fatalf("the pod may run on %q", nodes)
	}

	w.bind(w.weightsPods()[0], "plain")
	w.remove("holder")
	must(t, w.server.Delete(t.Context(), &w.replicas()[0]))
	w.serve("later", "")
	w.settle()
	w.wantStatus("later", function.Waiting, "cannot mount its claim")
	w.finish()
	if w.settle(); len(w.replicas()) != 2 || len(w.weightsPods()) > 0 {
		t.Errorf("there are %d replicas among %d pods", len(w.replicas()), len(w.pods()))
	}
}

func TestFunctionAtZeroHasItsWeightsFetchedAhead(t *testing.T) {
	w := newClaimWorld(t)
	w.serve("f", "x")
	object := kubeclient.Find[v1.SharePod](t.Context(), w.server, "ns", "f")
	kubeobject.SetCount(object, function.Count{})
	must(t, w.server.Update(t.Context(), object))
	w.settle()
	w.finish()
	if w.settle(); !w.disk[manifestOf("x").ID()] || len(w.pods()) > 0 {
		t.Errorf("the volume has %v, and %d pods are left", w.disk, len(w.pods()))
	}
}

func TestDrainingPodOfADeletedFunctionKeepsItsWeights(t *testing.T) {
	w := newClaimWorld(t)
	w.calls = true
	w.serve("f", "x")
	w.settle()
	w.finish()
	w.settle()
	w.bind(w.replicas()[0], "node")
	w.remove("f")
	w.askToRemoveAll()
	w.settle()
	if len(w.replicas()) != 1 || len(w.weightsPods()) > 0 || !kubeobject.WeightsRecords(w.claim())[0].Complete {
		t.Errorf("there are %d replicas among %d pods, and %v", len(w.replicas()), len(w.pods()), w.claim().Annotations)
	}
}
