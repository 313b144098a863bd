package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// programFaults are the Xid errors that a program causes, and that leave the card sound.
var programFaults = []uint64{13, 31, 43, 45, 68, 109}

// health is the critical Xid errors that the cards have raised.
type health struct {
	mu    sync.Mutex // guards the map and its values
	cards map[string]*cardHealth
}

type cardHealth struct {
	// events is nil where the card reports none.
	events nvml.EventSet
	fault  string
}

// Fault says why a card is unhealthy, or gives "". It hears of Xid errors from its first call for that card on,
// and remembers them until ForgetFaults: nothing tells when a card has been reset.
func (d *Driver) Fault(uuid string) string {
	device, ret := d.Library.DeviceGetHandleByUUID(uuid)
	if ret == nvml.SUCCESS {
		_, ret = device.GetMemoryInfo_v2()
	}
	// A card with unified memory answers that it does not support the call.
	if ret != nvml.SUCCESS && (device == nil || ret != nvml.ERROR_NOT_SUPPORTED) {
		return "the driver does not answer for it: " + ret.Error()
	}

	d.health.mu.Lock()
	defer d.health.mu.Unlock()
	if d.health.cards == nil {
		d.health.cards = map[string]*cardHealth{}
	}
	if d.health.cards[uuid] == nil {
		d.health.cards[uuid] = &cardHealth{events: d.listen(device)}
	}
	card := d.health.cards[uuid]
	// All events are taken, so that none from before a reset is left to be found after it.
	for card.events != nil {
		event, ret := card.events.Wait(0)
		if ret != nvml.SUCCESS {
			break
		}
		if event.EventType == nvml.EventTypeXidCriticalError && !slices.Contains(programFaults, event.EventData) {
			card.fault = cmp.Or(card.fault, fmt.Sprintf("it raised Xid %d", event.EventData))
		}
	}
	return card.fault
}

// ForgetFaults takes all cards for sound until they raise another error.
func (d *Driver) ForgetFaults() {
	d.health.mu.Lock()
	defer d.health.mu.Unlock()
	for _, card := range d.health.cards {
		card.fault = ""
	}
}

func (d *Driver) listen(device nvml.Device) nvml.EventSet {
	events, ret := d.Library.EventSetCreate()
	if ret != nvml.SUCCESS {
		return nil
	}
	if device.RegisterEvents(nvml.EventTypeXidCriticalError, events) != nvml.SUCCESS {
		_ = events.Free()
		return nil
	}
	return events
}
