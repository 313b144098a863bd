package model

import (
	"fmt"
	"strings"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// GPU is one physical or simulated card that replicas can be placed on.
type GPU struct {
	// UUID is the driver's identifier of the card, by which bookings refer to it.
	UUID string `json:"uuid"`
	// Model is the card's product name, such as "NVIDIA H100 80GB HBM3".
	Model string `json:"model"`
	// Node is the Kubernetes node that has the card. It is empty in the local back end.
	Node string `json:"node,omitempty"`
	// Memory is how much of the card's memory replicas can book.
	Memory slice.Bytes `json:"memory"`
	// TotalMemory is the memory size that the driver reports to a process.
	TotalMemory slice.Bytes `json:"totalMemory"`
	// Links says how well the card is connected to each other card of its node.
	Links Links `json:"links,omitempty"`
	// Simulated says that the card exists only in the simulated driver.
	Simulated bool `json:"simulated"`
	// NoMPS says that the machine lacks NVIDIA's Multi-Process Service, which spatial slices need.
	NoMPS bool `json:"noMPS,omitempty"`
	// NoGate says that the driver cannot make the checkpoint calls that pause and park a process. Time shares are then
	// not enforced on this card, and no replica is parked.
	NoGate bool `json:"noGate,omitempty"`
	// WhyNoGate is set if the driver has the checkpoint calls but cannot make them yet. It tells the user the cause and
	// the fix.
	WhyNoGate string `json:"whyNoGate,omitempty"`
	// Unified says that the card shares the host's memory, so parking a replica would free nothing.
	Unified bool `json:"unified,omitempty"`
	// UsedByOthers is the part of Memory that programs other than the replicas are using now. No replica is placed or
	// woken in that part.
	UsedByOthers slice.Bytes `json:"heldByOthers,omitempty"`
	// ParkMemory is the host memory that the parked replicas of the card's node may take together. Zero means no limit.
	ParkMemory slice.Bytes `json:"parkMemory,omitempty"`
	// NoParkMemory says that the card's node has no host memory for parking at all, whatever ParkMemory says.
	NoParkMemory bool `json:"noParkMemory,omitempty"`
	// Fault says why the GPU is unhealthy, and is empty for a healthy one. Replicas are moved off an unhealthy GPU.
	Fault string `json:"fault,omitempty"`
	// Unavailable says why the GPU's node takes no new replica, and is empty if the node does. The text completes a
	// sentence that begins "The GPU is", as in "on a cordoned node".
	Unavailable string `json:"unavailable,omitempty"`
	// Lost says that the GPU is Unavailable because its node does not respond.
	Lost bool `json:"lost,omitempty"`
	// NoAgent says that the GPU's node has no running agent, so no replica there can be parked or woken now.
	NoAgent bool `json:"noAgent,omitempty"`
	// OnlyLacksAgent says that the GPU is Unavailable only because its node's agent is not running.
	OnlyLacksAgent bool `json:"-"`
	// Returning says that the GPU is Unavailable but likely to be back soon, as while its agent restarts. Calls wait
	// for such a GPU.
	Returning bool `json:"-"`
}

// Available tells whether the GPU takes new replicas.
func (g *GPU) Available() bool { return g.Fault == "" && g.Unavailable == "" }

// CanPark tells whether a replica that starts on the GPU now could be parked.
func (g *GPU) CanPark() bool { return !g.NoGate && !g.Unified }

// Usage is a GPU together with the sum of the bookings on it.
type Usage struct {
	GPU
	// Booked is the compute and memory that replicas have booked on the GPU.
	Booked slice.Size `json:"booked"`
	// ParkedMemory is the host memory that the GPU's parked replicas take, and that woken servers keep.
	ParkedMemory slice.Bytes `json:"parkedMemory,omitempty"`
	// Replicas is the number of replicas on the GPU, including parked ones.
	Replicas int `json:"replicas"`
	// Mode is how the GPU's replicas share it: spatially or temporally. It is empty while the GPU has no replica.
	Mode slice.Mode `json:"mode,omitempty"`
}

// ParseParkMemory reads an amount of host memory for parking, and rounds it down to MiB. "0" means none.
func ParseParkMemory(text string) (slice.Bytes, error) {
	const hint = "write 0 to park nothing, or an amount such as 64Gi"
	amount, err := slice.ParseBytes(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not an amount of memory; %s", text, hint)
	case amount < slice.MinMemory && strings.ContainsAny(text, "123456789"):
		return 0, fmt.Errorf("%q is less than the smallest replica takes, %s; %s", text, slice.MinMemory, hint)
	}
	return amount / slice.MiB * slice.MiB, nil
}
