package routing

import (
	"math"
	"time"
)

// rateTimeConstant is the time in which an event's weight in a decayingRate falls to 1/e.
const rateTimeConstant = 2 * time.Second

// decayingRate is an exponentially weighted moving average of events per second.
type decayingRate struct {
	// perSecond is the rate as of updatedAt.
	perSecond float64
	updatedAt time.Time
}

// asOf returns the events per second at the given time.
func (r *decayingRate) asOf(now time.Time) float64 {
	return r.perSecond * math.Exp(-now.Sub(r.updatedAt).Seconds()/rateTimeConstant.Seconds())
}

// add counts one event.
func (r *decayingRate) add(now time.Time) {
	r.perSecond = r.asOf(now) + 1/rateTimeConstant.Seconds()
	r.updatedAt = now
}
