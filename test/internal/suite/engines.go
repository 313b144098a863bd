package suite

import (
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// The test function stands in for vLLM here: it takes vLLM's flags after "--", and has its sleep mode.
func engineParksItselfAndKeepsItsDevelopmentRoutesClosed(t *testing.T, p *harness.Provider) {
	command, listen := "/app", ":$(port)"
	if p.Command != "" {
		command, listen = p.Command, "127.0.0.1"+listen
	}
	d := p.Function("engine", "faas-slice/engine=vllm", twoGi, parkSoon, "faas-slice/command="+command+" -listen "+listen+" --")
	d.EnvProcess = ""
	p.MustDeploy(t, d)
	p.AwaitStatus(t, "engine", "1 parked")

	reply := p.Call(t, "engine/v1/chat/completions")
	if err := harness.Contains(strings.Join(reply.Args, " "), "--served-model-name engine", "--enable-sleep-mode"); err != nil ||
		reply.Env["VLLM_SERVER_DEV_MODE"] != "1" || strings.Contains(strings.Join(reply.Args, " "), "$(") {
		t.Errorf("it has the arguments %q and the variables %v", reply.Args, reply.Env)
	}
	if answer := p.Do(t, http.MethodPost, "/v1/chat/completions", `{"model": "engine"}`); answer.Status != http.StatusOK {
		t.Errorf("by its OpenAI name: %d %s", answer.Status, answer.Body)
	}
	for _, path := range []string{
		"/function/engine/collective_rpc", "/function/engine/v1/chat/%2e%2e/%2e%2e/collective_rpc", "/function/engine",
		"/function/engine/v1/load_lora_adapter", "/v1/load_lora_adapter", "/function/engine/sleep",
	} {
		if answer := p.Do(t, http.MethodPost, path, `{"model": "engine"}`); answer.Status != http.StatusForbidden {
			t.Errorf("%s answers %d %.200s", path, answer.Status, answer.Body)
		}
	}
}
