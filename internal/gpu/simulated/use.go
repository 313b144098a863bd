package simulated

import (
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

func (d *device) GetComputeRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	var infos []nvml.ProcessInfo
	for _, p := range d.seen.within(100*time.Millisecond, d.uuid) {
		if !p.parked() {
			infos = append(infos, nvml.ProcessInfo{Pid: uint32(p.pid), UsedGpuMemory: uint64(p.memory)})
		}
	}
	return infos, nvml.SUCCESS
}

func (p process) parked() bool {
	if p.pipes != "" {
		return false
	}
	state, _ := Checkpoints{}.State(p.pid)
	return state == gpu.Checkpointed
}

func (*device) GetMPSComputeRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	return nil, nvml.SUCCESS
}

// cpuTimes are the CPU seconds of a device's processes, at one time.
type cpuTimes struct {
	mu      sync.Mutex // guards both below
	at      time.Time
	seconds map[int]float64
}

// GetProcessUtilization takes a process's use of the CPU, since it was last asked, for its use of the GPU.
func (d *device) GetProcessUtilization(uint64) ([]nvml.ProcessUtilizationSample, nvml.Return) {
	return d.sample(&d.cpu)
}

// busy is a device's last measure of all its processes together.
type busy struct {
	mu    sync.Mutex // guards all below
	cpu   cpuTimes
	rates nvml.Utilization
}

// GetUtilizationRates measures over no less than half a second, as CPU time comes in coarse ticks.
func (d *device) GetUtilizationRates() (nvml.Utilization, nvml.Return) {
	b := &d.busy
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.cpu.at) > time.Second/2 {
		samples, _ := d.sample(&b.cpu)
		b.rates.Gpu = 0
		for _, sample := range samples {
			b.rates.Gpu = min(b.rates.Gpu+sample.SmUtil, 100)
		}
	}
	return b.rates, nvml.SUCCESS
}

func (d *device) sample(cpu *cpuTimes) ([]nvml.ProcessUtilizationSample, nvml.Return) {
	cpu.mu.Lock()
	defer cpu.mu.Unlock()
	var samples []nvml.ProcessUtilizationSample
	now, seconds := time.Now(), map[int]float64{}
	for _, p := range d.seen.within(1500*time.Millisecond, d.uuid) {
		if proc, err := procfs.NewProc(p.pid); err == nil {
			stat, _ := proc.Stat()
			seconds[p.pid] = stat.CPUTime()
		}
		if before, known := cpu.seconds[p.pid]; known && seconds[p.pid] > before {
			percent := min(100*(seconds[p.pid]-before)/now.Sub(cpu.at).Seconds(), 100)
			samples = append(samples, nvml.ProcessUtilizationSample{Pid: uint32(p.pid), TimeStamp: uint64(now.UnixMicro()), SmUtil: uint32(percent)})
		}
	}
	if cpu.at, cpu.seconds = now, seconds; len(samples) == 0 {
		return nil, nvml.ERROR_NOT_FOUND
	}
	return samples, nvml.SUCCESS
}
