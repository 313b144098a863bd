package tenant

import (
	"crypto/sha256"
	"hash/crc32"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// simulatedDevice works on the CPU, because a simulated GPU reports a process's CPU time as GPU use. It has no SMs and
// no GPU memory.
type simulatedDevice struct{ data [sha256.Size]byte }

func (*simulatedDevice) smCount() int { return 0 }

// run first waits for as long as the simulated driver says that the process is paused, since no real driver blocks it.
func (d *simulatedDevice) run() (paused bool, err error) {
	for ; ; time.Sleep(time.Millisecond) {
		state, err := simulated.Checkpoints{}.State(0)
		if err != nil {
			return paused, err
		}
		if state == gpu.Running {
			break
		}
		paused = true
	}
	for range kernelRounds {
		d.data = sha256.Sum256(d.data[:])
	}
	return paused, nil
}

func (d *simulatedDevice) sum() (uint32, error) { return crc32.ChecksumIEEE(d.data[:]), nil }

func (*simulatedDevice) allocateUpTo(slice.Bytes) (slice.Bytes, bool, error) { return 0, false, nil }
