package control_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestTargetHidesThePathsOfEveryVersionThatMayServe(t *testing.T) {
	limits := function.DefaultLimits()
	version := func(name string) *control.Version {
		spec, err := function.Parse(types.FunctionDeployment{Service: "f", Image: "f", Annotations: &map[string]string{
			slice.KeyMemory: "1Gi", slice.KeyParkAfter: "5s", slice.KeyParkPath: "/" + name, slice.KeyWakePath: "/wake",
			function.KeyPassivePaths: "/metrics/" + name,
		}}, limits)
		if err != nil {
			t.Fatal(err)
		}
		return &control.Version{Revision: name, Spec: spec}
	}
	updating := &control.Function{Wanted: version("new"), LastGood: version("old")}
	invalid := &control.Function{Annotations: updating.Wanted.Spec.Deployment.Annotations}
	for f, paths := range map[*control.Function][]string{updating: {"/new", "/old"}, invalid: {"/new"}} {
		target := control.Target(f, function.Status{}, []model.Replica{{Revision: "old"}}, nil, limits)
		hidden := slices.Concat(slices.Collect(maps.Values(target.HiddenPaths))...)
		for _, path := range paths {
			if function.HiddenBy(hidden, path) == "" {
				t.Errorf("%s is not hidden", path)
			}
		}
		if !target.PassivePaths.Match("/metrics/new") || target.PassivePaths.Match("/metrics/old") {
			t.Errorf("the passive paths are %v", target.PassivePaths)
		}
		if f == updating && target.ParkAfter != 5*time.Second {
			t.Errorf("it parks after %s", target.ParkAfter)
		}
	}
	// The old version's allowed paths would keep the calls to a new path from waking a function that is at zero.
	if hidden := control.Target(updating, function.Status{}, nil, nil, limits).HiddenPaths; len(hidden) != 1 || hidden["new"] == nil {
		t.Errorf("with no replica it hides %v", hidden)
	}
}
