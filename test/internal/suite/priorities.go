package suite

import (
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// callsGoBeforeABacklogByPriorityAndKey sends a batch through the first provider, and the other calls through the last.
func callsGoBeforeABacklogByPriorityAndKey(t *testing.T, p *harness.Provider) {
	const backlog, waiting, ours = 8, "faas_slice_function_waiting_calls", "function_name=contended.openfaas-fn"
	providers := eachProvider(p)
	first, last := providers[0], providers[len(providers)-1]
	secrets := map[string]string{}
	for name, priority := range map[string]int{"queue-batch": 0, "queue-equal": 0, "queue-urgent": 5} {
		secrets[name] = p.MustCreateKey(t, apikey.Spec{Name: name, Priority: priority})
		KeyGets(t, http.StatusOK, secrets[name], providers...)
	}
	p.MustDeploy(t, p.Function("contended", "max_inflight=1", "com.openfaas.scale.max=1"))
	for _, provider := range providers {
		provider.Call(t, "contended")
	}

	// A call of the batch holds the only slot until its body ends.
	source, sink := io.Pipe()
	holding, err := http.NewRequestWithContext(t.Context(), http.MethodPost, first.URL+"/function/contended/duplex", source)
	harness.Must(t, err)
	holding.Header.Set("Authorization", "Bearer "+secrets["queue-batch"])
	held, err := http.DefaultClient.Do(holding)
	harness.Must(t, err)
	defer held.Body.Close()

	answered := make(chan string, backlog+2)
	send := func(provider *harness.Provider, key string) {
		request := provider.KeyRequest(t, secrets[key], http.MethodGet, "/function/contended?sleep=200ms", "")
		go func() {
			if response, err := harness.Send(request); err != nil || response.Status != http.StatusOK {
				key += " failed"
			}
			answered <- key
		}()
	}
	for range backlog {
		send(first, "queue-batch")
	}
	p.AwaitSum(t, backlog, waiting, ours)
	send(last, "queue-equal")
	send(last, "queue-urgent")
	p.AwaitSum(t, backlog+2, waiting, ours)
	harness.Must(t, sink.Close())

	var order []string
	for range backlog + 2 {
		order = append(order, <-answered)
	}
	// On a busy machine, a provider may take a slot that it had left to another for too long.
	late := slices.ContainsFunc(order[backlog/2:], func(key string) bool { return key != "queue-batch" })
	urgent, equal := slices.Index(order, "queue-urgent"), slices.Index(order, "queue-equal")
	if late || urgent < 0 || equal < urgent || slices.Contains(order, "queue-batch failed") {
		t.Errorf("the calls were answered in the order %q", order)
	}
}
