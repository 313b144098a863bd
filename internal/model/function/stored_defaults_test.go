package function

import (
	"testing"

	"github.com/openfaas/faas-provider/types"
)

func TestStoredDefaultsStayValid(t *testing.T) {
	annotations := map[string]string{
		KeyEngine: "llama.cpp", KeyModel: "hf://a/b", "kubeshare/gpu_mem": "2Gi",
		KeyDefaults: `{"for":"cb6573e6ba76","image":"engine:1","annotations":{"kubeshare/gpu_mem":"2Gi"},` +
			`"weights":{"repo":"a/b","files":[{"path":"m.gguf","size":4}]}}`,
	}
	f, err := Parse(types.FunctionDeployment{Service: "f", Image: "engine:1", Annotations: &annotations}, DefaultLimits())
	if err != nil || f.Server.Weights.Size() != 4 {
		t.Errorf("it is read as %+v, %v", f, err)
	}
	// An alias that kubectl adds needs no new defaults.
	before := defaultsInputs(types.FunctionDeployment{Annotations: &annotations})
	annotations[KeyOpenAIAliases] = "gpt-4o"
	if after := defaultsInputs(types.FunctionDeployment{Annotations: &annotations}); after != before {
		t.Errorf("an alias changes the hash from %s to %s", before, after)
	}
}
