package metrics

import (
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func TestDeletedFunctionsSeriesAreFreedWithoutAScrape(t *testing.T) {
	table := routing.NewTable(routing.Limits{})
	gateway := NewGateway(table)
	for _, name := range []string{"a", "b", "c"} {
		ref := function.Ref{Name: name}
		table.Set(ref, model.Target{})
		gateway.Begin(ref, "/", time.Now())(200)
		table.Remove(ref)
	}
	for ref := range gateway.functions.Range {
		if ref != (function.Ref{Name: "c"}) {
			t.Errorf("%v is kept", ref)
		}
	}
}
