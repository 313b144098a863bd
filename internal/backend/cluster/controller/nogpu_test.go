package controller

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

func (w *world) wantStatus(want string) {
	w.t.Helper()
	var object v1.SharePod
	must(w.t, w.server.Get(context.Background(), client.ObjectKey{Namespace: "ns", Name: "f"}, &object))
	if got := kubeobject.StatusOf(&object).Message(); !strings.Contains(got, want) {
		w.t.Errorf("its status is %q, which lacks %q", got, want)
	}
}

func TestStatusSaysWhyTheClusterHasNoGPU(t *testing.T) {
	w := newWorld(t)
	w.Pods.RuntimeClass = "nvidia"
	var gpuNode v1.GPUNode
	must(t, w.server.Get(t.Context(), client.ObjectKey{Name: "node"}, &gpuNode))
	gpuNode.Status.GPUs, gpuNode.Status.Skipped = nil, []string{"all: the node also offers nvidia.com/gpu"}
	must(t, w.server.Status().Update(t.Context(), &gpuNode))
	w.deploy("f", "0.5", 1)
	w.step(time.Minute)
	w.wantStatus("the agent on node skips GPUs (all: the node also offers nvidia.com/gpu)")

	must(t, w.server.Delete(t.Context(), &gpuNode))
	w.dryRun = apierrors.NewForbidden(corev1.Resource("pods"), "p", errors.New(`pod rejected: RuntimeClass "nvidia" not found`))
	w.step(time.Minute)
	w.wantStatus("the cluster has no RuntimeClass nvidia: " + runtimeClassAdvice)

	w.dryRun = apierrors.NewForbidden(corev1.Resource("pods"), "p", errors.New("exceeded quota"))
	w.step(time.Minute)
	w.wantStatus(noAgentReports)
}

func TestReplicasLeaveANodeWhoseDriverIsUpgraded(t *testing.T) {
	w := newWorld(t)
	w.deploy("f", "0.5", 1)
	w.step(time.Second)
	if len(w.pods()) != 1 {
		t.Fatalf("it has %d pods", len(w.pods()))
	}
	var node corev1.Node
	must(t, w.server.Get(t.Context(), client.ObjectKey{Name: "node"}, &node))
	node.Labels = map[string]string{"nvidia.com/gpu-driver-upgrade-state": "wait-for-jobs-required"}
	must(t, w.server.Update(t.Context(), &node))
	for range 5 {
		w.sync()
		w.step(time.Minute)
	}
	if len(w.pods()) != 0 {
		t.Errorf("it still has %d pods", len(w.pods()))
	}
	w.wantStatus("on a node whose driver the GPU Operator is upgrading")
}
