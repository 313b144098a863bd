package tenant

import (
	"crypto/sha256"
	"hash/crc32"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// simulatedDevice works on the CPU, which a simulated GPU takes for its own use. It has no SMs and no GPU memory.
type simulatedDevice struct{ data [sha256.Size]byte }

func (*simulatedDevice) sms() int { return 0 }

// run waits by itself while it is held, since no driver makes it.
func (d *simulatedDevice) run() (held bool, err error) {
	for ; ; time.Sleep(time.Millisecond) {
		state, err := simulated.Checkpoints{}.State(0)
		if err != nil {
			return held, err
		}
		if state == gpu.Running {
			break
		}
		held = true
	}
	for range rounds {
		d.data = sha256.Sum256(d.data[:])
	}
	return held, nil
}

func (d *simulatedDevice) sum() (uint32, error) { return crc32.ChecksumIEEE(d.data[:]), nil }

func (*simulatedDevice) grab(slice.Bytes) (slice.Bytes, bool, error) { return 0, false, nil }
