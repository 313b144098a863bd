// Package profile measures a deployed function on slices of several sizes, and recommends the best size. It measures
// temporary copies of the function, and works only through a provider's HTTP API.
package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Options say what to measure.
type Options struct {
	// Name is the function, as "name" or "name.namespace".
	Name string
	Call Call
	Goal
	// Sizes are the shares of a GPU to measure on.
	Sizes []slice.Share
	// Model, if set, restricts the measurement to a GPU whose model name contains it.
	Model string
	// Window is how long each level of concurrency is measured.
	Window time.Duration
	// Apply deploys the best size after measuring.
	Apply bool
}

// Goal is the performance that the function should reach. A zero field sets no goal.
type Goal struct {
	// Latency is the highest acceptable p99 latency.
	Latency time.Duration
	// Rate is the calls per second that all replicas together must serve.
	Rate float64
}

// run is the state of one profiling run.
type run struct {
	Options
	provider *remote.Client
	progress *Progress
	function *function.Function
	// card is a GPU of the model on which the copies are measured.
	card model.GPU
	// holdsRoom is whose room the user is advised to free: the function's own, unless it has no replica.
	holdsRoom string
	// memoryLag is how long the provider may take to report a replica's current use of GPU memory.
	memoryLag time.Duration
}

// Run measures the function, stores the results in the provider, and deploys the best size if o.Apply is set. The
// report may hold measurements even when an error is returned.
func Run(ctx context.Context, provider *remote.Client, o Options, progress *Progress) (Report, error) {
	r := &run{Options: o, provider: provider, progress: progress}
	code, err := r.prepare(ctx)
	if err != nil {
		return Report{}, err
	}
	result, skipped, err := r.measureAll(ctx)
	if err != nil {
		return Report{}, err
	}
	report := newReport(r.function, r.card, result, o.Goal)
	report.Skipped = skipped
	measured := v1.FunctionProfileStatus{Code: code, Results: []v1.ProfileResult{result}}
	if _, err := provider.Do(ctx, http.MethodPut, functionRoute(r.function.Ref, "profile"), measured); err != nil {
		return report, fmt.Errorf("the results were not kept: %w", err)
	}
	if report.Best == nil {
		return report, fmt.Errorf("no slice that was measured keeps p99 within %s; raise --latency", o.Latency)
	}
	if o.Apply {
		if _, err := provider.Do(ctx, http.MethodPut, functionRoute(r.function.Ref, "slice"), report.resize()); err != nil {
			return report, fmt.Errorf("the slice was not applied: %w", err)
		}
		report.Applied = true
	}
	return report, nil
}

func functionRoute(ref function.Ref, subresource string) string {
	return "/system/function/" + url.PathEscape(ref.String()) + "/" + subresource
}

// prepare looks the function up and chooses the GPU model. It returns the hash of the code that is about to be
// measured.
func (r *run) prepare(ctx context.Context) (code string, err error) {
	fleet, err := r.provider.Fleet(ctx, r.Name)
	if err != nil {
		return "", err
	}
	ref := function.ParseRef(r.Name, fleet.DefaultNamespace)
	deployed, found := fleet.Function(ref)
	if !found {
		return "", ref.NotFound()
	}
	r.function, err = function.Parse(deployed.Deployment, fleet.Limits)
	if err != nil || deployed.Code == "" {
		return "", fmt.Errorf("%s is invalid: %s", ref, plain.Text(deployed.Message))
	}
	if err := r.function.CheckSliced(); err != nil {
		return "", err
	}
	// An enforcer samples memory every second, and in a cluster its agent publishes the samples every two seconds.
	r.memoryLag = 3500 * time.Millisecond
	if fleet.Limits.OneMachine {
		r.memoryLag = 1200 * time.Millisecond
	}
	r.holdsRoom = ref.Name
	if len(fleet.ReplicasOf(ref)) == 0 {
		r.holdsRoom = "another function"
	}
	r.card, err = r.chooseGPU(fleet)
	return deployed.Code, err
}

// chooseGPU returns a GPU on which a copy could run. It prefers the model that most of the function's replicas run on,
// and then the GPU with the least compute booked.
func (r *run) chooseGPU(fleet overview.Fleet) (model.GPU, error) {
	runsOn := map[string]int{}
	for _, replica := range fleet.ReplicasOf(r.function.Ref) {
		if replica.Booking != nil {
			runsOn[fleet.GPU(replica.Booking.GPUs.First()).Model]++
		}
	}
	ask := *r.function.Slice
	ask.Model = cmp.Or(r.Model, ask.Model)
	var (
		fitting []model.Usage
		all     []model.GPU
	)
	for _, gpu := range fleet.GPUs {
		all = append(all, gpu.GPU)
		if placement.CouldEverFit([]model.GPU{gpu.GPU}, ask) == nil {
			fitting = append(fitting, gpu)
		}
	}
	if len(fitting) == 0 {
		err := cmp.Or(placement.CouldEverFit(all, ask), errors.New("finds none"))
		return model.GPU{}, fmt.Errorf("no GPU could hold a copy: it %s",
			strings.ReplaceAll(err.Error(), slice.KeyModel, "--gpu-model"))
	}
	return slices.MinFunc(fitting, func(a, b model.Usage) int {
		return cmp.Or(cmp.Compare(runsOn[b.Model], runsOn[a.Model]), cmp.Compare(a.Booked.Compute, b.Booked.Compute))
	}).GPU, nil
}

// measureAll measures the sizes one after another, so that no copy slows another.
func (r *run) measureAll(ctx context.Context) (result v1.ProfileResult, skipped []Skipped, err error) {
	defer r.progress.clear()
	result = v1.ProfileResult{GPUModel: r.card.Model, Simulated: r.card.Simulated, Mode: string(r.function.Slice.Mode)}
	for i, share := range r.Sizes {
		reportProgress := func(part float64, doing string) {
			r.progress.show((float64(i)+part)/float64(len(r.Sizes)), fmt.Sprintf("slice %s: %s", share, doing))
		}
		measured, err := r.measure(ctx, share, reportProgress)
		why, noRoom := errors.AsType[noRoomError](err)
		switch {
		case noRoom:
			skipped = append(skipped, Skipped{ComputeThousandths: share, Reason: string(why)})
		case ctx.Err() != nil:
			return result, nil, errors.New("interrupted")
		case err != nil:
			return result, nil, fmt.Errorf("on a slice of %s, %w", share, err)
		default:
			result.Slices = append(result.Slices, measured)
		}
	}
	result.MeasuredAt = metav1.Now()
	if len(result.Slices) == 0 {
		return result, nil, fmt.Errorf("no size could be measured, as copies take only free room; "+
			"free some, such as by scaling %s to 0. For %s: %s",
			r.holdsRoom, skipped[0].ComputeThousandths, skipped[0].Reason)
	}
	return result, skipped, nil
}
