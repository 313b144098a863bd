package model

import (
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Booking is the compute and memory that is reserved for one replica, on one or more GPUs of the same node.
type Booking struct {
	// GPUs are the cards that the booking is on.
	GPUs GPUList `json:"gpu"`
	// Size is the compute share and the memory that are reserved on each of the GPUs.
	slice.Size
	// Mode is how the replica shares its GPUs: spatially (through MPS) or temporally (by time shares).
	Mode slice.Mode `json:"mode"`
	// Tags are the function's rules on which other replicas this one must or must not share a GPU with.
	Tags slice.Tags `json:"tags,omitzero"`
	// Limit is the largest share of GPU time that a temporal replica may use. It is 0 for a spatial replica.
	Limit slice.Share `json:"limit,omitempty"`
	// Parkable says that the replica may be parked, which moves its GPU memory to host memory while it is idle.
	Parkable bool `json:"parks,omitempty"`
	// ParksByPath says that the replica is parked and woken by calls to its server, and not by the driver's checkpoint.
	ParksByPath bool `json:"parksByPath,omitempty"`

	// The fields below are never stored. The fleet's step sets them from the replica's function and its Parking.

	// GivesWay says that the replica may be parked or stopped for another function. Otherwise it is pinned.
	GivesWay bool `json:"-"`
	// Parked says that the replica is parked now. Its Size then counts as free, while its Mode and Tags still apply.
	Parked bool `json:"-"`
	// KeepsHostMemory says that the replica takes its HostMemory even while it is awake.
	KeepsHostMemory bool `json:"-"`
	// Residual is the memory that a parked replica still holds on each of its GPUs, and which stays booked.
	Residual slice.Bytes `json:"-"`
}

// Stored returns the booking without the fields that are never stored.
func (b Booking) Stored() Booking {
	b.GivesWay, b.Parked, b.KeepsHostMemory, b.Residual = false, false, false, 0
	return b
}

// OnSeveralGPUs tells whether the replica takes several whole GPUs. While it is awake, it shares them with no other.
func (b Booking) OnSeveralGPUs() bool { return len(b.GPUs) > 1 }

// IsGated tells whether the replica shares a GPU by time, so that the gate may pause it between turns. A replica on
// several GPUs has them whole, and is never paused.
func (b Booking) IsGated() bool { return b.Mode == slice.Temporal && !b.OnSeveralGPUs() }

// HostMemory returns the most host memory that the replica takes while it is parked.
func (b Booking) HostMemory() slice.Bytes {
	if b.Parkable {
		return b.Memory * slice.Bytes(len(b.GPUs))
	}
	return 0
}

// Equal tells whether two bookings take the same room on the same GPUs.
func (b Booking) Equal(other Booking) bool {
	return b.Size == other.Size && b.Mode == other.Mode && b.Tags == other.Tags && b.Limit == other.Limit &&
		b.Parkable == other.Parkable && b.ParksByPath == other.ParksByPath && b.GivesWay == other.GivesWay &&
		b.Parked == other.Parked && b.KeepsHostMemory == other.KeepsHostMemory && b.Residual == other.Residual &&
		slices.Equal(b.GPUs, other.GPUs)
}

// GPUList names GPUs by their UUIDs. Copies of a booking share the list, so it is never changed in place.
// As text it is the UUIDs with commas between them, which is also how CUDA_VISIBLE_DEVICES takes them.
type GPUList []string

// First returns the first UUID, or "" for an empty list. Use it to look up what all of a booking's GPUs have in common,
// such as their node.
func (l GPUList) First() string {
	if len(l) == 0 {
		return ""
	}
	return l[0]
}

// Has tells whether the GPU is in the list.
func (l GPUList) Has(uuid string) bool { return slices.Contains(l, uuid) }

// Overlaps tells whether two lists have a GPU in common.
func (l GPUList) Overlaps(other GPUList) bool { return slices.ContainsFunc(l, other.Has) }

func (l GPUList) String() string { return strings.Join(l, ",") }

// MarshalText implements encoding.TextMarshaler.
func (l GPUList) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *GPUList) UnmarshalText(text []byte) error {
	*l = strings.FieldsFunc(string(text), func(r rune) bool { return r == ',' })
	return nil
}
