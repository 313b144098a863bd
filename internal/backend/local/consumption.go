package local

import (
	"context"
	"slices"
	"time"

	"github.com/openfaas/faas-provider/types"
	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// Consumption measures the CPU and host memory that a function's processes use, over a quarter of a second.
func (p *Provider) Consumption(ctx context.Context, ref function.Ref) (*types.FunctionUsage, error) {
	return p.measureProcesses(ctx, 250*time.Millisecond, func(r *replica) bool { return r.function.Ref == ref })
}

// measureProcesses adds up the CPU (in millicores, averaged over the window) and the resident memory of the processes
// of all matching replicas. A process that exits meanwhile is left out.
func (p *Provider) measureProcesses(
	ctx context.Context, window time.Duration, match func(*replica) bool,
) (*types.FunctionUsage, error) {
	owners := p.owners(match)
	usage := &types.FunctionUsage{}
	all, err := procfs.AllProcs()
	if err != nil || len(owners.byID) == 0 {
		return usage, err
	}
	before := map[procfs.Proc]float64{}
	for _, proc := range slices.DeleteFunc(all, func(proc procfs.Proc) bool { return owners.of(proc.PID) == "" }) {
		if stat, err := proc.Stat(); err == nil {
			before[proc] = cpuSeconds(stat)
		}
	}
	start := time.Now()
	if !pause.For(ctx, window) {
		return nil, ctx.Err()
	}
	for proc, seconds := range before {
		if stat, err := proc.Stat(); err == nil {
			usage.CPU += 1000 * (cpuSeconds(stat) - seconds) / time.Since(start).Seconds()
			usage.TotalMemoryBytes += float64(stat.ResidentMemory())
		}
	}
	return usage, nil
}

// cpuSeconds returns a process's CPU time including that of its exited children, because a watchdog that forks for each
// call does its work in those.
func cpuSeconds(stat procfs.ProcStat) float64 {
	const ticksPerSecond = 100
	return stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
}
