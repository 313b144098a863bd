package model

import "github.com/faas-slice/faas-slice/pkg/slice"

// GPU is a card that replicas can be placed on.
type GPU struct {
	UUID  string `json:"uuid"`
	Model string `json:"model"`
	// Node is empty on one machine.
	Node string `json:"node,omitempty"`
	// Memory is what can be booked. TotalMemory is what a process is told that the card has.
	Memory      slice.Bytes `json:"memory"`
	TotalMemory slice.Bytes `json:"totalMemory"`
	Simulated   bool        `json:"simulated"`
	// NoMPS and NoGate say that the machine lacks MPS, and the driver the calls that hold and park a process.
	NoMPS  bool `json:"noMPS,omitempty"`
	NoGate bool `json:"noGate,omitempty"`
	// WhyNoGate, where set, says that the driver has those calls but cannot make them yet, with the cause and the cure.
	WhyNoGate string `json:"whyNoGate,omitempty"`
	// Unified says that the card's memory is the host's, so that parking would free nothing.
	Unified bool `json:"unified,omitempty"`
	// HeldByOthers is the part of Memory that programs other than the replicas use now. Nothing is placed or woken in it.
	HeldByOthers slice.Bytes `json:"heldByOthers,omitempty"`
	// ParkMemory, where set, is the host memory that all the replicas on its node which park may take.
	ParkMemory slice.Bytes `json:"parkMemory,omitempty"`
	// Fault, where set, says why the GPU is unhealthy. Its replicas are moved off it.
	Fault string `json:"fault,omitempty"`
	// Unavailable, where set, says why its node takes no new replica. It follows "is" or "are": "on a cordoned node".
	Unavailable string `json:"unavailable,omitempty"`
	// Lost says that the reason is a node that does not answer.
	Lost bool `json:"lost,omitempty"`
	// NoAgent says that nothing on its node can park or wake a replica now.
	NoAgent bool `json:"noAgent,omitempty"`
	// OnlyLacksAgent says that it is unavailable for no other reason than that its node's agent does not run.
	OnlyLacksAgent bool `json:"-"`
	// Returning says that it is unavailable, and likely to be back in a moment.
	Returning bool `json:"-"`
}

// Available tells whether the GPU takes new replicas.
func (g *GPU) Available() bool { return g.Fault == "" && g.Unavailable == "" }

// CanPark tells whether a replica that starts on the GPU now could be parked.
func (g *GPU) CanPark() bool { return !g.NoGate && !g.Unified }

// Usage is a GPU and the sum of its bookings.
type Usage struct {
	GPU
	Booked slice.Size `json:"booked"`
	// Replicas counts parked ones too.
	Replicas int `json:"replicas"`
	// Mode is empty while the GPU has no replica.
	Mode slice.Mode `json:"mode,omitempty"`
}
