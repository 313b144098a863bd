package local_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestOpenAIKeyGuardsV1Alone(t *testing.T) {
	t.Parallel()
	const key = "sk-of-the-test"
	file := filepath.Join(t.TempDir(), "key")
	harness.Must(t, os.WriteFile(file, []byte(key+"\n"), 0o600))
	p := start(t, t.TempDir(), "--openai-key-file", file, "--standalone=false")
	suite.OpenAIKey(t, p.Provider, key)

	p.MustDeploy(t, p.Function("open", "faas-slice/openai-model=m"))
	if reply := p.Call(t, "open/v1/completions"); reply.URI != "/v1/completions" {
		t.Errorf("the call arrived at %s", reply.URI)
	}
	// Behind a gateway too.
	p.AwaitSum(t, 1, "faas_slice_function_first_byte_seconds", "function_name=open.openfaas-fn")

	harness.Must(t, os.WriteFile(file, []byte(key+"-renewed"), 0o600))
	harness.Eventually(t, func() error { return harness.Contains(p.Log(), "the API key has changed") })
	suite.OpenAIKey(t, p.Provider, key+"-renewed")
	request := p.Request(t, http.MethodGet, "/v1/models", "")
	request.Header.Set("Authorization", "Bearer "+key)
	if response, err := harness.Send(request); err != nil || response.Status != http.StatusUnauthorized {
		t.Errorf("the old key gave %+v, %v", response, err)
	}
	if strings.Contains(p.Log(), key) {
		t.Error("the key is in the log")
	}
}
