package controller

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/faas-slice/faas-slice/internal/control"
)

// candidate reaches a shared lease, unless it is cut off.
type candidate struct {
	name  string
	lease *atomic.Pointer[resourcelock.LeaderElectionRecord]
	cut   atomic.Bool
}

func (c *candidate) reach(ctx context.Context) error {
	if c.cut.Load() {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (c *candidate) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record := *c.lease.Load()
	return &record, fmt.Append(nil, record), c.reach(ctx)
}

func (c *candidate) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := c.reach(ctx)
	if err == nil {
		c.lease.Store(&record)
	}
	return err
}

func (c *candidate) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return c.Update(ctx, record)
}
func (*candidate) RecordEvent(string) {}
func (c *candidate) Identity() string { return c.name }
func (c *candidate) Describe() string { return c.name }

func TestNextTermBeginsOnlyAfterTheLastWrites(t *testing.T) {
	for _, cutOff := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var (
				lease          atomic.Pointer[resourcelock.LeaderElectionRecord]
				ended, began   time.Time
				running        sync.WaitGroup
				first, second  = &candidate{name: "first", lease: &lease}, &candidate{name: "second", lease: &lease}
				both, stopBoth = context.WithCancel(t.Context())
				one, stopOne   = context.WithCancel(both)
			)
			defer stopOne()
			lease.Store(&resourcelock.LeaderElectionRecord{})
			lead := func(ctx context.Context, c *candidate, term func(context.Context) error) {
				running.Go(func() { must(t, Lead(ctx, c, slog.New(slog.DiscardHandler), new(Health).Stalled, term)) })
				time.Sleep(4500 * time.Millisecond)
			}
			lead(one, first, func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(control.WriteGrace)
				ended = time.Now()
				return nil
			})
			lead(both, second, func(ctx context.Context) error {
				began = time.Now()
				<-ctx.Done()
				return nil
			})
			if first.cut.Store(cutOff); !cutOff {
				stopOne()
			}
			time.Sleep(time.Minute)
			stopBoth()
			running.Wait()
			if gap := began.Sub(ended); ended.IsZero() || gap < 0 || !cutOff && gap > 3*retryPeriod {
				t.Errorf("where the first is cut off (%v), the second leads %s after its last write", cutOff, gap)
			}
		})
	}
}
