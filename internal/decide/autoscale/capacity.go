package autoscale

import (
	"math"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	// remembered is about how many calls the measure of a replica rests on, and latest how many tell how it is now.
	remembered, latest = 400, 50
	// Replicas are crowded where a call's time grows with the calls beside it by more than this power.
	// It is about 0.8 for a replica that serves one call at a time, and 0 for one that keeps up with all.
	crowdedAbove = 0.35
	// fewestCalls is how many answers a judgement of that needs.
	fewestCalls = 4
)

// capacity learns how many calls a second one replica can serve.
type capacity struct {
	// recent fades with traffic and not with the clock, so a quiet function forgets nothing.
	recent, now model.Totals
	// rate is 0 until a replica has had a call.
	rate float64
	// known says that replicas have been seen at their limit. Until then they can serve the rate at least.
	// A limit that was met in a burst is too low, and is tested once replicas that had room meet it again.
	known, tested bool
	// roomy says that more calls at once have been seen to make them no slower.
	roomy bool
	// atOnce is about how many calls a replica serves side by side at that rate.
	atOnce float64
}

// profiled counts a profile as a few calls, which real ones soon outweigh.
func profiled(speed function.Speed) capacity {
	const calls = 10
	busy := calls / speed.Rate
	return capacity{
		recent: model.Totals{Served: calls, BusySeconds: busy, InflightSeconds: busy * speed.AtOnce},
		rate:   speed.Rate, atOnce: speed.AtOnce, known: true,
	}
}

func (c *capacity) learn(r reading) {
	c.recent, c.now = r.Plus(math.Exp(-r.Served/remembered), c.recent), r.Plus(math.Exp(-r.Served/latest), c.now)
	if r.BusySeconds == 0 {
		return
	}
	// A call that is under way counts as half done.
	t := c.recent
	whileBusy := (t.Served + r.BusySeconds/r.Seconds/2) / t.BusySeconds
	power, doubt := crowding(t)
	powerNow, doubtNow := crowding(c.now)
	crowded, crowdedNow := power-2*doubt > crowdedAbove, powerNow-2*doubtNow > crowdedAbove
	c.tested = c.tested || c.roomy && crowdedNow && t.Served > remembered*0.8
	c.roomy = !crowded && (c.roomy || power+2*doubt < crowdedAbove)
	switch {
	case !crowded && r.slots > 0:
		c.rate = max(whileBusy, float64(r.slots)*(t.Served+r.InflightSeconds/r.Seconds/2)/t.InflightSeconds)
	// One that serves several calls at once does less than it can whenever it has fewer, so only a queue there shows it to be slower.
	case c.known && c.atOnce > 2 && !crowdedNow:
		c.rate = max(c.rate, whileBusy)
	default:
		c.rate = whileBusy
	}
	c.known = c.known || crowded || r.slots > 0
	switch {
	case t.Alone > 0.01:
		c.atOnce = c.rate * t.AloneSeconds / t.Alone
	case !crowded && r.slots > 0:
		c.atOnce = float64(r.slots)
	case c.roomy:
		c.atOnce = t.InflightSeconds / t.BusySeconds
	}
	c.atOnce = max(c.atOnce, 1)
}

// callTime is about how long a call takes, in seconds, not counting those that it waits behind. It is 0 while unknown.
func (c *capacity) callTime() float64 {
	if c.rate == 0 {
		return 0
	}
	return c.atOnce / c.rate
}

// lateAlone tells whether more than that share of calls would be late without any wait.
func (c *capacity) lateAlone(share float64) bool { return c.recent.LateAlone > share*c.recent.Alone+1 }

// crowding gives the slope of the totals' regression, and its standard error.
func crowding(t model.Totals) (power, doubt float64) {
	n := t.Answered
	spread := t.XX - t.X*t.X/n
	if n < fewestCalls || spread < 0.1 {
		return 0, math.Inf(1)
	}
	together := t.XY - t.X*t.Y/n
	power = together / spread
	return power, math.Sqrt(max(t.YY-t.Y*t.Y/n-power*together, 0) / (n - 2) / spread)
}
