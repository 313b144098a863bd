package routing

import "time"

// Trend is the direction in which a replica's measured rate, in calls per second, is moving.
type Trend int

// A rate is rising or falling when it has moved by over a fifth within trendWindow.
const (
	Falling Trend = iota - 1
	Steady
	Rising
)

func (t Trend) String() string { return [...]string{"falling", "steady", "rising"}[t-Falling] }

const (
	// trendWindow is how far back a rate is compared.
	trendWindow = 15 * time.Second
	// trendStep is the least time between two samples.
	trendStep = time.Second
	// trendChange is the relative change past which a rate is no longer steady.
	trendChange = 0.2
	// trendAfterCalls is how many calls a replica answers before its rate is sampled. A mean of fewer calls is too
	// noisy to compare with.
	trendAfterCalls = 8
)

// rateHistory keeps the samples of a replica's rate within trendWindow, oldest first.
type rateHistory struct{ samples []rateSample }

type rateSample struct {
	at   time.Time
	rate float64
}

// record samples the rate that a replica had until now. calls is how many calls the replica has answered in all.
func (t *rateHistory) record(now time.Time, rate float64, calls uint64) {
	if calls <= trendAfterCalls {
		return
	}
	t.dropOldSamples(now)
	if len(t.samples) == 0 || now.Sub(t.samples[len(t.samples)-1].at) >= trendStep {
		t.samples = append(t.samples, rateSample{at: now, rate: rate})
	}
}

func (t *rateHistory) dropOldSamples(now time.Time) {
	for len(t.samples) > 0 && now.Sub(t.samples[0].at) > trendWindow {
		t.samples = t.samples[1:]
	}
}

// direction compares the current rate with the oldest sample.
func (t *rateHistory) direction(now time.Time, rate float64) Trend {
	t.dropOldSamples(now)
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
