//go:build browser

package browser_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/observe/ui"
	"github.com/faas-slice/faas-slice/pkg/slice"
	"github.com/faas-slice/faas-slice/test/internal/browser"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestPageCopesWithALargeFleet(t *testing.T) {
	fleet := overview.Fleet{DefaultNamespace: "ns"}
	for i := range 500 {
		size := slice.Size{Compute: slice.Share(50 + i%5*50), Memory: 8 * slice.GiB}
		gpu := model.Usage{GPU: model.GPU{UUID: fmt.Sprint("GPU-", i), Model: "Made up", Node: fmt.Sprintf("node-%02d", i/8), Memory: 80 * slice.GiB}}
		gpu.Booked = slice.Size{Compute: 4 * size.Compute, Memory: 4 * size.Memory}
		fleet.GPUs = append(fleet.GPUs, gpu)
		fleet.Functions = append(fleet.Functions, overview.Function{
			Deployment: types.FunctionDeployment{Service: fmt.Sprint("model-", i), Namespace: "ns"}, Count: function.Count{Replicas: 4}, State: function.Ready,
		})
		for j := range 4 {
			name := fmt.Sprint("model-", (i+j*125)%500)
			fleet.Replicas = append(fleet.Replicas, overview.Replica{
				Function: name, Namespace: "ns", Name: fmt.Sprint(name, "-", j), State: overview.Ready, Booking: &model.Booking{GPUs: model.GPUList{gpu.UUID}, Size: size},
			})
		}
	}
	b := openMadeUp(t, fleet)
	b.Await("of 500 GPUs", "2,000", "Show all 500")
	if squares := len(b.MustElements("#map i")); squares != 500 {
		t.Errorf("the map has %d squares", squares)
	}
	look(b, "large")
	harness.Must(t, b.Keyboard.Type(input.Slash))
	b.MustInsertText("Node-62")
	b.Await("node-62 GPU 3", "model-499")
}

// openMadeUp signs in to a page that shows this fleet, with no provider behind it.
func openMadeUp(t *testing.T, fleet overview.Fleet) browser.Tab {
	activity.Collected{}.AddTo(&fleet)
	routes := http.NewServeMux()
	routes.Handle(ui.Path, ui.Handler())
	routes.HandleFunc("/system/fleet", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Headers", "Authorization")
		_ = json.NewEncoder(w).Encode(fleet)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)

	b := browser.Open(t, server.URL+ui.Path)
	b.SignIn("any")
	return b
}
