package upgrade

import (
	"errors"
	"os"
	"testing"

	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/sys/link"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGenerationFeedsTheWatchdogOnlyOnceItServes(t *testing.T) {
	keeperEnd, err := new(keeper.Keeper).Connect()
	must(t, err)
	orders, firstEnd, err := link.Pair()
	must(t, err)
	defer orders.Close()
	g, err := newGeneration(keeperEnd, firstEnd, os.Getpid())
	must(t, err)
	defer g.Keeper.Close()

	// Orders are followed in turn, so the stop shows that the ping has been dealt with.
	must(t, errors.Join(orders.Send(order{Ping: true}), orders.Send(order{Stop: finishCalls})))
	<-g.Stopping.Done()
	g.Serving(func() error { return nil })
	must(t, orders.Send(order{Ping: true}))
	for _, wantHealthy := range []bool{false, true} {
		var r report
		if _, err := orders.Receive(&r); err != nil || r.Healthy != wantHealthy {
			t.Fatalf("the report is %+v, %v", r, err)
		}
	}
}
