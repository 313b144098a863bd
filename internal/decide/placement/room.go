package placement

import "github.com/faas-slice/faas-slice/internal/model"

// Room is a fleet's bookings at two times. What is placed now also fits later.
type Room struct {
	Now *Ledger
	// Later is as it will be once the replicas that are leaving have gone, and those that wait for their room have come.
	Later *Ledger
}

// NewRoom makes both ledgers, with nothing booked.
func NewRoom(gpus []model.GPU) Room {
	r := Room{Now: NewLedger(gpus), Later: NewLedger(gpus)}
	for i, a := range r.Now.accounts {
		a.later = r.Later.accounts[i]
	}
	return r
}

// Book records a booking that is there to stay.
func (r Room) Book(b model.Booking) {
	r.Now.Book(b)
	r.Later.Book(b)
}
