package main

import (
	"time"

	"golang.org/x/sys/unix"
)

// The states in which a simulated GPU can have this process. It keeps them in a limit.
const (
	locked = 1<<50 + 1 + iota
	parked
)

func gpuState() uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_RTTIME, &limit)
	return limit.Cur
}

// isParked tells whether the process's memory is off the GPU, by the driver's doing or by its own.
func isParked() bool { return gpuState() == parked || sleeper.asleep.Load() }

// declareMemory tells a simulated GPU how many bytes this process uses now.
func declareMemory(bytes uint64) error {
	return unix.Setrlimit(unix.RLIMIT_RSS, &unix.Rlimit{Cur: 1<<50 + bytes, Max: unix.RLIM_INFINITY})
}

// resetMemory makes a simulated GPU go by FAAS_SLICE_SIMULATED_MEMORY again.
func resetMemory() error {
	return unix.Setrlimit(unix.RLIMIT_RSS, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY})
}

// useGPU burns CPU, which a simulated GPU takes for its own work, and stands still while it is held, as a CUDA call would.
func useGPU(ms float64) (held bool) {
	for ; ms > 0; ms-- {
		for ; gpuState() == locked || gpuState() == parked; held = true {
			time.Sleep(time.Millisecond)
		}
		burn(1)
	}
	return held
}
