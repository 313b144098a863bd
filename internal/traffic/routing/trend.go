package routing

import "time"

// Trend is the way in which a replica's rate is going.
type Trend int

// A rate is rising or falling when it has moved by over a fifth within trendWindow.
const (
	Falling Trend = iota - 1
	Steady
	Rising
)

func (t Trend) String() string { return [...]string{"falling", "steady", "rising"}[t-Falling] }

const (
	trendWindow = 15 * time.Second
	trendStep   = time.Second
	trendChange = 0.2
	// A mean of fewer calls is too noisy to compare with.
	trendAfterCalls = 8
)

// trend remembers a replica's recent rates.
type trend struct{ samples []sample }

type sample struct {
	at   time.Time
	rate float64
}

// note records the rate that held until now.
func (t *trend) note(now time.Time, rate float64, calls uint64) {
	if calls <= trendAfterCalls {
		return
	}
	t.forget(now)
	if len(t.samples) == 0 || now.Sub(t.samples[len(t.samples)-1].at) >= trendStep {
		t.samples = append(t.samples, sample{at: now, rate: rate})
	}
}

func (t *trend) forget(now time.Time) {
	for len(t.samples) > 0 && now.Sub(t.samples[0].at) > trendWindow {
		t.samples = t.samples[1:]
	}
}

func (t *trend) of(now time.Time, rate float64) Trend {
	t.forget(now)
	switch {
	case len(t.samples) == 0:
		return Steady
	case rate > t.samples[0].rate*(1+trendChange):
		return Rising
	case rate < t.samples[0].rate*(1-trendChange):
		return Falling
	}
	return Steady
}
