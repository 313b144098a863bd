// Package placement decides which GPU a replica runs on, and keeps the sum of what is booked.
// It is pure, and imports only pkg/slice.
package placement

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// MaxReplicas is how many clients one MPS server takes.
const MaxReplicas = 48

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
	// Returning says that it is unavailable, and likely to be back in a moment.
	Returning bool `json:"-"`
}

// Available tells whether the GPU takes new replicas.
func (g *GPU) Available() bool { return g.Fault == "" && g.Unavailable == "" }

// CanPark tells whether a replica that starts on the GPU now could be parked.
func (g *GPU) CanPark() bool { return !g.NoGate && !g.Unified }

// Booking is the part of one GPU that a replica holds.
type Booking struct {
	GPU string `json:"gpu"`
	slice.Size
	Mode slice.Mode `json:"mode"`
	Tags slice.Tags `json:"tags,omitzero"`
	// Limit is set where the mode is temporal.
	Limit slice.Share `json:"limit,omitempty"`
	// Parks says that the replica may be parked. While it is Parked, its Size is free, and its mode and tags still hold.
	Parks  bool `json:"parks,omitempty"`
	Parked bool `json:"-"`
}

// HostMemory is what the replica needs of the host's memory to be parked. It is set aside for the replica's life.
func (b Booking) HostMemory() slice.Bytes {
	if b.Parks {
		return b.Memory
	}
	return 0
}

// Usage is a GPU and the sum of its bookings.
type Usage struct {
	GPU
	Booked slice.Size `json:"booked"`
	// Replicas counts parked ones too.
	Replicas int `json:"replicas"`
	// Mode is empty while the GPU has no replica.
	Mode slice.Mode `json:"mode,omitempty"`
}

// account is one GPU's page of the ledger.
type account struct {
	Usage
	bookings []Booking
	// fixed adds up the bookings that never park, and all every one. Parked is the most that any parked one needs to wake.
	fixed, all, parked slice.Size
	// host adds up the memory of all its node's bookings that park.
	host *slice.Bytes
	// node numbers its node among the ledger's.
	node  int
	shelf *shelf
	// later, where set, is the same GPU in a Room's other ledger.
	later *account
}

// Ledger holds the bookings of a fleet of GPUs.
type Ledger struct {
	accounts []*account
	byUUID   map[string]*account
	nodes    int
	shelves  []*shelf
}

// NewLedger makes a ledger with nothing booked.
func NewLedger(gpus []GPU) *Ledger {
	l := &Ledger{byUUID: make(map[string]*account, len(gpus))}
	for _, gpu := range gpus {
		if l.byUUID[gpu.UUID] == nil {
			l.byUUID[gpu.UUID] = &account{Usage: Usage{GPU: gpu}}
			l.accounts = append(l.accounts, l.byUUID[gpu.UUID])
		}
	}
	// Ties go to the first GPU, so the order must not depend on how a cache lists its nodes.
	slices.SortStableFunc(l.accounts, func(a, b *account) int { return cmp.Compare(a.Node, b.Node) })
	for i, a := range l.accounts {
		if i == 0 || a.Node != l.accounts[i-1].Node {
			l.nodes, a.host = l.nodes+1, new(slice.Bytes)
		} else {
			a.host = l.accounts[i-1].host
		}
		a.node = l.nodes - 1
		l.shelve(a)
	}
	return l
}

// Book records a booking. One on a GPU that the ledger does not know takes no room.
func (l *Ledger) Book(b Booking) {
	if a := l.byUUID[b.GPU]; a != nil {
		a.bookings, *a.host = append(a.bookings, b), *a.host+b.HostMemory()
		a.sum()
	}
}

// Release takes back one booking equal to b.
func (l *Ledger) Release(b Booking) {
	if a := l.byUUID[b.GPU]; a != nil {
		if i := slices.Index(a.bookings, b); i >= 0 {
			a.bookings, *a.host = slices.Delete(a.bookings, i, i+1), *a.host-b.HostMemory()
			a.sum()
		}
	}
}

// Swap puts one booking in another's place.
func (l *Ledger) Swap(from, to Booking) {
	l.Release(from)
	l.Book(to)
}

// Allows tells whether a replica's booking may change its size, or be woken, on the GPU where it is.
func (l *Ledger) Allows(from, to Booking) bool {
	a := l.byUUID[to.GPU]
	if a == nil {
		return false
	}
	l.Release(from)
	defer l.Book(from)
	// A replica that is awake has its memory already, so what others hold is no reason to move it.
	needsMemory := from.Parked && !to.Parked
	if needsMemory && to.Memory > a.freeMemory() {
		return false
	}
	return (to.Parked || a.holds(a.Booked, to.Size)) && a.letsWake(to)
}

// Shared tells whether a new booking would have to take turns with parked replicas.
func (l *Ledger) Shared(b Booking) bool {
	a := l.byUUID[b.GPU]
	return a.shared(b.Size)
}

func (a *account) shared(size slice.Size) bool {
	return !a.holds(plus(a.all, slice.Size{Memory: a.HeldByOthers}), size)
}

// freeMemory is what is neither booked nor held by others. It is negative where others hold memory that is booked.
func (a *account) freeMemory() slice.Bytes { return a.Memory - a.HeldByOthers - a.Booked.Memory }

func (a *account) sum() {
	a.shelf.changed(a.Replicas, len(a.bookings))
	a.Usage, a.fixed, a.all, a.parked = Usage{GPU: a.GPU, Replicas: len(a.bookings)}, slice.Size{}, slice.Size{}, slice.Size{}
	for _, b := range a.bookings {
		if a.Mode, a.all = b.Mode, plus(a.all, b.Size); b.Parked {
			a.parked = slice.Size{Compute: max(a.parked.Compute, b.Compute), Memory: max(a.parked.Memory, b.Memory)}
			continue
		}
		if a.Booked = plus(a.Booked, b.Size); !b.Parks {
			a.fixed = plus(a.fixed, b.Size)
		}
	}
}

func plus(a, b slice.Size) slice.Size {
	return slice.Size{Compute: a.Compute + b.Compute, Memory: a.Memory + b.Memory}
}

func (a *account) holds(one, other slice.Size) bool {
	return one.Compute+other.Compute <= slice.Whole && one.Memory+other.Memory <= a.Memory
}

// letsWake tells whether, with one more booking, each parked replica still fits beside those that never park.
func (a *account) letsWake(b Booking) bool {
	if b.Parks {
		return a.holds(a.fixed, b.Size)
	}
	return a.holds(plus(a.fixed, a.parked), b.Size)
}

// GPU finds a card by its UUID, and gives the zero value for an unknown one.
func (l *Ledger) GPU(uuid string) GPU {
	if a := l.byUUID[uuid]; a != nil {
		return a.GPU
	}
	return GPU{}
}

// Overrun tells whether other programs hold memory of a GPU that is booked.
func (l *Ledger) Overrun(uuid string) bool {
	a := l.byUUID[uuid]
	return a != nil && a.HeldByOthers > 0 && a.freeMemory() < 0
}

// Usage lists every GPU with what is booked on it.
func (l *Ledger) Usage() []Usage {
	usage := make([]Usage, len(l.accounts))
	for i, a := range l.accounts {
		usage[i] = a.Usage
	}
	return usage
}
