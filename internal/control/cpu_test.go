package control

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestCPUIsPerReplicaAndAnUnknownUseKeepsTheCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := errors.New("there is no metrics-server")
		scalers := autoscale.Scalers{}
		meter := CPUMeter{Measure: func(context.Context, function.Ref) (float64, error) { return 1900, err }}
		f := autoscale.Function{
			Scaling: function.Scaling{Type: function.CPU, Min: 1, Max: 9, Target: 500, Proportion: 0.9}, Count: function.Count{Replicas: 2}, Ready: 2,
		}
		decide := func() autoscale.Decision {
			functions := []autoscale.Function{f}
			meter.fill(t.Context(), time.Now(), functions)
			decisions, _ := scalers.Decide(time.Now(), functions)
			synctest.Wait()
			time.Sleep(time.Minute)
			return decisions[0]
		}
		if _, d := decide(), decide(); d.Replicas != 2 || !strings.Contains(d.Note, "no metrics-server") {
			t.Errorf("%+v", d)
		}
		err = nil
		if _, d := decide(), decide(); d.Replicas != 5 || d.Reason != "1900 millicores, and 450 for each replica" {
			t.Errorf("%+v", d)
		}
	})
}
