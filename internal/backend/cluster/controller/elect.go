package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/faas-slice/faas-slice/internal/control"
)

// A leader that is cut off from the API server ends its term within retryPeriod + renewDeadline of its last renewal.
// Its writes end within control.WriteGrace after that, which is still before the lease expires.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 8 * time.Second
	retryPeriod   = 2 * time.Second
)

// Lead runs term whenever this process holds the lock, until the context ends. A term's context ends with its lease.
// A term for which stalled returns an error gives up the lease, and this process stands again only once that term returns.
func Lead(
	ctx context.Context, lock resourcelock.Interface, log *slog.Logger, stalled func() error, term func(context.Context) error,
) error {
	for ctx.Err() == nil {
		var returned <-chan struct{}
		err := leadOnce(ctx, lock, func(lease context.Context) { returned = runTerm(lease, log, stalled, term) })
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-returned:
		}
	}
	return nil
}

// runTerm returns once the term makes no more writes: it has returned, or it has stalled and its writes have been cut off.
// The channel is closed when the term returns.
func runTerm(lease context.Context, log *slog.Logger, stalled func() error, term func(context.Context) error) <-chan struct{} {
	ctx, end := context.WithCancel(lease)
	defer end()
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		if err := term(ctx); ctx.Err() == nil {
			log.Error("the controller stopped, and stands for election again", "error", err)
		}
	}()
	for stalled() == nil {
		select {
		case <-returned:
			return returned
		case <-time.After(time.Second):
		}
	}
	end()
	time.Sleep(control.WriteGrace)
	log.Error("giving up the lease, since the control loop has stalled")
	return returned
}

// leadOnce waits until this process holds the lock, and keeps the lock until lead returns.
func leadOnce(ctx context.Context, lock resourcelock.Interface, lead func(lease context.Context)) error {
	// The lease is renewed until the term has made its last write, so the election has a context of its own.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(lease context.Context) { won <- lease },
			OnStoppedLeading: func() {},
		},
	})
	var running sync.WaitGroup
	defer release(ctx, lock)
	defer running.Wait()
	defer resign()
	if err != nil {
		return err
	}
	running.Go(func() { elector.Run(election) })

	select {
	case <-ctx.Done():
	case lease := <-won:
		lease, end := context.WithCancel(lease)
		defer end()
		defer context.AfterFunc(ctx, end)()
		lead(lease)
	}
	return nil
}

// release gives up the lease, so that the next leader need not wait for it to expire. The elector could release the
// lease itself, but would do so before the term's last writes are over.
func release(ctx context.Context, lock resourcelock.Interface) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryPeriod)
	defer cancel()
	if record, _, err := lock.Get(ctx); err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity = ""
		record.LeaseDurationSeconds = 1
		_ = lock.Update(ctx, *record) // If the update fails, the lease expires by itself.
	}
}
