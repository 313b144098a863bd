package gpu

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/model"
)

// offGPUAfter is how long a tenant must have no process on the GPU before that is reported.
const offGPUAfter = 5 * time.Second

// absentTenants gives the IDs of the tenants that should have a process on the GPU, and are known to have none.
// Pids holds the GPU's processes by tenant, with those of no tenant under "".
func (w *Enforcer) absentTenants(watch Watch, pids map[string][]int) map[string]bool {
	if slices.ContainsFunc(pids[""], isForeignPID) {
		return nil
	}
	absent := map[string]bool{}
	for id, tenant := range watch.Tenants {
		if len(pids[id]) > 0 || tenant.Unreachable != "" || tenant.Parking.State != model.Awake {
			continue
		}
		owns := func(pid int) bool { return watch.Owner(pid) == id }
		absent[id] = !w.driver.Simulated || w.driver.KeptOff != nil && slices.ContainsFunc(w.driver.KeptOff(w.mps.UUID), owns)
	}
	return absent
}

// isForeignPID tells whether NVML has named a process by a number that means nothing here, as it does from another
// PID namespace. That process could be any tenant's.
func isForeignPID(pid int) bool { return errors.Is(unix.Kill(pid, 0), unix.ESRCH) }

// notePresence brings OffGPU up to date, and tells whether it has changed. The caller holds the enforcer's lock.
func (s *seat) notePresence(now time.Time, absent bool) (changed bool) {
	if !absent {
		s.present = now
	}
	before := s.OffGPU
	s.OffGPU = now.Sub(s.present) >= offGPUAfter
	return s.OffGPU != before
}
