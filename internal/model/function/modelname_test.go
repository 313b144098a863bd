package function_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func naming(model string) (*function.Function, error) {
	annotations := map[string]string{function.KeyOpenAIModel: model, slice.KeyRequest: "0.5"}
	return function.Parse(types.FunctionDeployment{Service: "f", Image: "f", Annotations: &annotations}, function.DefaultLimits())
}

func TestModelsNamesAreThoseInUse(t *testing.T) {
	for _, name := range []string{"meta-llama/Llama-3.1-8B", "qwen2.5:7b", " /models/a_b.gguf\n", "ft:org@rev+1", ""} {
		if f, err := naming(name); err != nil || f.OpenAIModel != strings.TrimSpace(name) {
			t.Errorf("%q gave %v", name, err)
		}
	}
	for _, name := range []string{"a,b c", "a b", `"a"`, "a?b", strings.Repeat("a", function.MaxModelNameBytes+1)} {
		if _, err := naming(name); !strings.HasPrefix(fmt.Sprint(err), function.KeyOpenAIModel) {
			t.Errorf("%q gave %v", name, err)
		}
	}
}

func TestModelsNameAppliesLiveAndIsNotCopied(t *testing.T) {
	old, _ := naming("old")
	f, _ := naming("new")
	if !f.SameReplicas(old.Deployment) {
		t.Error("a new name replaces the replicas")
	}
	duplicate := f.Copy("copy", slice.Size{Compute: 250, Memory: slice.GiB}, "H100", time.Now())
	if names := function.ModelNamesOf(f.Ref, duplicate.Annotations, time.Now()); len(names) > 0 {
		t.Errorf("a copy is named %v", names)
	}
}
