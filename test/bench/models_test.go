package bench_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
	"github.com/faas-slice/faas-slice/internal/testing/workload"
	"github.com/faas-slice/faas-slice/pkg/slice"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var modelsFor = flag.Duration("models-for", 4*time.Minute, "how long the benchmarks of many models send calls for")

// Eight models fit on the GPU of these benchmarks.
const modelMemory, gpuMemory = 2 * slice.GiB, 16 * slice.GiB

func modelName(i int) string { return fmt.Sprintf("m%03d", i) }

// deployModels starts a provider with one GPU, and deploys that many models with the settings.
func deployModels(b *testing.B, count int, settings []string, flags ...string) *harness.Local {
	p := harness.StartLocal(b, binaries, b.TempDir(), append(flags, "--simulate-gpus", "1x"+gpuMemory.String())...)
	memory := []string{slice.KeyMemory + "=" + modelMemory.String(), "FAAS_SLICE_SIMULATED_MEMORY=" + modelMemory.String()}
	for i := range count {
		p.MustDeploy(b, p.Function(modelName(i), slices.Concat(memory, settings)...))
	}
	return p
}

// patientClient leaves it to the provider to give up on a call.
var patientClient = &http.Client{Timeout: 20 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// stream reads one of the test function's streams to its end, and returns when its first line came.
func stream(ctx context.Context, p *harness.Local, name string, lasts time.Duration) (began time.Time, err error) {
	url := fmt.Sprintf("%s/function/%s/stream?seconds=%.3f", p.URL, name, lasts.Seconds())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return began, err
	}
	response, err := patientClient.Do(request)
	if err != nil {
		return began, err
	}
	defer response.Body.Close()
	body := bufio.NewReader(response.Body)
	first, _ := body.ReadString('\n') // An error here shows in the check of the stream's end.
	began = time.Now()
	rest, err := io.ReadAll(body)
	if text := first + string(rest); err != nil || !strings.HasSuffix(text, "\nend\n") {
		return began, fmt.Errorf("%s: %s, %q, %v", name, response.Status, strings.ReplaceAll(text, "token\n", ""), err) //nolint:errorlint // It may be nil.
	}
	return began, nil
}

// replay makes each call when it is due, and returns the time from then to its first line. A call that fails, or whose
// stream is cut short, fails the benchmark.
func replay(b *testing.B, p *harness.Local, calls []workload.Call) workload.Waits {
	waits, errs, start := make(workload.Waits, len(calls)), make([]error, len(calls)), time.Now()
	var open sync.WaitGroup
	for i, call := range calls {
		due := start.Add(call.At)
		time.Sleep(time.Until(due))
		open.Go(func() {
			began, err := stream(b.Context(), p, modelName(call.Model), call.Lasts)
			waits[i], errs[i] = began.Sub(due), err
		})
	}
	open.Wait()
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) > 0 {
		b.Errorf("%d of %d calls failed, first:\n%v", len(errs), len(calls), errors.Join(errs[:min(len(errs), 3)]...))
	}
	return waits
}

// BenchmarkModelsAgainstLRU serves 40 models in room for 8. One provider stops them and another parks them, side by side
// and once for each seed. The targets are no failed call, and a mean wait within 1.2 times ideal LRU's.
func BenchmarkModelsAgainstLRU(b *testing.B) {
	const (
		models, seeds, target = 40, 3, 1.2
		// Parking moves the same bytes as waking, which takes an H100 about this long for a small model.
		load, transfer = 2 * time.Second, 600 * time.Millisecond
		warmUp         = 30 * time.Second
	)
	// At this rate about five of the eight models on the GPU are busy or loading.
	traffic := workload.Traffic{Models: models, Rate: 0.5, Length: *modelsFor, Shortest: time.Second, Longest: 20 * time.Second}
	calls := make([][]workload.Call, seeds)
	for seed := range calls {
		// The warm-up calls each model once, eight at a time and the most popular last, so that all can be parked.
		for i := range models {
			calls[seed] = append(calls[seed], workload.Call{At: time.Duration(i/8) * 5 * time.Second, Model: models - 1 - i})
		}
		for _, call := range traffic.Steady(uint64(seed)) {
			call.At += warmUp
			calls[seed] = append(calls[seed], call)
		}
	}

	startsSlowly := fmt.Sprint("-start-after=", load)
	variants := []struct {
		name     string
		model    workload.Model
		settings []string
		waits    [seeds]workload.Waits
	}{{
		name: "stopping", model: workload.Model{Memory: modelMemory, Load: load},
		settings: []string{startsSlowly, "com.openfaas.scale.zero=true"},
	}, {
		name: "parking", model: workload.Model{Memory: modelMemory, Load: load, Wake: transfer},
		settings: []string{
			startsSlowly, fmt.Sprint("-sleep-takes=", transfer), fmt.Sprint("-wake-takes=", transfer),
			slice.KeyParkAfter + "=15m", slice.KeyParkPath + "=/sleep", slice.KeyWakePath + "=/wake_up",
		},
	}}
	var runs []func()
	for i := range variants {
		for seed := range seeds {
			p := deployModels(b, models, variants[i].settings)
			runs = append(runs, func() { variants[i].waits[seed] = replay(b, p, calls[seed]).From(warmUp, calls[seed]) })
		}
	}
	var running sync.WaitGroup
	for _, run := range runs {
		running.Go(run)
	}
	running.Wait()

	idealMean := func(m workload.Model) float64 {
		var all workload.Waits
		for _, calls := range calls {
			waits := workload.IdealLRU(workload.Machine{GPUs: []slice.Bytes{gpuMemory}}, slices.Repeat([]workload.Model{m}, models), calls)
			all = append(all, waits.From(warmUp, calls)...)
		}
		return all.Mean().Seconds()
	}
	report(b, nil)
	for _, v := range variants {
		ours, ideal := slices.Concat(v.waits[:]...), idealMean(v.model)
		mean := ours.Mean().Seconds()
		b.Logf("%s: %d calls; mean wait %.2f s, ideal LRU's %.2f s, ratio %s; p99 %.1f s; longest %.1f s",
			v.name, len(ours), mean, ideal, against(b, mean/ideal, target), ours.P99().Seconds(), slices.Max(ours).Seconds())
		if v.model.Wake > 0 {
			v.model.Unload = transfer
			b.Logf("%s: an LRU that also waits for each park has %.2f s, ratio %.2f", v.name, idealMean(v.model), mean/idealMean(v.model))
		}
	}
}

