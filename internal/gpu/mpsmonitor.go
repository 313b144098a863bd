package gpu

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// clientRecheckInterval is how often processes that are known to be MPS clients are looked up again, unless the daemon
// has restarted. The interval is long because every query to MPS starts a process.
const clientRecheckInterval = 10 * time.Second

// mpsMonitor finds the spatial replicas on one GPU that run outside MPS. CUDA silently lets a process that cannot reach
// the MPS daemon run with no limit at all. The monitor also runs the GPU's faultRecovery. It is not safe for concurrent use.
type mpsMonitor struct {
	driver *Driver
	mps    MPS

	// lastQueried is when the daemon was last asked for its clients.
	lastQueried time.Time
	// knownClients maps each process that has been seen as an MPS client to the ID of its replica.
	knownClients map[int]string
	// suspects are the replicas' processes that were not MPS clients at the last check.
	suspects map[int]bool
	// tenants are the GPU's tenants at this check.
	tenants map[string]model.Tenant
}

// run checks the GPU every second until the context ends. It calls snapshot to learn the GPU's current tenants.
func (m *mpsMonitor) run(ctx context.Context, log *slog.Logger, snapshot func() TenantSnapshot) {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	var (
		recovery = faultRecovery{mps: m.mps}
		// lastSpatial is when the GPU last had a spatial replica. The checks go on for a little longer than that, because
		// the replica may have left the MPS server in a fault.
		lastSpatial time.Time
		wasFailing  bool
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		watch := snapshot()
		m.tenants = watch.Tenants
		if hasSpatialTenant(watch) {
			lastSpatial = time.Now()
		}
		wasFaulted := recovery.faulted()
		if !wasFaulted && time.Since(lastSpatial) > 2*faultCheckInterval {
			continue
		}
		spatialOwner := func(pid int) string {
			if id := watch.Owner(pid); isSpatial(watch.Tenants[id]) {
				return id
			}
			return ""
		}
		violations, err := recovery.check(ctx, time.Now(), slices.Collect(maps.Keys(m.knownClients)), spatialOwner)
		// During a fault, the server's list of clients does not show which processes have joined MPS.
		if !recovery.faulted() {
			violations, err = m.checkMembership(ctx, time.Now(), spatialOwner)
		} else if !wasFaulted {
			log.Error("the MPS server has met a fatal GPU fault, so its replicas are restarted",
				"lastLines", m.mps.LastLogLines(quotedLogLines))
		}
		if err != nil && !wasFailing && ctx.Err() == nil {
			log.Error("replicas cannot be checked for having joined MPS", "error", err)
		}
		wasFailing = err != nil
		for _, violation := range violations {
			watch.Stop(violation)
		}
	}
}

func isSpatial(tenant model.Tenant) bool { return tenant.Booking.Mode == slice.Spatial }

// mayLeaveGPU tells whether a tenant's own server is parking it, has parked it or is waking it.
func mayLeaveGPU(tenant model.Tenant) bool {
	return tenant.Booking.ParksByPath && (tenant.Parking.IsSavingOrParked() || tenant.Parking.State == model.Waking)
}

func hasSpatialTenant(watch TenantSnapshot) bool {
	for _, tenant := range watch.Tenants {
		if isSpatial(tenant) {
			return true
		}
	}
	return false
}

// checkMembership returns a violation for each process of a spatial replica that should be an MPS client and is not.
// A process should be a client if it is on the GPU now, or if it was a client earlier and is still alive. The second
// rule spares a replica that is parking itself, since its server may give up its CUDA context for that.
// The owner function returns the ID of the spatial replica that a process belongs to, or "".
func (m *mpsMonitor) checkMembership(ctx context.Context, now time.Time, owner func(pid int) string) ([]Violation, error) {
	onGPU, err := m.driver.Processes(m.mps.UUID)
	if err != nil {
		return nil, err
	}
	expectedClients := map[int]string{}
	processesChanged := false
	for pid := range onGPU {
		if replica := owner(pid); replica != "" {
			expectedClients[pid] = replica
			processesChanged = processesChanged || m.knownClients[pid] != replica
		}
	}
	for pid, replica := range m.knownClients {
		if expectedClients[pid] == "" && owner(pid) == replica && !mayLeaveGPU(m.tenants[replica]) {
			expectedClients[pid] = replica
			processesChanged = true
		}
	}
	if len(expectedClients) == 0 || !processesChanged && m.lastQueryIsCurrent(now) {
		m.knownClients = expectedClients
		m.suspects = nil
		return nil, nil
	}

	clients, err := m.mps.Clients(ctx)
	// If the daemon is down it has no clients, and the check goes on with none. If the daemon is up but its reply
	// cannot be parsed, no replica is stopped.
	if err != nil && (ctx.Err() != nil || m.mps.Ping(ctx) == nil) {
		return nil, err
	}
	m.lastQueried = now
	return m.compareWithClients(expectedClients, clients), nil
}

// lastQueryIsCurrent reports whether the daemon's last list of clients is recent, comes from the daemon that runs now,
// and left no suspect to confirm.
func (m *mpsMonitor) lastQueryIsCurrent(now time.Time) bool {
	return len(m.suspects) == 0 && now.Sub(m.lastQueried) < clientRecheckInterval && !m.mps.startedAfter(m.lastQueried)
}

// compareWithClients returns a violation for each expected client that is missing from the daemon's clients for the
// second time in a row. Once is not enough, because an exiting process leaves NVML's list and MPS's at different times.
func (m *mpsMonitor) compareWithClients(expectedClients map[int]string, clients map[int]int) []Violation {
	var violations []Violation
	knownClients, suspects := map[int]string{}, map[int]bool{}
	for pid, replica := range expectedClients {
		_, isClient := clients[pid]
		wasClient := m.knownClients[pid] == replica
		if isClient || wasClient {
			knownClients[pid] = replica
		}
		if isClient {
			continue
		}
		suspects[pid] = true
		if !m.suspects[pid] {
			continue
		}
		reason := fmt.Sprintf("it used %s without joining MPS, so no limit held it; "+
			"let its processes keep the CUDA_MPS_ variables", m.mps.UUID)
		if wasClient {
			reason = fmt.Sprintf("it lost the MPS server of %s", m.mps.UUID)
		}
		cause := failure.Failure{Reason: failure.Other, Text: reason}
		violations = append(violations, Violation{PID: pid, Replica: replica, Failure: cause})
	}
	m.knownClients, m.suspects = knownClients, suspects
	return violations
}
