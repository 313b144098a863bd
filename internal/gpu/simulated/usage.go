package simulated

import (
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

func (d *device) GetComputeRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	var infos []nvml.ProcessInfo
	for _, p := range d.scans.processesOn(100*time.Millisecond, d.uuid) {
		if !p.parked() {
			infos = append(infos, nvml.ProcessInfo{Pid: uint32(p.pid), UsedGpuMemory: uint64(p.currentMemory())})
		}
	}
	return infos, nvml.SUCCESS
}

func (p process) parked() bool {
	if p.pipes != "" {
		return false
	}
	state, _ := Checkpoints{}.State(p.pid) // A process whose state cannot be read counts as running.
	return state == gpu.Checkpointed
}

func (*device) GetMPSComputeRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	return nil, nvml.SUCCESS
}

// cpuTimes records the total CPU seconds of each of a device's processes at one moment, by PID.
type cpuTimes struct {
	mu      sync.Mutex // guards both below
	at      time.Time
	seconds map[int]float64
}

// GetProcessUtilization reports each process's CPU utilization since the previous call as its GPU utilization.
func (d *device) GetProcessUtilization(uint64) ([]nvml.ProcessUtilizationSample, nvml.Return) {
	return d.sample(&d.cpu)
}

// deviceUtilization is the last measurement of the combined utilization of a device's processes.
type deviceUtilization struct {
	mu    sync.Mutex // guards all below
	cpu   cpuTimes
	rates nvml.Utilization
}

// GetUtilizationRates reports the processes' combined CPU utilization as the GPU's. It measures over at least half a
// second, because the kernel counts CPU time in coarse ticks.
func (d *device) GetUtilizationRates() (nvml.Utilization, nvml.Return) {
	u := &d.utilization
	u.mu.Lock()
	defer u.mu.Unlock()
	if time.Since(u.cpu.at) > time.Second/2 {
		samples, _ := d.sample(&u.cpu) // The only error means that there are no samples.
		u.rates.Gpu = 0
		for _, sample := range samples {
			u.rates.Gpu = min(u.rates.Gpu+sample.SmUtil, 100)
		}
	}
	return u.rates, nvml.SUCCESS
}

// sample returns the CPU utilization of each process since the baseline in cpu, and then moves the baseline to now.
func (d *device) sample(cpu *cpuTimes) ([]nvml.ProcessUtilizationSample, nvml.Return) {
	cpu.mu.Lock()
	defer cpu.mu.Unlock()
	var samples []nvml.ProcessUtilizationSample
	now, seconds := time.Now(), map[int]float64{}
	for _, p := range d.scans.processesOn(1500*time.Millisecond, d.uuid) {
		if proc, err := findProc(p.pid); err == nil {
			stat, _ := proc.Stat() // A process that has just exited counts as having used no CPU.
			seconds[p.pid] = stat.CPUTime()
		}
		if before, known := cpu.seconds[p.pid]; known && seconds[p.pid] > before {
			percent := min(100*(seconds[p.pid]-before)/now.Sub(cpu.at).Seconds(), 100)
			samples = append(samples, nvml.ProcessUtilizationSample{
				Pid: uint32(p.pid), TimeStamp: uint64(now.UnixMicro()), SmUtil: uint32(percent),
			})
		}
	}
	cpu.at, cpu.seconds = now, seconds
	if len(samples) == 0 {
		return nil, nvml.ERROR_NOT_FOUND
	}
	return samples, nvml.SUCCESS
}
