package placement

import (
	"github.com/faas-slice/faas-slice/internal/model"
)

// Room is the bookings of a fleet of GPUs at two times. Now places a replica only where it also fits in Later, so that
// a new replica never takes room that has been promised to another.
type Room struct {
	// Now has what is booked at this moment.
	Now *Ledger
	// Later has what will be booked once the replicas that are stopping or parking have freed their room, and the
	// replicas that wait for that room have taken it.
	Later *Ledger
}

// NewRoom makes both ledgers, with nothing booked.
func NewRoom(gpus []model.GPU) Room {
	r := Room{Now: NewLedger(gpus), Later: NewLedger(gpus)}
	for i, g := range r.Now.gpus {
		g.later = r.Later.gpus[i]
	}
	return r
}

// Book records a booking in both ledgers.
func (r Room) Book(b model.Booking) {
	r.Now.Book(b)
	r.Later.Book(b)
}
