package model

import (
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Booking is the part of one or more GPUs of one node that is set aside for a replica. Its Size is taken on each of them.
type Booking struct {
	GPUs GPUList `json:"gpu"`
	slice.Size
	Mode slice.Mode `json:"mode"`
	Tags slice.Tags `json:"tags,omitzero"`
	// Limit is the most GPU time that a temporal replica may use. It is 0 for a spatial one.
	Limit slice.Share `json:"limit,omitempty"`
	// Parks says that the replica may be parked: its GPU memory is moved to the host's while it is idle.
	Parks bool `json:"parks,omitempty"`
	// Parked makes the Size count as free, while the mode and the tags still apply. It is never stored:
	// the fleet's step sets it from the replica's Parking.
	Parked bool `json:"-"`
}

// HostMemory is what the replica needs of the host's memory to be parked. It is set aside for the replica's life.
func (b Booking) HostMemory() slice.Bytes {
	if b.Parks {
		return b.Memory * slice.Bytes(len(b.GPUs))
	}
	return 0
}

// Equal tells whether two bookings take the same room on the same GPUs.
func (b Booking) Equal(other Booking) bool {
	return b.Size == other.Size && b.Mode == other.Mode && b.Tags == other.Tags && b.Limit == other.Limit &&
		b.Parks == other.Parks && b.Parked == other.Parked && slices.Equal(b.GPUs, other.GPUs)
}

// GPUList names GPUs by their UUIDs. Copies of a booking share the list, so it is never changed in place.
// As text it is the UUIDs with commas between them, which is also how CUDA_VISIBLE_DEVICES takes them.
type GPUList []string

// First gives the first UUID, or "" for an empty list. It serves for what a booking's GPUs have in common, such as their node.
func (l GPUList) First() string {
	if len(l) == 0 {
		return ""
	}
	return l[0]
}

// Has tells whether the GPU is in the list.
func (l GPUList) Has(uuid string) bool { return slices.Contains(l, uuid) }

func (l GPUList) String() string { return strings.Join(l, ",") }

// MarshalText implements encoding.TextMarshaler.
func (l GPUList) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *GPUList) UnmarshalText(text []byte) error {
	*l = strings.FieldsFunc(string(text), func(r rune) bool { return r == ',' })
	return nil
}
