package gpu

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// othersIgnored is how much memory may go unexplained. It fits into Headroom, and covers what the driver
	// counts for the card and for no process.
	othersIgnored = 256 * slice.MiB
	// othersStep is what the figure is rounded up to, so that a desktop's small changes do not show.
	othersStep = 128 * slice.MiB
	// The figure rises once othersConfirm samples in a row agree, since the card and its processes are not read at one
	// instant. It falls once it has been too high for othersLinger.
	othersConfirm = 3
	othersLinger  = 15 * time.Second
)

// HeldByOthers gives the memory of a card that is in use, and not by an MPS server or a process that ours names.
// It starts from the card's own total, since NVML's list of compute processes leaves out a desktop's. Ours may be nil.
func (d *Driver) HeldByOthers(uuid string, ours func(pid int) bool) (slice.Bytes, error) {
	held, err := d.unexplained(uuid, func(pid int, _ slice.Bytes) bool { return ours != nil && ours(pid) })
	return roundHeld(held), err
}

func (d *Driver) unexplained(uuid string, ours func(pid int, used slice.Bytes) bool) (slice.Bytes, error) {
	memory, err := d.memory(uuid)
	if err != nil {
		return 0, fmt.Errorf("reading the memory of %s: NVML: %w", uuid, err)
	}
	held := memory.used()
	if held <= othersIgnored {
		return 0, nil
	}
	processes, err := d.Processes(uuid)
	if err != nil {
		return 0, err
	}
	for pid, used := range processes {
		if ours(pid, used) {
			held -= used
		} else if isMPSServer(pid) {
			held -= min(used, Headroom)
		}
	}
	return held, nil
}

func roundHeld(held slice.Bytes) slice.Bytes {
	if held <= othersIgnored {
		return 0
	}
	return (held + othersStep - 1) / othersStep * othersStep
}

func isMPSServer(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	// The kernel keeps 15 bytes of a program's name.
	name, err := proc.Comm()
	return err == nil && strings.HasPrefix(name, serverName[:15])
}

// OthersMeter follows the memory that programs other than the replicas hold of one card, and steadies the figure.
// It is not safe for concurrent use.
type OthersMeter struct {
	driver *Driver
	uuid   string
	// replicas are the processes that have been seen as a tenant's. One that is being ended is no tenant any more,
	// but its memory is still booked.
	replicas map[int]bool
	// recent are the last few samples, and confirmed what each such run agreed on, the oldest first.
	recent, confirmed []heldSample
	held              slice.Bytes
}

type heldSample struct {
	at   time.Time
	held slice.Bytes
}

// NewOthersMeter makes the meter of a card.
func NewOthersMeter(driver *Driver, uuid string) *OthersMeter {
	return &OthersMeter{driver: driver, uuid: uuid}
}

// Read takes a sample, unless the last is under a second old, and gives the figure. Look gives the card's replicas.
func (m *OthersMeter) Read(now time.Time, look func() Watch) slice.Bytes {
	if n := len(m.recent); n > 0 && now.Sub(m.recent[n-1].at) < time.Second {
		return m.held
	}
	watch := look()
	if len(m.recent) > 0 && transferring(watch) {
		return m.held
	}
	held, err := m.sample(watch)
	if err != nil {
		return m.held // Fault and the enforcer each report a card that does not answer.
	}
	m.recent = append(m.recent[max(len(m.recent)+1-othersConfirm, 0):], heldSample{at: now, held: held})
	for _, sample := range m.recent {
		held = min(held, sample.held)
	}
	// The first samples count at once, so that nothing is placed in that memory. They do not linger,
	// since they may show an earlier provider's replicas on their way out.
	if len(m.recent) == othersConfirm {
		m.confirmed = append(m.confirmed, heldSample{at: now, held: held})
	}
	m.confirmed = slices.DeleteFunc(m.confirmed, func(sample heldSample) bool { return now.Sub(sample.at) > othersLinger })
	for _, sample := range m.confirmed {
		held = max(held, sample.held)
	}
	m.held = held
	return held
}

// transferring tells whether a tenant is being parked or woken. NVML may then count memory for the card and for no process.
func transferring(watch Watch) bool {
	for _, tenant := range watch.Tenants {
		if state := tenant.Parking.State; state == model.Saving || state == model.Waking {
			return true
		}
	}
	return false
}

func (m *OthersMeter) sample(watch Watch) (slice.Bytes, error) {
	replicas, measured := map[int]bool{}, map[string]slice.Bytes{}
	foreignPIDs := false
	held, err := m.driver.unexplained(m.uuid, func(pid int, used slice.Bytes) bool {
		id := watch.Owner(pid)
		measured[id] += used
		replicas[pid] = id != "" || m.replicas[pid]
		foreignPIDs = foreignPIDs || !replicas[pid] && isForeignPID(pid)
		return replicas[pid]
	})
	if err != nil {
		return 0, err
	}
	m.replicas = replicas
	for id, tenant := range watch.Tenants {
		// Where its processes cannot be told from a stranger's, or NVML gives them no size, it is taken to use what it has booked.
		used, listed := measured[id]
		if used == 0 && (listed || foreignPIDs || tenant.Unreachable != "") && tenant.Parking.State != model.Parked {
			held -= tenant.Booking.Memory
		}
	}
	return roundHeld(held), nil
}
