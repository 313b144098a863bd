package simulated

import (
	"math"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// envMemory names the environment variable that sets how much GPU memory a process appears to use.
const envMemory = "FAAS_SLICE_SIMULATED_MEMORY"

// currentMemory returns the GPU memory that the process appears to use now. A process that has envMemory can change the
// amount while it runs: it sets its soft RLIMIT_LOCKS, which Linux does not enforce, to a number of bytes. With that
// limit unlimited, as it is by default, envMemory counts.
func (p process) currentMemory() slice.Bytes {
	var limit unix.Rlimit
	if p.memory == 0 || unix.Prlimit(p.pid, unix.RLIMIT_LOCKS, nil, &limit) != nil || limit.Cur > math.MaxInt64 {
		return p.memory
	}
	return slice.Bytes(limit.Cur)
}
