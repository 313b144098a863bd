package function_test

import (
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestStreamUsageIsReadFromTheCommandLineWhateverTheLimitOfCalls(t *testing.T) {
	for command, want := range map[string]engine.StreamUsage{
		"/app/llama-server -m a.gguf":                          {Running: engine.TimingsPerToken},
		"vllm serve a --no-enable-force-include-usage":         {Running: engine.ContinuousUsageStats},
		"vllm serve a --enable-force-include-usage":            {Unasked: true},
		"sglang serve --stream-response-default-include-usage": {Running: engine.ContinuousUsageStats, Unasked: true},
		"/start.sh --enable-force-include-usage":               {},
	} {
		f, err := function.Parse(types.FunctionDeployment{
			Service: "f", Image: "f", EnvVars: map[string]string{"max_inflight": "2"},
			Annotations: &map[string]string{function.KeyCommand: command},
		}, function.DefaultLimits())
		if err != nil {
			t.Fatal(err)
		}
		if f.StreamUsage != want {
			t.Errorf("%s has %+v, and not %+v", command, f.StreamUsage, want)
		}
	}
}
