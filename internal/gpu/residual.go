package gpu

import "github.com/faas-slice/faas-slice/pkg/slice"

// residualMeter measures how much GPU memory a tenant's server frees when it parks itself. One residual is booked on all
// of a tenant's GPUs, so the meter goes by the fullest.
type residualMeter struct {
	cards []cardMeter
	// before is the memory that the tenant held before the call to park. Where that is unknown, it is all that is booked.
	before slice.Bytes
}

// cardMeter measures a tenant's memory on one GPU.
type cardMeter struct {
	driver *Driver
	uuid   string
	tenant *tenantWorker
	// freeBefore is the GPU's free memory before the call. It counts only if freeKnown is true.
	freeBefore slice.Bytes
	freeKnown  bool
}

// newResidualMeter takes the readings from before the call to park.
func (e *Enforcer) newResidualMeter(tenant *tenantWorker) residualMeter {
	var m residualMeter
	for _, uuid := range e.gpusOf(tenant.Tenant) {
		card := cardMeter{driver: e.driver, uuid: uuid, tenant: tenant}
		held, known := card.held()
		if !known || !tenant.seenAwake {
			held = tenant.Booking.Memory
		}
		memory, err := e.driver.memory(uuid)
		card.freeBefore, card.freeKnown = memory.free, err == nil
		m.cards, m.before = append(m.cards, card), max(m.before, held)
	}
	return m
}

// read returns what has been freed so far, and what is left.
func (m residualMeter) read() parkOutcome {
	outcome := parkOutcome{freed: m.before}
	for _, card := range m.cards {
		held, known := card.held()
		if !known {
			held = card.estimate()
		}
		outcome.freed = min(outcome.freed, max(m.before-held, 0))
		outcome.residual = max(outcome.residual, min(held, card.tenant.Booking.Memory))
	}
	return outcome
}

// held returns the GPU memory of the tenant's processes. That is unknown if NVML fails, gives no size for one of them,
// or lists none of them while they may be hidden from the enforcer. On a simulated GPU, a process that declares no
// memory holds none.
func (m cardMeter) held() (held slice.Bytes, known bool) {
	processes, err := m.driver.Processes(m.uuid)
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
	return held, m.driver.Simulated || !lacksSize && (held > 0 || !mayBeHidden)
}

// estimate returns the tenant's booking less the rise in the whole GPU's free memory, and at least the size of a CUDA
// context. That errs on the high side, unless a neighbour frees memory at the same time. ExternalMemoryMeter then finds
// the difference, and keeps other replicas out of it.
func (m cardMeter) estimate() slice.Bytes {
	booked := m.tenant.Booking.Memory
	memory, err := m.driver.memory(m.uuid)
	if err != nil || !m.freeKnown {
		return booked
	}
	freed := max(memory.free-m.freeBefore, 0) / slice.MiB * slice.MiB
	return max(booked-freed, slice.MinMemory)
}
