package suite

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func everyProviderShowsAllCallsUseAndDecisions(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("watched", quarter, twoGi, "FAAS_SLICE_SIMULATED_MEMORY=1Gi", "TOKEN=swordfish"))
	p.AwaitReady(t, "watched", 1)
	harness.Must(t, p.ScaleFunction(t.Context(), "watched", "", 2))
	p.AwaitReady(t, "watched", 2)
	routers := p.Routers()
	defer harness.Connect(routers[0], "", "", "").Load(t, "watched?sleep=50ms&burn=5", 2)()
	for _, url := range routers {
		harness.Eventually(t, func() error {
			var fleet overview.Fleet
			body := harness.Connect(url, p.Password, "", "").Do(t, http.MethodGet, "/system/fleet?live=1&function=watched", "").Body
			harness.Must(t, json.Unmarshal([]byte(body), &fleet))
			calls, one, other := fleet.Functions[0].Calls, fleet.Replicas[0], fleet.Replicas[1]
			used := fleet.Live.Used[one.Booking.GPUs.First()]
			if calls.PerSecond < 1 || calls.P50Seconds < 0.05 || one.RoutingStats == nil || other.RoutingStats == nil || one.RoutingStats.Rank+other.RoutingStats.Rank != 3 ||
				one.UsedMemory != 1<<30 || used.Memory != 2<<30 || used.Compute == 0 || strings.Contains(body, "swordfish") ||
				!slices.ContainsFunc(fleet.Live.Decisions, func(d overview.Decision) bool { return d.From == 1 && d.To == 2 }) {
				return fmt.Errorf("%s gives %s", url, body)
			}
			return nil
		})
	}
}
