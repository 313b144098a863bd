package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"
)

var (
	residualRow  = row{"path/residual", behaviour, "a spatial replica frees 1 GiB on its park-path, and what it still holds stays booked"}
	pathSameRow  = row{"path/same", behaviour, "after each of three wakes, the same process has the same data"}
	pathTimesRow = row{"path/times", note, "its first call, beside its own /wake_up and /sleep"}

	pathCheck = check{name: "path", rows: []row{residualRow, pathSameRow, pathTimesRow}, run: checkPath}
)

// keptMiB is how much a probe keeps on the GPU where its parking is measured.
const keptMiB = 1024

// keptData is a probe's answer about what it keeps.
type keptData struct {
	PID, Checksum             int
	SleepSeconds, WakeSeconds float64
	// took is how long the call took, with any wait for its replica.
	took time.Duration
}

func (k keptData) sameAs(other keptData) bool {
	return k.PID == other.PID && k.Checksum == other.Checksum
}

// askKept calls a probe that may first have to be woken or loaded.
func (b *bench) askKept(ctx context.Context, t tenant) (keptData, error) {
	start := time.Now()
	body, err := send(ctx, patientClient, http.MethodPost, b.at(t, "/kept"))
	if err != nil {
		return keptData{}, fmt.Errorf("%s: %w", t.name, err)
	}
	kept := keptData{took: time.Since(start)}
	err = json.Unmarshal(body, &kept)
	return kept, err
}

// fill has a probe keep keptMiB. It returns what the probe keeps, and its GPU memory once the provider has seen the rise.
func (b *bench) fill(ctx context.Context, t tenant) (kept keptData, gpuMiB float64, err error) {
	if _, err := call(ctx, b.at(t, fmt.Sprint("/keep?mib=", keptMiB))); err != nil {
		return kept, 0, fmt.Errorf("%s: %w", t.name, err)
	}
	// The provider looks once a second. The calls keep the probe awake until then.
	start := time.Now()
	err = await(ctx, t.name+"'s memory to show", func() (bool, error) {
		if kept, err = b.askKept(ctx, t); err != nil {
			return false, err
		}
		gpuMiB, err = b.metricMiB(ctx, t.series("gpu_memory_bytes"))
		return gpuMiB >= keptMiB || time.Since(start) > 3*time.Second, err
	})
	return kept, gpuMiB, err
}

// metricMiB reads a series of bytes, and gives 0 for one that is not there.
func (b *bench) metricMiB(ctx context.Context, series string) (float64, error) {
	bytes, _, err := b.findMetric(ctx, series)
	return bytes / (1 << 20), err
}

func checkPath(ctx context.Context, b *bench) error {
	t := probe("sleeper", "0.25", "4Gi")
	t.slice[keySharing], t.slice[keyPark] = "spatial", "1s"
	t.slice["faas-slice/park-path"], t.slice["faas-slice/wake-path"] = "/sleep?level=1", "/wake_up"
	t.override = []string{"FAAS_SLICE_SIMULATED_MEMORY=512Mi"} // On a simulated GPU this stands for its CUDA context.
	if err := b.startOnGPU(ctx, t); err != nil {
		return err
	}
	before, awakeMiB, err := b.fill(ctx, t)
	if err != nil {
		return err
	}
	var times []string
	same := true
	for i := range 3 {
		if err := b.awaitParked(ctx, t); err != nil {
			return err
		}
		if i == 0 {
			if err := b.compareResidual(ctx, t, awakeMiB); err != nil {
				return err
			}
		}
		after, err := b.askKept(ctx, t)
		if err != nil {
			return err
		}
		same = same && after.sameAs(before) && after.WakeSeconds > 0
		b.record(pathSameRow, same && i == 2, "process %d with checksum %d before; %d with %d after %d wakes",
			before.PID, before.Checksum, after.PID, after.Checksum, i+1)
		times = append(times, fmt.Sprintf("%.3f s (wake %.3f s, sleep %.3f s)", after.took.Seconds(), after.WakeSeconds, after.SleepSeconds))
	}
	b.record(pathTimesRow, true, "%s", strings.Join(times, ", "))
	return nil
}

// compareResidual compares a parked tenant's GPU memory with what is booked on its GPU, which has no other tenant.
func (b *bench) compareResidual(ctx context.Context, t tenant, awakeMiB float64) error {
	// The provider looks once a second, and would stop a tenant that holds more than is booked.
	if err := sleep(ctx, 1500*time.Millisecond); err != nil {
		return err
	}
	held, err := b.metricMiB(ctx, t.series("gpu_memory_bytes"))
	if err != nil {
		return err
	}
	booked, err := b.metricMiB(ctx, b.card.series("booked_memory_bytes"))
	if err != nil {
		return err
	}
	b.record(residualRow, awakeMiB-held >= 0.95*keptMiB && held > 0 && math.Abs(booked-held) <= 16,
		"it held %.0f MiB awake and %.0f MiB parked, with %.0f MiB booked", awakeMiB, held, booked)
	return nil
}
