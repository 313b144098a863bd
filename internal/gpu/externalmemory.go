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
	// externalMemoryThreshold is the most external memory that is ignored. External memory is GPU memory that programs
	// other than the replicas use. The threshold fits into Headroom, and covers the memory that the driver counts for
	// the GPU but for no process.
	externalMemoryThreshold = 256 * slice.MiB
	// externalMemoryGranularity is the unit that external memory is rounded up to, so that a desktop's small changes do
	// not show.
	externalMemoryGranularity = 128 * slice.MiB
	// samplesToConfirm is how many samples in a row must show a rise before the rise is reported. A single sample may
	// be wrong, because the GPU's total and its processes are not read at the same instant.
	samplesToConfirm = 3
	// peakRetention is how long a confirmed figure is still reported after the samples have fallen below it.
	peakRetention = 15 * time.Second
)

// ExternalMemory returns the memory of a GPU that is in use by anything but an MPS server or a replica. It starts from
// the GPU's own total, because NVML's list of compute processes leaves out a desktop's. isReplica may be nil.
func (d *Driver) ExternalMemory(uuid string, isReplica func(pid int) bool) (slice.Bytes, error) {
	external, err := d.externalMemory(uuid, func(pid int, _ slice.Bytes) bool { return isReplica != nil && isReplica(pid) })
	return roundExternalMemory(external), err
}

// externalMemory returns the GPU's used memory less that of the replicas and the MPS server, without rounding.
func (d *Driver) externalMemory(uuid string, isReplica func(pid int, used slice.Bytes) bool) (slice.Bytes, error) {
	memory, err := d.memory(uuid)
	if err != nil {
		return 0, fmt.Errorf("reading the memory of %s: NVML: %w", uuid, err)
	}
	external := memory.used()
	if external <= externalMemoryThreshold {
		return 0, nil
	}
	processes, err := d.Processes(uuid)
	if err != nil {
		return 0, err
	}
	for pid, used := range processes {
		if isReplica(pid, used) {
			external -= used
		} else if isMPSServer(pid) {
			external -= min(used, Headroom)
		}
	}
	return external, nil
}

func roundExternalMemory(external slice.Bytes) slice.Bytes {
	if external <= externalMemoryThreshold {
		return 0
	}
	return (external + externalMemoryGranularity - 1) / externalMemoryGranularity * externalMemoryGranularity
}

func isMPSServer(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	// The kernel keeps 15 bytes of a program's name.
	name, err := proc.Comm()
	return err == nil && strings.HasPrefix(name, serverProgramName[:15])
}

// ExternalMemoryMeter measures the memory of one GPU that programs other than the replicas use, and smooths the figure over
// time. It is not safe for concurrent use.
type ExternalMemoryMeter struct {
	driver *Driver
	uuid   string
	// replicaPIDs marks the processes that have been seen to belong to a replica. A replica that is being stopped is no
	// longer a tenant, but its memory is still booked and so must not count as external.
	replicaPIDs map[int]bool
	// recent has the last samplesToConfirm samples, the oldest first.
	recent []memorySample
	// confirmed has the minimum of each run of samplesToConfirm samples within peakRetention, the oldest first.
	confirmed []memorySample
	// external is the figure that Read last returned.
	external slice.Bytes
}

type memorySample struct {
	at       time.Time
	external slice.Bytes
}

// NewExternalMemoryMeter returns a meter for the GPU with the given UUID.
func NewExternalMemoryMeter(driver *Driver, uuid string) *ExternalMemoryMeter {
	return &ExternalMemoryMeter{driver: driver, uuid: uuid}
}

// Read returns the smoothed external memory. It first takes a new sample, unless the last one is under a second old. It
// calls snapshot to learn the GPU's replicas.
func (m *ExternalMemoryMeter) Read(now time.Time, snapshot func() TenantSnapshot) slice.Bytes {
	if n := len(m.recent); n > 0 && now.Sub(m.recent[n-1].at) < time.Second {
		return m.external
	}
	watch := snapshot()
	if len(m.recent) > 0 && anyTenantParkingOrWaking(watch) {
		return m.external
	}
	external, err := m.sample(watch)
	if err != nil {
		return m.external // Driver.Fault and the enforcer already report a GPU that does not answer.
	}
	m.recent = append(m.recent[max(len(m.recent)+1-samplesToConfirm, 0):], memorySample{at: now, external: external})
	for _, sample := range m.recent {
		external = min(external, sample.external)
	}
	// The meter's first samples count at once, so that no replica is placed in that memory. They are not retained as
	// peaks, because they may include the exiting replicas of an earlier provider.
	if len(m.recent) == samplesToConfirm {
		m.confirmed = append(m.confirmed, memorySample{at: now, external: external})
	}
	m.confirmed = slices.DeleteFunc(m.confirmed, func(sample memorySample) bool { return now.Sub(sample.at) > peakRetention })
	for _, sample := range m.confirmed {
		external = max(external, sample.external)
	}
	m.external = external
	return external
}

// anyTenantParkingOrWaking reports whether a tenant's memory is being moved to or from the host. NVML may then count
// that memory for the GPU but for no process.
func anyTenantParkingOrWaking(watch TenantSnapshot) bool {
	for _, tenant := range watch.Tenants {
		if tenant.Parking.InTransfer() {
			return true
		}
	}
	return false
}

// sample measures the external memory once.
func (m *ExternalMemoryMeter) sample(watch TenantSnapshot) (slice.Bytes, error) {
	replicaPIDs, measured := map[int]bool{}, map[string]slice.Bytes{}
	hasUnresolvablePIDs := false
	external, err := m.driver.externalMemory(m.uuid, func(pid int, used slice.Bytes) bool {
		id := watch.Owner(pid)
		measured[id] += used
		replicaPIDs[pid] = id != "" || m.replicaPIDs[pid]
		hasUnresolvablePIDs = hasUnresolvablePIDs || !replicaPIDs[pid] && isUnresolvablePID(pid)
		return replicaPIDs[pid]
	})
	if err != nil {
		return 0, err
	}
	m.replicaPIDs = replicaPIDs
	for id, tenant := range watch.Tenants {
		// A tenant is assumed to use all that it has booked if its processes cannot be identified, or if NVML gives no
		// size for them.
		used, listed := measured[id]
		if used == 0 && (listed || hasUnresolvablePIDs || tenant.Unreachable != "") {
			external -= bookedMemory(tenant)
		}
	}
	return roundExternalMemory(external), nil
}

// bookedMemory returns the GPU memory that is booked for a tenant in its present parking state.
func bookedMemory(tenant model.Tenant) slice.Bytes {
	if tenant.Parking.State == model.Parked {
		return tenant.Parking.Residual
	}
	return tenant.Booking.Memory
}
