package local_test

import (
	"net/http"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestResponsesOutliveAnUpgradeInPlace(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	p.MustDeploy(t, p.Function("responder", "faas-slice/openai-model=m", "STORES_RESPONSES=1", "com.openfaas.scale.min=2"))
	p.AwaitReady(t, "responder", 2)
	owner, other := p.MustCreateKey(t, apikey.Spec{Name: "owner"}), p.MustCreateKey(t, apikey.Spec{Name: "other"})
	var ids []string
	for range 2 {
		for range 4 {
			ids = append(ids, suite.MustMakeResponse(t, p.Provider, owner, "m"))
		}
		p.Upgrade(t)
	}
	for _, id := range ids {
		for key, want := range map[string]int{owner: http.StatusOK, other: http.StatusNotFound} {
			if got := p.DoWithKey(t, key, http.MethodGet, "/v1/responses/"+id, ""); got.Status != want {
				t.Errorf("got %+v, and not %d", got, want)
			}
		}
	}
}
