package gpu

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/model"
)

// offGPUReportDelay is how long a tenant must have no process on the GPU before its report says so.
const offGPUReportDelay = 5 * time.Second

// absentTenants returns the IDs of the tenants that should have a process on the GPU, and are known to have none. In
// pidsByTenant, the processes that belong to no tenant are listed under "".
func (e *Enforcer) absentTenants(watch TenantSnapshot, pidsByTenant map[string][]int) map[string]bool {
	if slices.ContainsFunc(pidsByTenant[""], isUnresolvablePID) {
		return nil
	}
	absent := map[string]bool{}
	for id, tenant := range watch.Tenants {
		if len(pidsByTenant[id]) > 0 || tenant.Unreachable != "" || tenant.Parking.State != model.Awake {
			continue
		}
		owns := func(pid int) bool { return watch.Owner(pid) == id }
		switch {
		case !e.driver.Simulated:
			absent[id] = true
		case e.driver.ProcessesWithoutContext != nil:
			// A simulated GPU misses some processes, so a tenant is absent only if it simulates a failure to use the GPU.
			absent[id] = slices.ContainsFunc(e.driver.ProcessesWithoutContext(e.mps.UUID), owns)
		}
	}
	return absent
}

// isUnresolvablePID reports whether a PID from NVML names no process here, as happens when NVML gives the PIDs of
// another PID namespace. Such a process could belong to any tenant.
func isUnresolvablePID(pid int) bool { return errors.Is(unix.Kill(pid, 0), unix.ESRCH) }

// updateOffGPU sets the report's OffGPU field once the tenant has been absent from the GPU for offGPUReportDelay, and
// clears it otherwise. It reports whether the field has changed. The caller holds Enforcer.mu.
func (w *tenantWorker) updateOffGPU(now time.Time, absent bool) (changed bool) {
	if !absent {
		w.lastPresent = now
	}
	before := w.OffGPU
	w.OffGPU = now.Sub(w.lastPresent) >= offGPUReportDelay
	return w.OffGPU != before
}
