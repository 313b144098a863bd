package suite

import (
	"context"
	"net/http"
	"slices"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// The test function stands in for a vLLM with one slot. It would serve any number of calls, so only the provider makes them wait.
func callsBeyondAnEnginesSlotsWait(t *testing.T, p *harness.Provider) {
	const backlog, ours = 8, "function_name=one-slot.openfaas-fn"
	providers := eachProvider(p)
	first, last := providers[0], providers[len(providers)-1]
	secrets := map[string]string{}
	for name, priority := range map[string]int{"slot-batch": 0, "slot-chat": 5} {
		secrets[name] = p.MustCreateKey(t, apikey.Spec{Name: name, Priority: priority})
		KeyGets(t, http.StatusOK, secrets[name], providers...)
	}
	command, listen := "/app", ":$(port)"
	if p.Command != "" {
		command, listen = p.Command, "127.0.0.1"+listen
	}
	d := p.Function("one-slot", "faas-slice/engine=vllm", "faas-slice/gpu-count=0", "com.openfaas.scale.max=1",
		"faas-slice/command="+command+" -listen "+listen+" -- --max-num-seqs 1")
	d.EnvProcess = ""
	p.MustDeploy(t, d)
	for _, provider := range providers {
		if value, isSet := provider.Call(t, "one-slot").Env["max_inflight"]; isSet {
			t.Errorf("the replica was given max_inflight=%s", value)
		}
	}

	answered := make(chan string, backlog+2)
	send := func(ctx context.Context, provider *harness.Provider, key, sleep string) {
		request := provider.KeyRequest(t, secrets[key], http.MethodPost, "/v1/chat/completions?sleep="+sleep, `{"model": "one-slot"}`)
		go func() {
			response, err := harness.Send(request.WithContext(ctx))
			if ctx.Err() != nil {
				return
			}
			if err != nil || response.Status != http.StatusOK {
				key += " failed"
			}
			answered <- key
		}()
	}
	holding, freeTheSlot := context.WithCancel(t.Context())
	defer freeTheSlot()
	send(holding, first, "slot-batch", "5m")
	p.AwaitSum(t, 1, "faas_slice_replica_inflight", ours)
	for range backlog {
		send(t.Context(), first, "slot-batch", "200ms")
	}
	p.AwaitSum(t, backlog, "faas_slice_function_waiting_calls", ours)
	send(t.Context(), last, "slot-chat", "200ms")
	p.AwaitSum(t, backlog+1, "faas_slice_function_waiting_calls", ours)
	p.AwaitSum(t, float64(len(providers)), "faas_slice_function_max_inflight", ours)
	// A call that does not run the model waits for no slot.
	answer := first.DoWithKey(t, secrets["slot-batch"], http.MethodGet, "/function/one-slot/version", "")
	if answer.Status != http.StatusOK {
		t.Errorf("/version answers %d %.200s", answer.Status, answer.Body)
	}
	freeTheSlot()

	var order []string
	for range backlog + 1 {
		order = append(order, <-answered)
	}
	// On a busy machine, a provider may take a slot that it had left to another for too long.
	if !slices.Contains(order[:backlog/2], "slot-chat") || slices.Contains(order, "slot-batch failed") {
		t.Errorf("the calls were answered in the order %q", order)
	}
}
