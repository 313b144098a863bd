package controller

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/sys/watchdog"
)

func TestNewLeaderWaitsForTheAPIServerAndIsNotStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, back := newWorld(t), make(chan struct{})
		w.deploy("f", "0.5", 1)
		informers := &informertest.FakeInformers{Scheme: w.server.Scheme()}
		w.config.Health, w.config.Parking.Informers, w.config.Weights.Informers = &Health{}, informers, informers
		w.config.Live = interceptor.NewClient(w.server, interceptor.Funcs{
			List: func(ctx context.Context, server client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				<-back
				return server.List(ctx, list, options...)
			},
		})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { must(t, Run(ctx, informers, w.config)) })
		time.Sleep(5 * watchdog.Limit)
		if err := w.config.Health.Stalled(); err != nil || len(w.pods()) > 0 {
			t.Errorf("without the API server, there are %d pods, and the verdict is %v", len(w.pods()), err)
		}
		close(back)
		time.Sleep(time.Second)
		if len(w.pods()) != 1 {
			t.Errorf("with the API server back, there are %d pods", len(w.pods()))
		}
		stop()
		running.Wait()
	})
}

func TestStalledLeaderHandsOverAndCanBeStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			lease        atomic.Pointer[resourcelock.LeaderElectionRecord]
			stalled      atomic.Bool
			terms        atomic.Int32
			ended, began time.Time
			running      sync.WaitGroup
		)
		lease.Store(&resourcelock.LeaderElectionRecord{})
		ctx, stop := context.WithCancel(t.Context())
		lead := func(name string, verdict func() error, term func(context.Context) error) {
			running.Go(func() {
				must(t, Lead(ctx, &candidate{name: name, lease: &lease}, slog.New(slog.DiscardHandler), verdict, term))
			})
			time.Sleep(4500 * time.Millisecond)
		}
		lead("first", func() error {
			if stalled.Load() {
				return errors.New("stalled")
			}
			return nil
		}, func(ctx context.Context) error {
			terms.Add(1)
			running.Go(func() {
				<-ctx.Done()
				ended = time.Now()
			})
			<-t.Context().Done()
			return nil
		})
		lead("second", new(Health).Stalled, func(ctx context.Context) error {
			began = time.Now()
			<-ctx.Done()
			return nil
		})
		stalled.Store(true)
		time.Sleep(time.Minute)
		stop()
		running.Wait()
		if gap := began.Sub(ended); gap < control.WriteGrace || gap > control.WriteGrace+3*retryPeriod || terms.Load() != 1 {
			t.Errorf("the second leads %s after the first's term has ended, and the first had %d terms", gap, terms.Load())
		}
	})
}
