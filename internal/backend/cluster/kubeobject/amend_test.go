package kubeobject

import (
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

func TestEditThatKeepsWholeGPUsLeavesThemInThePodSpec(t *testing.T) {
	d := types.FunctionDeployment{Service: "f", Namespace: "ns", Image: "f:1", Limits: &types.FunctionResources{NvidiaGPU: "2"}}
	f, err := function.Parse(d, function.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	object := &v1.SharePod{}
	if err := Store(object, f, f.InitialDesired()); err != nil {
		t.Fatal(err)
	}
	stored, err := Parse(object, function.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	stored.Amend(object, stored.Function)
	if limits := DeploymentOf(object).Limits; limits == nil || limits.NvidiaGPU != "2" {
		t.Errorf("its limits are %+v", limits)
	}
}
