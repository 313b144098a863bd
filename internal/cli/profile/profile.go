// Package profile measures a deployed function on slices of several sizes, and names the best.
// It works through a provider's API alone. It may import the pure packages and remote, and no back end.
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
	// Name is "name" or "name.namespace".
	Name string
	Call Call
	Goal
	Sizes []slice.Share
	// Model, where set, is part of the name of the GPU to measure on.
	Model string
	// Window is how long each load lasts.
	Window time.Duration
	Apply  bool
}

// Goal is what the function should reach. A zero is no goal.
type Goal struct {
	// Latency bounds p99.
	Latency time.Duration
	// Rate is the calls a second of all replicas together.
	Rate float64
}

// run is one profile.
type run struct {
	Options
	provider *remote.Client
	progress *Progress
	function *function.Function
	card     model.GPU
	// memoryLag is how long the provider may take to show what a replica uses.
	memoryLag time.Duration
}

// Run measures, has the provider keep the results, and applies the best slice where that was asked for.
// An error may come with a report that has figures.
func Run(ctx context.Context, provider *remote.Client, o Options, progress *Progress) (Report, error) {
	r := &run{Options: o, provider: provider, progress: progress}
	code, err := r.find(ctx)
	if err != nil {
		return Report{}, err
	}
	result, skipped, err := r.measureAll(ctx)
	if err != nil {
		return Report{}, err
	}
	report := newReport(r.function, r.card, result, o.Goal)
	report.Skipped = skipped
	if _, err := provider.Do(ctx, http.MethodPut, route(r.function.Ref, "profile"), v1.FunctionProfileStatus{Code: code, Results: []v1.ProfileResult{result}}); err != nil {
		return report, fmt.Errorf("the results were not kept: %w", err)
	}
	if report.Best == nil {
		return report, fmt.Errorf("no slice that was measured keeps p99 within %s; raise --latency", o.Latency)
	}
	if o.Apply {
		if _, err := provider.Do(ctx, http.MethodPut, route(r.function.Ref, "slice"), report.resize()); err != nil {
			return report, fmt.Errorf("the slice was not applied: %w", err)
		}
		report.Applied = true
	}
	return report, nil
}

func route(ref function.Ref, below string) string {
	return "/system/function/" + url.PathEscape(ref.String()) + "/" + below
}

// find looks the function up, chooses the model of GPU, and gives the hash of the code that is about to be measured.
func (r *run) find(ctx context.Context) (code string, err error) {
	fleet, err := r.provider.Fleet(ctx, r.Name)
	if err != nil {
		return "", err
	}
	ref := function.ParseRef(r.Name, fleet.DefaultNamespace)
	deployed, found := fleet.Function(ref)
	if !found {
		return "", ref.NotFound()
	}
	if r.function, err = function.Parse(deployed.Deployment, fleet.Limits); err != nil || deployed.Code == "" {
		return "", fmt.Errorf("%s is invalid: %s", ref, plain.Text(deployed.Message))
	}
	if err := r.function.CheckSliced(); err != nil {
		return "", err
	}
	// An enforcer looks each second, and in a cluster its agent reports every two.
	if r.memoryLag = 3500 * time.Millisecond; fleet.Limits.OneMachine {
		r.memoryLag = 1200 * time.Millisecond
	}
	r.card, err = r.chooseCard(fleet)
	return deployed.Code, err
}

// chooseCard prefers the model that the function runs on, and then the one with the emptiest GPU.
func (r *run) chooseCard(fleet overview.Fleet) (model.GPU, error) {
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
		if all = append(all, gpu.GPU); placement.CouldHold([]model.GPU{gpu.GPU}, ask) == nil {
			fitting = append(fitting, gpu)
		}
	}
	if len(fitting) == 0 {
		err := cmp.Or(placement.CouldHold(all, ask), errors.New("finds none"))
		return model.GPU{}, fmt.Errorf("no GPU could hold a copy: it %s", strings.ReplaceAll(err.Error(), slice.KeyModel, "--gpu-model"))
	}
	return slices.MinFunc(fitting, func(a, b model.Usage) int {
		return cmp.Or(cmp.Compare(runsOn[b.Model], runsOn[a.Model]), cmp.Compare(a.Booked.Compute, b.Booked.Compute))
	}).GPU, nil
}

// measureAll takes one size at a time, so that no copy slows another.
func (r *run) measureAll(ctx context.Context) (result v1.ProfileResult, skipped []Skipped, err error) {
	defer r.progress.clear()
	result = v1.ProfileResult{GPUModel: r.card.Model, Simulated: r.card.Simulated, Mode: string(r.function.Slice.Mode)}
	for i, share := range r.Sizes {
		say := func(part float64, doing string) {
			r.progress.show((float64(i)+part)/float64(len(r.Sizes)), fmt.Sprintf("slice %s: %s", share, doing))
		}
		measured, err := r.measure(ctx, share, say)
		if why, noRoom := errors.AsType[noRoomError](err); noRoom {
			skipped = append(skipped, Skipped{ComputeThousandths: share, Reason: string(why)})
		} else if ctx.Err() != nil {
			return result, nil, errors.New("interrupted")
		} else if err != nil {
			return result, nil, fmt.Errorf("on a slice of %s, %w", share, err)
		} else {
			result.Slices = append(result.Slices, measured)
		}
	}
	if result.MeasuredAt = metav1.Now(); len(result.Slices) == 0 {
		return result, nil, fmt.Errorf("no size could be measured, as copies take only free room; free some, such as by scaling %s to 0. For %s: %s",
			r.function.Name, skipped[0].ComputeThousandths, skipped[0].Reason)
	}
	return result, skipped, nil
}
