package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/echo"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// eachRouter returns a client for each of the providers, once each of them routes to all of a function's replicas.
func eachRouter(t *testing.T, p *harness.Provider, name string, replicas int) (routers []*harness.Provider) {
	t.Helper()
	for _, url := range p.Routers() {
		router := harness.Connect(url, p.Password, "", "")
		harness.Eventually(t, func() error {
			if known := len(router.Metric(t, "faas_slice_replica_inflight", "function_name="+name+".openfaas-fn")); known != replicas {
				return fmt.Errorf("%s knows %d replicas", url, known)
			}
			return nil
		})
		routers = append(routers, router)
	}
	return routers
}

// The replicas take any number of calls, as a stock server does, so only the providers can keep the limit.
func providersKeepMaxInflightTogether(t *testing.T, p *harness.Provider) {
	const ours = "function_name=limited.openfaas-fn"
	p.MustDeploy(t, p.Function("limited", "max_inflight=1", "com.openfaas.scale.min=2", "com.openfaas.scale.max=2"))
	p.AwaitReady(t, "limited", 2)
	routers := eachRouter(t, p, "limited", 2)
	for range 5 {
		ctx, hangUp := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		for i := range 3 {
			callers.Go(func() { _, _ = routers[i%len(routers)].TryCall(ctx, "limited?sleep=10m") }) // The call ends by hangUp.
		}
		p.AwaitSum(t, 1, "faas_slice_function_waiting_calls", ours)
		harness.Eventually(t, func() error {
			if calls := p.Metric(t, "faas_slice_replica_inflight", ours); len(calls) != 2 || calls[0].Value != 1 || calls[1].Value != 1 {
				return fmt.Errorf("the replicas have the calls %v", calls)
			}
			return nil
		})
		hangUp()
		callers.Wait()
		p.AwaitSum(t, 0, "faas_slice_replica_inflight", ours)
	}
}

func conversationStaysOnItsReplica(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("chatterer", "faas-slice/openai-model=chatterer", "com.openfaas.scale.min=2", "com.openfaas.scale.max=2"))
	p.AwaitReady(t, "chatterer", 2)
	routers, calls := eachRouter(t, p, "chatterer", 2), 0
	instanceFor := func(path, fields string) string {
		calls++
		response := routers[calls%len(routers)].Do(t, http.MethodPost, path, `{"model": "chatterer", `+fields+`}`)
		var reply echo.Reply
		if err := json.Unmarshal([]byte(response.Body), &reply); err != nil {
			t.Fatalf("%s gave %+v", path, response)
		}
		// Once the calls are seen to be over, the providers have also told each other of them.
		p.AwaitSum(t, 0, "faas_slice_replica_inflight", "function_name=chatterer.openfaas-fn")
		return reply.Instance
	}
	for path, format := range map[string]string{
		"/v1/chat/completions": `"messages": [{"role": "user", "content": %q}]`,
		"/v1/completions":      `"prompt": %q`,
		"/v1/responses":        `"input": %q`,
		"/v1/messages":         `"system": %q, "messages": [{"role": "user", "content": "Hello"}]`,
	} {
		text := strings.Repeat("A long text for "+path+". ", 3000)
		home := instanceFor(path, fmt.Sprintf(format, text))
		for turn := range 3 {
			text += "One more turn. "
			if got := instanceFor(path, fmt.Sprintf(format, text)); got != home {
				t.Errorf("turn %d of %s went from %s to %s", turn+2, path, home, got)
			}
		}
	}
	// A body that is no prompt is answered, and is not counted as one.
	instanceFor("/v1/chat/completions", `"messages": 7`)
	p.AwaitSum(t, 16, "faas_slice_function_prompt_cached_share", "function_name=chatterer.openfaas-fn")
}
