package controller

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Calls wait for a function that is Starting, and are soon refused for one that is Waiting.
func TestFunctionCountsAsStartingWhileAnAgentMayComeBack(t *testing.T) {
	w := newWorld(t)
	var node corev1.Node
	must(t, w.server.Get(t.Context(), client.ObjectKey{Name: "node"}, &node))
	node.Status.Allocatable = nil
	must(t, w.server.Status().Update(t.Context(), &node))
	w.deploy("f", "0.5", 1)
	for i, want := range []function.State{function.Starting, function.Waiting} {
		w.step(time.Duration(i) * agentRestartGrace)
		w.step(time.Second)
		var object v1.SharePod
		must(t, w.server.Get(t.Context(), client.ObjectKey{Namespace: "ns", Name: "f"}, &object))
		if got := kubeobject.StatusOf(&object); got.State != want || len(w.pods()) > 0 {
			t.Errorf("it is %+v, and not %s", got, want)
		}
	}
}
