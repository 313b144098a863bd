package model

import (
	"math"
	"time"
)

// The two windows of a Popularity. A call's weight falls to 1/e in this time.
const (
	longPopularityWindow  = 10 * time.Minute
	shortPopularityWindow = 30 * time.Second
)

// Popularity is a function's calls per second, as two exponentially weighted moving averages.
type Popularity struct {
	// Long covers about the last ten minutes, and Short about the last thirty seconds.
	Long  float64 `json:"long"`
	Short float64 `json:"short"`
}

// WithCall returns the popularity just after one more call.
func (p Popularity) WithCall() Popularity {
	return Popularity{Long: p.Long + 1/longPopularityWindow.Seconds(), Short: p.Short + 1/shortPopularityWindow.Seconds()}
}

// After returns the popularity once that much time has passed without a call.
func (p Popularity) After(quiet time.Duration) Popularity {
	return Popularity{
		Long:  p.Long * math.Exp(-quiet.Seconds()/longPopularityWindow.Seconds()),
		Short: p.Short * math.Exp(-quiet.Seconds()/shortPopularityWindow.Seconds()),
	}
}
