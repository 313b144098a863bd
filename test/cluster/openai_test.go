//go:build cluster

package cluster_test

import (
	"net/http"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// kubectl passes the API's check by. No pod is needed to see who holds the name.
func olderSharePodHoldsAModelsName(t *testing.T, p *harness.Provider) {
	const named, spec = "faas-slice/openai-model: disputed", "replicas: 0, podSpec: {containers: [{name: f, image: IMAGE}]}"
	heldBy := func(name string) {
		t.Helper()
		for _, url := range p.Routers() {
			harness.Eventually(t, func() error {
				return harness.Contains(harness.Connect(url, "", "", "").Do(t, http.MethodGet, "/v1/models/disputed", "").Body, name+".openfaas-fn")
			})
		}
	}
	apply(t, sharePod("elder", named, spec)+sharePod("younger", named, spec))
	p.AwaitStatus(t, "younger", `calls for the model "disputed" go to elder.openfaas-fn`)
	heldBy("elder")
	kubectl(t, "annotate sharepod elder faas-slice/openai-model-")
	heldBy("younger")
}
