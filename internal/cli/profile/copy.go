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

const pollEvery = 250 * time.Millisecond

// noRoomError is why a size is left out, and the others go on.
type noRoomError string

func (e noRoomError) Error() string { return string(e) }

// measure is the life of one copy. It has all the memory that the function has now, whatever its share.
func (r *run) measure(ctx context.Context, share slice.Share, say func(part float64, doing string)) (measured v1.MeasuredSlice, err error) {
	say(0, "starting a copy")
	ref := function.Ref{Name: strings.ToLower(fmt.Sprintf("%.40s-copy-%.10s", r.function.Name, rand.Text())), Namespace: r.function.Namespace}
	size := slice.Size{Compute: share, Memory: r.function.Slice.On(r.card.Memory).Memory}
	// A request that is cut off may still take effect.
	defer r.remove(ctx, ref)
	if _, err := r.provider.Do(ctx, http.MethodPost, route(r.function.Ref, "copies"), overview.CopyRequest{Name: ref.Name, Size: size, GPUModel: r.card.Model}); err != nil {
		return measured, fmt.Errorf("the copy is refused: %w", err)
	}
	defer r.keepAlive(ctx, ref)()
	first, err := r.awaitReady(ctx, ref)
	if err != nil {
		return measured, err
	}

	measured.ComputeThousandths = int32(share)
	measured.Loads, err = r.climb(ctx, r.provider.URL+"/function/"+ref.String(), say)
	if err == nil {
		say(0.9, "reading its memory")
		pause.For(ctx, r.memoryLag)
	}
	fleet, unseen := r.provider.Fleet(ctx, ref.String())
	if unseen != nil {
		return measured, unseen
	}
	replicas := fleet.ReplicasOf(ref)
	status, there := fleet.Function(ref)
	switch i := slices.IndexFunc(replicas, func(o overview.Replica) bool { return o.Created.Equal(first.Created) && o.State != overview.Stopping }); {
	case there && i < 0:
		return measured, noRoomError("the copy gave its room to a function that needed it")
	case err != nil && there && (status.State == function.Failing || replicas[i].Restarts > 0):
		return measured, fmt.Errorf("%w; its status: %s", err, plain.Text(status.Message))
	case err != nil:
		return measured, err
	case !there:
		return measured, errRemoved
	default:
		measured.PeakMemoryBytes = int64(replicas[i].PeakMemory)
		return measured, nil
	}
}

var errRemoved = fmt.Errorf("the copy was removed, by hand or for lack of word from this command for %s", function.CopyLease)

// keepAlive renews a copy's lease until stop is called. If this process dies, the provider removes the copy by itself.
func (r *run) keepAlive(ctx context.Context, ref function.Ref) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for pause.For(ctx, function.CopyLease/4) {
			_, _ = r.provider.Do(ctx, http.MethodPut, route(ref, "lease"), nil) // The next may get through.
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

func (r *run) awaitReady(ctx context.Context, ref function.Ref) (overview.Replica, error) {
	for ; ctx.Err() == nil; pause.For(ctx, pollEvery) {
		fleet, err := r.provider.Fleet(ctx, ref.String())
		if err != nil {
			return overview.Replica{}, err
		}
		status, there := fleet.Function(ref)
		replicas := fleet.ReplicasOf(ref)
		switch {
		case !there:
			return overview.Replica{}, errRemoved
		case status.State == function.Waiting:
			return overview.Replica{}, noRoomError("it " + cmp.Or(status.WhyWaiting, "waits"))
		case status.State == function.Failing || status.State == function.Invalid:
			return overview.Replica{}, fmt.Errorf("the copy does not start: %s", plain.Text(status.Message))
		case status.State != function.Ready || len(replicas) != 1 || replicas[0].State != overview.Ready:
		case fleet.GPU(replicas[0].Booking.GPUs.First()).Model != r.card.Model:
			return overview.Replica{}, noRoomError("the only room is on another model, " + fleet.GPU(replicas[0].Booking.GPUs.First()).Model)
		default:
			return replicas[0], nil
		}
	}
	return overview.Replica{}, ctx.Err()
}

// remove deletes a copy, and waits until its room is free for the next. Where that fails, its lease runs out.
func (r *run) remove(ctx context.Context, ref function.Ref) {
	briefly, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if _, err := r.provider.Do(briefly, http.MethodDelete, "/system/functions", types.DeleteFunctionRequest{FunctionName: ref.Name, Namespace: ref.Namespace}); err != nil {
		return
	}
	ctx, cancel = context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; pause.For(ctx, pollEvery) {
		if fleet, err := r.provider.Fleet(ctx, ref.String()); err != nil || len(fleet.ReplicasOf(ref)) == 0 {
			return
		}
	}
}
