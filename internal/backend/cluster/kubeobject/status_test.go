package kubeobject_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

func TestEveryProviderReadsBackThatAFunctionIsStopped(t *testing.T) {
	written := function.Status{
		State:   function.Stopped,
		Details: function.Details{Place: function.PlaceStopped, WhyStopped: "for b", NextCallWaits: 2 * time.Second},
	}
	written.Residency = function.Residency{
		Revision: "r", Unloaded: true, ScaledAt: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), Why: "for b", InUse: true, LoadTook: 2 * time.Second,
	}
	object := &v1.SharePod{Status: v1.SharePodStatus{
		Details: kubeobject.EncodeDetails(written, 1<<10), Residency: kubeobject.EncodeResidency(written.Residency),
		Conditions: []metav1.Condition{{Type: v1.ConditionReady, Reason: string(written.State)}},
	}}
	if read := kubeobject.StatusOf(object); read.State != written.State || read.Details != written.Details || read.History != written.History {
		t.Errorf("%+v", read)
	}

	// An edit that the controller has yet to see hides the state, but not what the next leader must know.
	object.Generation++
	if read := kubeobject.StatusOf(object); read.State != function.Starting || read.History != written.History {
		t.Errorf("after an edit: %+v", read)
	}
	if encoded := kubeobject.EncodeResidency(function.Residency{}); encoded != "" {
		t.Errorf("a pinned function stores %s", encoded)
	}
}
