package gpu

import "github.com/faas-slice/faas-slice/pkg/slice"

// residualMeter measures how much GPU memory a tenant's server frees when it parks itself.
type residualMeter struct {
	enforcer *Enforcer
	tenant   *tenantWorker
	// before is the memory that the tenant held before the call to park. Where that is unknown, it is all that is booked.
	before slice.Bytes
	// freeBefore is the GPU's free memory before the call. It counts only if freeKnown is true.
	freeBefore slice.Bytes
	freeKnown  bool
}

// newResidualMeter takes the readings from before the call to park.
func (e *Enforcer) newResidualMeter(tenant *tenantWorker) residualMeter {
	m := residualMeter{enforcer: e, tenant: tenant, before: tenant.Booking.Memory}
	if held, known := m.held(); known && tenant.seenAwake {
		m.before = held
	}
	memory, err := e.driver.memory(e.mps.UUID)
	m.freeBefore, m.freeKnown = memory.free, err == nil
	return m
}

// read returns what has been freed so far, and what is left.
func (m residualMeter) read() parkOutcome {
	held, known := m.held()
	if !known {
		held = m.estimate()
	}
	return parkOutcome{freed: max(m.before-held, 0), residual: min(held, m.tenant.Booking.Memory)}
}

// held returns the GPU memory of the tenant's processes. That is unknown if NVML fails, gives no size for one of them,
// or lists none of them while they may be hidden from the enforcer. On a simulated GPU, a process that declares no
// memory holds none.
func (m residualMeter) held() (held slice.Bytes, known bool) {
	driver := m.enforcer.driver
	processes, err := driver.Processes(m.enforcer.mps.UUID)
	if err != nil {
		return 0, false
	}
	mayBeHidden, lacksSize := m.tenant.Unreachable != "", false
	for pid, used := range processes {
		switch m.tenant.watch.Owner(pid) {
		case m.tenant.id:
			held += used
			lacksSize = lacksSize || used == 0
		case "":
			mayBeHidden = mayBeHidden || isUnresolvablePID(pid)
		}
	}
	return held, driver.Simulated || !lacksSize && (held > 0 || !mayBeHidden)
}

// estimate returns the tenant's booking less the rise in the whole GPU's free memory, and at least the size of a CUDA
// context. That errs on the high side, unless a neighbour frees memory at the same time. ExternalMemoryMeter then finds
// the difference, and keeps other replicas out of it.
func (m residualMeter) estimate() slice.Bytes {
	booked := m.tenant.Booking.Memory
	memory, err := m.enforcer.driver.memory(m.enforcer.mps.UUID)
	if err != nil || !m.freeKnown {
		return booked
	}
	freed := max(memory.free-m.freeBefore, 0) / slice.MiB * slice.MiB
	return max(booked-freed, slice.MinMemory)
}
