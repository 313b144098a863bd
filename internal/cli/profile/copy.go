package profile

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const pollInterval = 250 * time.Millisecond

// noRoomError means that no GPU has room for a copy of one size. That size is skipped, and the other sizes are still
// measured.
type noRoomError string

func (e noRoomError) Error() string { return string(e) }

// measure deploys a temporary copy of the function on a slice with that share, measures it under load, and removes it.
// Whatever its share, the copy gets as much GPU memory as the function has now.
func (r *run) measure(
	ctx context.Context, share slice.Share, reportProgress progressFunc,
) (measured v1.MeasuredSlice, err error) {
	reportProgress(0, "starting a copy")
	name := strings.ToLower(fmt.Sprintf("%.40s-copy-%.10s", r.function.Name, rand.Text()))
	ref := function.Ref{Name: name, Namespace: r.function.Namespace}
	size := slice.Size{Compute: share, Memory: r.function.Slice.On(r.card.Memory).Memory}
	needsKey := r.needsKey(ctx, ref)
	// The removal is deferred before the request is sent, because an interrupted request may still create the copy.
	defer r.remove(ctx, ref)
	request := overview.CopyRequest{Name: ref.Name, Size: size, GPUModel: r.card.Model}
	if _, err := r.provider.Do(ctx, http.MethodPost, functionRoute(r.function.Ref, "copies"), request); err != nil {
		return measured, fmt.Errorf("the copy is refused: %w", err)
	}
	defer r.keepAlive(ctx, ref)()
	started, err := r.awaitReady(ctx, ref)
	if err != nil {
		return measured, err
	}

	call := r.Call
	if needsKey {
		defer r.revokeKey(ctx, ref)
		call, err = r.callWithKey(ctx, ref)
		if err != nil {
			return measured, err
		}
	}

	measured.ComputeThousandths = int32(share)
	measured.Loads, err = r.measureLoads(ctx, call, r.provider.URL+"/function/"+ref.String(), reportProgress)
	if err == nil {
		reportProgress(0.9, "reading its memory")
		pause.For(ctx, r.memoryLag)
	}
	fleet, fleetErr := r.provider.Fleet(ctx, ref.String())
	if fleetErr != nil {
		return measured, fleetErr
	}
	replicas := fleet.ReplicasOf(ref)
	status, exists := fleet.Function(ref)
	// i is negative if the replica that was measured is gone, which means that it was preempted.
	i := slices.IndexFunc(replicas, func(o overview.Replica) bool {
		return o.Created.Equal(started.Created) && o.State != overview.Stopping
	})
	switch {
	case exists && i < 0:
		return measured, noRoomError("the copy gave its room to a function that needed it")
	case err != nil && exists && (status.State == function.Failing || replicas[i].Restarts > 0):
		return measured, fmt.Errorf("%w; its status: %s", err, plain.Text(status.Message))
	case err != nil:
		return measured, err
	case !exists:
		return measured, errRemoved
	default:
		measured.PeakMemoryBytes = int64(replicas[i].PeakMemory)
		return measured, nil
	}
}

var errRemoved = fmt.Errorf("the copy was removed, by hand or for lack of word from this command for %s",
	function.CopyLease)

// keepAlive renews the copy's lease until stop is called. If this process dies, the lease expires and the provider
// removes the copy.
func (r *run) keepAlive(ctx context.Context, ref function.Ref) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for pause.For(ctx, function.CopyLease/4) {
			// One failed renewal is harmless, since there are several within each lease.
			_, _ = r.provider.Do(ctx, http.MethodPut, functionRoute(ref, "lease"), nil)
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

// awaitReady waits until the copy's one replica is ready on the chosen GPU model, and returns that replica.
func (r *run) awaitReady(ctx context.Context, ref function.Ref) (overview.Replica, error) {
	for ; ctx.Err() == nil; pause.For(ctx, pollInterval) {
		fleet, err := r.provider.Fleet(ctx, ref.String())
		if err != nil {
			return overview.Replica{}, err
		}
		status, exists := fleet.Function(ref)
		replicas := fleet.ReplicasOf(ref)
		switch {
		case !exists:
			return overview.Replica{}, errRemoved
		case status.State == function.Waiting:
			return overview.Replica{}, noRoomError("it " + cmp.Or(status.WhyWaiting, "waits"))
		case status.State == function.Failing || status.State == function.Invalid:
			return overview.Replica{}, fmt.Errorf("the copy does not start: %s", plain.Text(status.Message))
		case status.State != function.Ready || len(replicas) != 1 || replicas[0].State != overview.Ready:
		case fleet.GPU(replicas[0].Booking.GPUs.First()).Model != r.card.Model:
			return overview.Replica{},
				noRoomError("the only room is on another model, " + fleet.GPU(replicas[0].Booking.GPUs.First()).Model)
		default:
			return replicas[0], nil
		}
	}
	return overview.Replica{}, ctx.Err()
}

// remove deletes a copy, and waits until its room on the GPU is free for the next copy. Errors are dropped, because the
// provider removes the copy anyway once its lease expires.
func (r *run) remove(ctx context.Context, ref function.Ref) {
	deleteCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	request := types.DeleteFunctionRequest{FunctionName: ref.Name, Namespace: ref.Namespace}
	if _, err := r.provider.Do(deleteCtx, http.MethodDelete, "/system/functions", request); err != nil {
		return
	}
	ctx, cancel = context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; pause.For(ctx, pollInterval) {
		if fleet, err := r.provider.Fleet(ctx, ref.String()); err != nil || len(fleet.ReplicasOf(ref)) == 0 {
			return
		}
	}
}
