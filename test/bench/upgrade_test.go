package bench_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// BenchmarkUpgrades upgrades a provider twenty times under load, and compares what it holds afterwards with what it held
// after one upgrade.
func BenchmarkUpgrades(b *testing.B) {
	const upgrades, callers, streamsPerUpgrade = 20, 8, 10
	p := harness.StartLocal(b, binaries, b.TempDir(), "--simulate-gpus", "2x16Gi")
	p.MustDeploy(b, p.Function("busy", "kubeshare/gpu_request=0.1", "com.openfaas.scale.min=10"))
	p.AwaitReady(b, "busy", 10)
	var calls, lost, longestCall atomic.Int64
	var longestUpgrade time.Duration

	// round ends with the provider at rest.
	round := func(upgrades int) (files int, memoryMiB float64) {
		ctx, stop := context.WithCancel(b.Context())
		var calling sync.WaitGroup
		for range callers {
			calling.Go(func() {
				for ctx.Err() == nil {
					began := time.Now()
					_, err := p.TryCall(b.Context(), "busy?sleep=5ms")
					longestCall.Store(max(longestCall.Load(), int64(time.Since(began))))
					calls.Add(1)
					if err != nil {
						lost.Add(1)
					}
				}
			})
		}
		var streams []*harness.Duplex
		for range upgrades {
			for range streamsPerUpgrade {
				streams = append(streams, p.OpenDuplex(b, "busy"))
			}
			time.Sleep(time.Second)
			began := time.Now()
			p.Upgrade(b)
			longestUpgrade = max(longestUpgrade, time.Since(began))
		}
		time.Sleep(time.Second)
		for _, stream := range streams {
			if stream.Close() != nil {
				lost.Add(1)
			}
		}
		stop()
		calling.Wait()
		harness.CloseConnections()
		p.AwaitOldProvidersGone(b)
		time.Sleep(5 * time.Second)
		return p.Footprint(b)
	}
	filesBefore, memoryBefore := round(1)
	files, memory := round(upgrades)

	restarts := len(p.Logs(b, "name=busy")) - 10
	b.Logf("%d calls; %d files and %.1f MiB after one upgrade, and %d and %.1f after %d more", calls.Load(), filesBefore, memoryBefore, files, memory, upgrades)
	b.ReportMetric(float64(files)/float64(filesBefore), "files-ratio")
	b.ReportMetric(memory/memoryBefore, "memory-ratio")
	b.ReportMetric(longestUpgrade.Seconds()*1000, "longest-upgrade-ms")
	b.ReportMetric(time.Duration(longestCall.Load()).Seconds()*1000, "longest-call-ms")
	if lost.Load() > 0 || restarts != 0 || files > filesBefore*11/10 || memory > memoryBefore*1.2 {
		b.Errorf("%d calls were lost and %d replicas restarted; the target is none, with files and memory level", lost.Load(), restarts)
	}
}

// BenchmarkShutdown compares the cost of SIGTERM for each of 1,000 replicas with that for each of 250.
func BenchmarkShutdown(b *testing.B) {
	for name, settings := range map[string][]string{"cpu": nil, "spatial": {"kubeshare/gpu_request=0.02", "kubeshare/gpu_mem=512Mi"}} {
		b.Run(name, func(b *testing.B) {
			fewSeconds, fewMiB := shutDown(b, 250, settings)
			seconds, memoryMiB := shutDown(b, 1000, settings)
			b.Logf("250 replicas: %.2f s, %.0f MiB; 1,000: %.2f s, %.0f MiB", fewSeconds, fewMiB, seconds, memoryMiB)
			timeRatio, memoryRatio := seconds/fewSeconds/4, memoryMiB/fewMiB/4
			b.ReportMetric(timeRatio, "time-per-replica-ratio")
			b.ReportMetric(memoryRatio, "memory-per-replica-ratio")
			// A cost that grows with the square of the count gives 4.
			if timeRatio > 1.5 || memoryRatio > 1.5 {
				b.Errorf("each of 1,000 replicas costs %.2f times the time and %.2f times the memory; the target is 1, give or take noise", timeRatio, memoryRatio)
			}
		})
	}
}

// shutDown returns how long a provider with so many replicas takes to exit, and the most memory that it holds meanwhile.
func shutDown(b *testing.B, replicas int, settings []string) (seconds, peakMiB float64) {
	const perFunction = 25
	p := harness.StartLocal(b, binaries, b.TempDir(), "--simulate-gpus", fmt.Sprint(replicas/perFunction, "x16Gi"))
	for i := range replicas / perFunction {
		name := fmt.Sprint("f", i)
		p.MustDeploy(b, p.Function(name, append(settings, fmt.Sprint("com.openfaas.scale.min=", perFunction))...))
		p.AwaitReady(b, name, perFunction)
	}
	began := time.Now()
	if code := p.Signal(syscall.SIGTERM); code != 0 {
		b.Fatalf("the provider exited with %d", code)
	}
	return time.Since(began).Seconds(), p.PeakMiB()
}
