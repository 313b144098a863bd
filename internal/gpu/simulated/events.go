package simulated

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// envXid names the environment variable that makes a process raise an Xid error on each of its GPUs, once. Its value
// is the error's number.
const envXid = "FAAS_SLICE_SIMULATED_XID"

// events is a simulated NVML event set, which delivers the Xid errors of one device.
type events struct {
	nvml.EventSet
	device *device
	// raised marks the PIDs whose error has been delivered.
	raised map[int]bool
}

func (*library) EventSetCreate() (nvml.EventSet, nvml.Return) {
	return &events{raised: map[int]bool{}}, nvml.SUCCESS
}

func (d *device) RegisterEvents(_ uint64, set nvml.EventSet) nvml.Return {
	set.(*events).device = d
	return nvml.SUCCESS
}

func (*events) Free() nvml.Return { return nvml.SUCCESS }

// Wait returns the next Xid error without blocking. It accepts a scan of the processes that is over a second old, so
// that it can reuse the scan from the enforcer's last check.
func (e *events) Wait(uint32) (nvml.EventData, nvml.Return) {
	for _, p := range e.device.scans.processesOn(1500*time.Millisecond, e.device.uuid) {
		if p.xid != 0 && !e.raised[p.pid] {
			e.raised[p.pid] = true
			return nvml.EventData{Device: e.device, EventType: nvml.EventTypeXidCriticalError, EventData: p.xid}, nvml.SUCCESS
		}
	}
	return nvml.EventData{}, nvml.ERROR_TIMEOUT
}
