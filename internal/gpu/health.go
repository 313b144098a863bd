package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// applicationXids are the Xid errors (the driver's error codes) that an application causes, and that leave the GPU healthy.
var applicationXids = []uint64{13, 31, 43, 45, 68, 109}

// health records the critical Xid errors that each GPU has raised.
type health struct {
	mu sync.Mutex // guards cards and its values
	// cards is keyed by GPU UUID.
	cards map[string]*cardHealth
}

type cardHealth struct {
	// events receives the GPU's Xid errors. It is nil if the GPU does not support events.
	events nvml.EventSet
	// fault describes the GPU's first critical error, and is empty while the GPU is healthy.
	fault string
}

// Fault returns the reason why a GPU is unhealthy, or "". The first call for a GPU subscribes to its Xid errors. An
// error is remembered until ForgetFaults is called, because the driver does not signal that a GPU has been reset.
func (d *Driver) Fault(uuid string) string {
	device, ret := d.Library.DeviceGetHandleByUUID(uuid)
	if ret == nvml.SUCCESS {
		_, ret = device.GetMemoryInfo_v2()
	}
	// A healthy GPU with unified memory answers that it does not support the memory query.
	if ret != nvml.SUCCESS && (device == nil || ret != nvml.ERROR_NOT_SUPPORTED) {
		return "the driver does not answer for it: " + ret.Error()
	}

	d.health.mu.Lock()
	defer d.health.mu.Unlock()
	if d.health.cards == nil {
		d.health.cards = map[string]*cardHealth{}
	}
	if d.health.cards[uuid] == nil {
		d.health.cards[uuid] = &cardHealth{events: d.subscribeToXids(device)}
	}
	card := d.health.cards[uuid]
	// The loop drains every queued event, so that an error from before a reset is not found after the reset.
	for card.events != nil {
		event, ret := card.events.Wait(0)
		if ret != nvml.SUCCESS {
			break
		}
		if event.EventType == nvml.EventTypeXidCriticalError && !slices.Contains(applicationXids, event.EventData) {
			card.fault = cmp.Or(card.fault, fmt.Sprintf("it raised Xid %d", event.EventData))
		}
	}
	return card.fault
}

// Faults returns the remembered error of each GPU that has one, by UUID.
func (d *Driver) Faults() map[string]string {
	d.health.mu.Lock()
	defer d.health.mu.Unlock()
	faults := map[string]string{}
	for uuid, card := range d.health.cards {
		if card.fault != "" {
			faults[uuid] = card.fault
		}
	}
	return faults
}

// RememberFaults takes over the errors that another process has seen, as its Faults gave them.
func (d *Driver) RememberFaults(faults map[string]string) {
	for uuid, fault := range faults {
		d.Fault(uuid) // This subscribes to the GPU's errors, unless the driver does not answer for the GPU.
		d.health.mu.Lock()
		if card := d.health.cards[uuid]; card != nil {
			card.fault = fault
		}
		d.health.mu.Unlock()
	}
}

// ForgetFaults treats every GPU as healthy until it raises another error.
func (d *Driver) ForgetFaults() {
	d.health.mu.Lock()
	defer d.health.mu.Unlock()
	for _, card := range d.health.cards {
		card.fault = ""
	}
}

// subscribeToXids returns an event set that receives the device's critical Xid errors, or nil if NVML cannot provide one.
func (d *Driver) subscribeToXids(device nvml.Device) nvml.EventSet {
	events, ret := d.Library.EventSetCreate()
	if ret != nvml.SUCCESS {
		return nil
	}
	if device.RegisterEvents(nvml.EventTypeXidCriticalError, events) != nvml.SUCCESS {
		_ = events.Free() // At worst an empty event set is leaked, once for each GPU.
		return nil
	}
	return events
}
