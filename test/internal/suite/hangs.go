package suite

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func hungReplicaIsRestartedAndASlowOneIsNot(t *testing.T, p *harness.Provider) {
	const timeout = "exec_timeout=3s"
	causes := map[string]string{"frozen": "OPTIONS * got no answer", "frozen-ready": "/ready got no answer"}
	p.MustDeploy(t, p.Function("dawdling", timeout))
	p.MustDeploy(t, p.Function("frozen", timeout))
	p.MustDeploy(t, p.Function("frozen-ready", timeout, "ready_path=/ready"))
	giveUpOn := func(target string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if reply, err := p.TryCall(ctx, target); err == nil {
			t.Fatalf("%s answered %s", reply.Instance, target)
		}
	}

	// This replica stalls first, but passes its probes.
	p.AwaitReady(t, "dawdling", 1)
	slow := p.Call(t, "dawdling")
	giveUpOn("dawdling?sleep=1h")
	before := map[string]time.Time{}
	for name := range causes {
		p.AwaitReady(t, name, 1)
		before[name] = p.Call(t, name).Began
		p.Do(t, http.MethodGet, "/function/"+name+"/hang", "")
		giveUpOn(name)
	}

	for name, cause := range causes {
		p.AwaitStatus(t, name, "1 of 1 replicas ready", "restart 1 of", "it hung: it answered no call for 3s", cause)
		awaitRestarts(t, p, name, "hung")
		p.AwaitSum(t, 1, "faas_slice_function_restarts_total", "function_name="+name+".openfaas-fn")
		if !p.Call(t, name).Began.After(before[name]) {
			t.Errorf("the same process of %s answered", name)
		}
	}
	if reply := p.Call(t, "dawdling"); !reply.Began.Equal(slow.Began) {
		t.Errorf("the slow replica %s became %s", slow.Instance, reply.Instance)
	}
}

func replicaThatClosesItsPortIsRestarted(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("deaf"))
	p.MustDeploy(t, p.Function("hearing"))
	deaf, hearing := p.Call(t, "deaf"), p.Call(t, "hearing")
	p.Do(t, http.MethodGet, "/function/deaf/close-port", "")

	// No call is made until the replica is back.
	p.AwaitStatus(t, "deaf", "1 of 1 replicas ready", "restart 1 of", "it closed its port")
	awaitRestarts(t, p, "deaf", "hung")
	if !p.Call(t, "deaf").Began.After(deaf.Began) {
		t.Error("the same process answered")
	}
	if reply := p.Call(t, "hearing"); !reply.Began.Equal(hearing.Began) {
		t.Errorf("the sound replica %s became %s", hearing.Instance, reply.Instance)
	}
}
