package run

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

func TestPrintedCallSuitsTheTaskAndTheKey(t *testing.T) {
	for task, c := range map[weights.Task]struct {
		path, field string
		status      int
	}{
		"":             {"/v1/chat/completions", "messages", http.StatusOK},
		weights.Embed:  {"/v1/embeddings", "input", http.StatusUnauthorized},
		weights.Rerank: {"/v1/rerank", "documents", http.StatusOK},
	} {
		provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(c.status) }))
		t.Cleanup(provider.Close)
		defaults := function.Defaults{Memory: &weights.Need{Task: task}, Annotations: map[string]string{function.KeyOpenAIModel: "m"}}
		var out strings.Builder
		if err := printCall(t.Context(), &out, &remote.Client{URL: provider.URL}, defaults.ApplyTo(types.FunctionDeployment{})); err != nil {
			t.Fatal(err)
		}
		command, text, _ := strings.Cut(out.String(), "-d '")
		var body map[string]any
		err := json.Unmarshal([]byte(strings.TrimSuffix(text, "'\n")), &body)
		if err != nil || body["model"] != "m" || body[c.field] == nil || !strings.Contains(command, c.path) ||
			strings.Contains(command, "Bearer $OPENAI_API_KEY") != (c.status == http.StatusUnauthorized) {
			t.Errorf("the task %q gives %s", task, &out)
		}
	}
}
