package suite

import (
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// limitOfRequestsIsForAllProvidersTogether sends three times a key's limit as fast as it can, through all providers and both routes.
func limitOfRequestsIsForAllProvidersTogether(t *testing.T, p *harness.Provider) {
	const limit, callers = 600, 12
	p.MustDeploy(t, p.Function("limited", "faas-slice/openai-model=limited"))
	p.AwaitReady(t, "limited", 1)
	secret := p.MustCreateKey(t, apikey.Spec{Name: "limited", RequestsPerMinute: limit})
	all, paths := eachProvider(p), []string{"/v1/chat/completions", "/function/limited/v1/chat/completions"}

	var passed, refused atomic.Int64
	var calling sync.WaitGroup
	// On a slow machine the calls stop early, before the first of them has left the window.
	deadline := time.Now().Add(50 * time.Second)
	for caller := range callers {
		calling.Go(func() {
			for i := 0; i < 3*limit/callers && time.Now().Before(deadline); i++ {
				response, err := harness.Send(all[caller%len(all)].KeyRequest(t, secret, http.MethodPost, paths[i%2], `{"model": "limited"}`))
				wait, _ := strconv.Atoi(response.Header.Get("Retry-After")) // A missing header gives 0.
				switch {
				case err == nil && response.Status == http.StatusOK:
					passed.Add(1)
				case response.Status == http.StatusTooManyRequests && wait >= 1 && wait <= 60 &&
					harness.Contains(response.Body, "600 requests per minute", `"rate_limit_error"`) == nil:
					refused.Add(1)
				default:
					t.Errorf("a call gave %+v, %v", response, err)
					return
				}
			}
		})
	}
	calling.Wait()
	t.Logf("%d calls passed through %d providers, and %d were refused", passed.Load(), len(all), refused.Load())
	if passed.Load() < limit || passed.Load() > limit*1.1 {
		t.Errorf("%d calls passed a limit of %d", passed.Load(), limit)
	}
	p.AwaitSum(t, float64(refused.Load()), "faas_slice_key_refusals_total", "key=limited", "code=429")
	KeyGets(t, http.StatusOK, secret, all...)
	other := p.MustCreateKey(t, apikey.Spec{Name: "limited-too", RequestsPerMinute: 1})
	if response := p.DoWithKey(t, other, http.MethodPost, paths[0], `{"model": "limited"}`); response.Status != http.StatusOK {
		t.Errorf("another key got %+v", response)
	}
}
