package local

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openWithFunctionsAtZero gives a provider whose functions run "sleep", and so never become ready.
func openWithFunctionsAtZero(t *testing.T, names ...string) *Provider {
	state, err := OpenStateDir(t.TempDir())
	must(t, err)
	parent, err := keeper.InProcess()
	must(t, err)
	p, err := Open(Config{
		Keeper: parent, KeeperPID: os.Getpid(),
		State: state, AllowHost: true, Limits: function.DefaultLimits(), Table: routing.NewTable(routing.DefaultLimits()),
		Scalers: &autoscale.Scalers{}, Metrics: metrics.NewLoop(), Log: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	for _, name := range names {
		f, err := function.Parse(types.FunctionDeployment{
			Service: name, Namespace: function.DefaultNamespace, Image: function.HostImage, EnvProcess: "sleep 60",
		}, p.config.Limits)
		must(t, err)
		must(t, p.Create(t.Context(), f))
		must(t, p.Scale(t.Context(), f.Ref, 0))
	}
	return p
}

func refOf(name string) function.Ref {
	return function.Ref{Name: name, Namespace: function.DefaultNamespace}
}

// If anything here waited for the slow write, the test would hang.
func TestSlowWriteDelaysNoWakeAndLosesNoCount(t *testing.T) {
	p := openWithFunctionsAtZero(t, "slow", "other")
	writing, finish, written := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		written <- p.edit(refOf("slow"), func(r *record, _ *entry) error {
			close(writing)
			<-finish
			r.Pushes = 7
			return nil
		})
	}()
	<-writing

	must(t, p.Wake(t.Context(), refOf("slow")))
	must(t, p.Scale(t.Context(), refOf("other"), 2))
	must(t, p.CreateSecret(t.Context(), function.SecretRef{Name: "s", Namespace: function.DefaultNamespace}, []byte("value")))
	fleet, err := p.Overview(t.Context())
	must(t, err)
	starting := slices.DeleteFunc(fleet.Replicas, func(r overview.Replica) bool { return r.State != overview.Starting })
	if len(starting) != 3 {
		t.Errorf("during the write, these are starting: %+v", starting)
	}

	close(finish)
	must(t, <-written)
	p.Close()
	stored, err := p.store.load(refOf("slow"))
	if err != nil || stored.Replicas != 1 || stored.Pushes != 7 {
		t.Errorf("its file has %+v (%v)", stored.Desired, err)
	}
}

func TestCountThatCannotBeSavedTakesEffectAndIsSavedLater(t *testing.T) {
	p := openWithFunctionsAtZero(t, "f")
	defer p.Close()
	// No file can be renamed over a folder, even by root.
	path := p.store.path(refOf("f"))
	must(t, errors.Join(os.Remove(path), os.Mkdir(path, 0o700)))
	must(t, p.Wake(t.Context(), refOf("f")))
	if status, err := p.Get(t.Context(), refOf("f")); err != nil || status.Replicas != 1 {
		t.Errorf("after the wake it has %d replicas (%v)", status.Replicas, err)
	}
	eventually := func(what string, holds func() bool) {
		poll := func(context.Context) (bool, error) { return holds(), nil }
		if wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, poll) != nil {
			t.Fatal(what)
		}
	}
	eventually("no failed write is counted", func() bool {
		return slices.ContainsFunc(p.config.Metrics.(*metrics.Loop).Collectors(), func(c prometheus.Collector) bool {
			return testutil.CollectAndCount(c, "faas_slice_control_failed_writes_total") > 0
		})
	})
	must(t, os.Remove(path))
	eventually("the count is never saved", func() bool {
		stored, err := p.store.load(refOf("f"))
		return err == nil && stored.Replicas == 1
	})
}