// BenchmarkModelsBeyondHostMemory serves 200 models that park, with room for 8 on the GPU and for 10 in host memory.
// Each is called once, amid Zipf traffic. The target is that every call is answered.
func BenchmarkModelsBeyondHostMemory(b *testing.B) {
	const models, hostMemory = 200, 10 * modelMemory
	p := deployModels(b, models, []string{"-start-after=500ms", slice.KeyParkAfter + "=15m"}, "--park-memory", hostMemory.String())
	traffic := workload.Traffic{Models: models, Rate: 4, Length: *modelsFor / 4, Shortest: time.Second / 10, Longest: time.Second}
	calls := traffic.Steady(1)
	for i, model := range rand.New(rand.NewPCG(1, 0)).Perm(models) {
		calls = append(calls, workload.Call{At: traffic.Length * time.Duration(i) / models, Model: model, Lasts: traffic.Shortest})
	}
	slices.SortFunc(calls, func(a, b workload.Call) int { return cmp.Compare(a.At, b.At) })

	done := make(chan workload.Waits)
	go func() { done <- replay(b, p, calls) }()
	var waits workload.Waits
	mostParked := 0
	for waits == nil {
		select {
		case waits = <-done:
		case <-time.After(time.Second / 2):
			mostParked = max(mostParked, parkedProcesses(b, p))
		}
	}
	report(b, map[string]float64{
		"calls": float64(len(calls)), "most-parked": float64(mostParked),
		"s-mean-wait": waits.Mean().Seconds(), "s-longest-wait": slices.Max(waits).Seconds(),
	})
	if mostParked == 0 || slice.Bytes(mostParked)*modelMemory > hostMemory {
		b.Errorf("up to %d replicas of %s were parked in %s", mostParked, modelMemory, hostMemory)
	}
}

// parkedProcesses counts the provider's children that the simulated driver has checkpointed.
func parkedProcesses(b *testing.B, p *harness.Local) (parked int) {
	all, err := procfs.AllProcs()
	harness.Must(b, err)
	for _, proc := range all {
		stat, err := proc.Stat()
		if err != nil || stat.PPID != p.PID || stat.State == "Z" {
			continue // The process has ended, or is not a replica.
		}
		if state, _ := (simulated.Checkpoints{}).State(proc.PID); state == gpu.Checkpointed {
			parked++
		}
	}
	return parked
}

// BenchmarkModelsInTurn lets the calls A B A A C A B C wait while a fourth model has the only room. The target is that
// they take three loads.
func BenchmarkModelsInTurn(b *testing.B) {
	p := harness.StartLocal(b, binaries, b.TempDir(), "--simulate-gpus", "1x16Gi")
	starts := filepath.Join(b.TempDir(), "starts")
	for _, name := range []string{"a", "b", "c", "holder"} {
		d := p.Function(name, slice.KeyMemory+"=10Gi", "com.openfaas.scale.zero=true", "-start-after=500ms", "STARTS="+starts)
		d.EnvProcess = fmt.Sprintf(`sh -c 'echo %s >>"$STARTS"; exec "$0"' %s`, name, d.EnvProcess)
		p.MustDeploy(b, d)
		p.Call(b, name)
	}

	var open sync.WaitGroup
	defer open.Wait()
	holding, release := context.WithCancel(b.Context())
	defer release()
	open.Go(func() { _, _ = stream(holding, p, "holder", time.Hour) }) // It ends with an error when it is released.
	p.AwaitSum(b, 1, "faas_slice_replica_inflight")
	harness.Must(b, os.Remove(starts))
	for i, name := range strings.Fields("a b a a c a b c") {
		open.Go(func() {
			if _, err := stream(b.Context(), p, name, time.Second/2); err != nil {
				b.Error(err)
			}
		})
		p.AwaitSum(b, float64(i+1), "faas_slice_function_waiting_calls")
	}
	release()
	open.Wait()

	text, err := os.ReadFile(starts)
	harness.Must(b, err)
	loads := strings.Fields(string(text))
	report(b, map[string]float64{"loads": float64(len(loads))})
	if len(loads) != 3 {
		b.Errorf("the loads were %v, and the target is three", loads)
	}
}
