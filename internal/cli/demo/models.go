package demo

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// The machine on which the models take turns. The GPU holds about a quarter of them, and the host memory about half of
// those that park.
const (
	ModelsGPU        = "1x24Gi"
	ModelsParkMemory = "24Gi"
)

const (
	// modelCallsPerSecond is the rate of the calls to all the models together.
	modelCallsPerSecond = 6
	// modelSkew is the exponent of the Zipf distribution by which the calls are spread over the models.
	modelSkew = 1.5
	// modelWork is how long a model takes to answer a call.
	modelWork = 100 * time.Millisecond
)

// turnTaker is one of the models that take turns.
type turnTaker struct {
	name   string
	memory slice.Bytes
	// loadTime is how long the model's process takes to start listening.
	loadTime time.Duration
	// parks says that the model gives way by being parked. Otherwise it is stopped.
	parks          bool
	callsPerSecond float64
}

// turnTakers returns the thirty models, from the most popular to the least. Size and the way of giving way follow cycles
// of different lengths, so that neither goes with popularity or with the other. Load time grows with size, but not evenly.
func turnTakers() []turnTaker {
	names := strings.Fields(`chat embed code rerank speech vision ocr translate summary guard sql math voice caption
		detect depth music legal medical finance poetry tagger upscale sketch pose chem protein weather chess latin`)
	gibibytes := []slice.Bytes{4, 1, 6, 2, 3, 2, 5}
	models := make([]turnTaker, len(names))
	weights := 0.0
	for i, name := range names {
		size := gibibytes[i%len(gibibytes)]
		models[i] = turnTaker{
			name: name, memory: size * slice.GiB, parks: i%2 == 0,
			loadTime:       time.Duration(size)*200*time.Millisecond + time.Duration(i%3)*300*time.Millisecond,
			callsPerSecond: math.Pow(float64(i+1), -modelSkew),
		}
		weights += models[i].callsPerSecond
	}
	for i := range models {
		models[i].callsPerSecond *= modelCallsPerSecond / weights
	}
	return models
}

// deployment describes the model as a user would. One GPU is shared in one way only, and the models that park need time
// shares, so all of them have those.
func (m turnTaker) deployment() types.FunctionDeployment {
	labels := map[string]string{function.LabelMax: "1"}
	annotations := map[string]string{
		slice.KeySharing: string(slice.Temporal), slice.KeyRequest: "0.05", slice.KeyLimit: "1", slice.KeyMemory: m.memory.String(),
	}
	if m.parks {
		annotations[slice.KeyParkAfter] = "5m"
	} else {
		labels[function.LabelZero] = "true"
	}
	return types.FunctionDeployment{
		Service: m.name, Image: "host", EnvProcess: fmt.Sprintf("%s --load %s", sampleProcess(modelWork), m.loadTime),
		EnvVars: map[string]string{envSimulatedMemory: (m.memory * 3 / 4).String()},
		Labels:  &labels, Annotations: &annotations,
	}
}

// runModels deploys the models, and shows them under load until the time is up or the context ends. It does not wait for
// them to start, since a call to a model that is not loaded waits for that by itself.
func (d *Demo) runModels(ctx context.Context, load *traffic) error {
	models := turnTakers()
	for _, m := range models {
		if err := d.deploy(ctx, load.client, m.deployment()); err != nil {
			return fmt.Errorf("the models need a GPU of 6Gi or more, and %s was refused: %w", m.name, err)
		}
	}
	for _, m := range models {
		load.start(ctx, d.URL+"/function/"+m.name, m.callsPerSecond)
	}
	return d.showFrames(ctx, func() string { return describeWaits(load.recentTimes()) })
}

// describeWaits says what calls have waited, given how long each took from start to end.
func describeWaits(times []time.Duration) string {
	if len(times) == 0 {
		return "No call has been answered yet."
	}
	slices.Sort(times)
	wait := func(quantile float64) time.Duration {
		return max(times[int(quantile*float64(len(times)-1))]-modelWork, 0).Round(10 * time.Millisecond)
	}
	return fmt.Sprintf("Of the last %d calls, half waited up to %s, 90%% up to %s, and the longest %s.",
		len(times), wait(0.5), wait(0.9), wait(1))
}
