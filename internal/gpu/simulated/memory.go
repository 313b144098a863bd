package simulated

import (
	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// envMemory names the environment variable that sets how much GPU memory a process appears to use on each
// of its GPUs.
const envMemory = "FAAS_SLICE_SIMULATED_MEMORY"

// memoryLimitBase is added to a number of bytes to give the value of RLIMIT_RSS that declares them. That tells the value
// from a limit which the process has inherited, as from a batch scheduler.
const memoryLimitBase = 1 << 50

// currentMemory returns the GPU memory that the process appears to use now. A process that has envMemory can change the
// amount while it runs, through its soft RLIMIT_RSS, which Linux does not enforce. With any other value there, envMemory
// counts.
func (p process) currentMemory() slice.Bytes {
	var limit unix.Rlimit
	if p.memory == 0 || unix.Prlimit(p.pid, unix.RLIMIT_RSS, nil, &limit) != nil || limit.Cur-memoryLimitBase >= memoryLimitBase {
		return p.memory
	}
	return slice.Bytes(limit.Cur - memoryLimitBase)
}
