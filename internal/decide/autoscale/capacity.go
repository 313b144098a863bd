package autoscale

import (
	"math"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	// longWindowCalls is about how many calls the estimate of a replica's capacity rests on. shortWindowCalls is about
	// how many calls are used to judge the replicas' present state.
	longWindowCalls, shortWindowCalls = 400, 50
	// congestedAbove is the congestion exponent above which replicas count as congested. A call's latency grows as the
	// number of calls on its replica raised to that exponent. The exponent is about 0.8 for a replica that serves one
	// call at a time, and 0 for a replica that keeps up with all of its calls.
	congestedAbove = 0.35
	// minRegressionCalls is how many answered calls are needed to estimate the congestion exponent.
	minRegressionCalls = 4
)

// capacity learns how many calls per second one of a function's replicas can serve.
type capacity struct {
	// longTerm and shortTerm are decaying sums of the load over about longWindowCalls and shortWindowCalls calls.
	// They decay with traffic and not with time, so a quiet function forgets nothing.
	longTerm, shortTerm model.Totals
	// rate is the calls per second that one replica can serve. It is 0 until a replica has had a call.
	rate float64
	// limitKnown says that the replicas have been seen at their limit. Until then, rate is only a lower bound.
	limitKnown bool
	// limitConfirmed says that replicas which had spare concurrency have run into their limit again.
	// A limit that was first met in a burst is too low, and so needs this confirmation.
	limitConfirmed bool
	// hasSpareConcurrency says that more calls at once have been seen not to slow the replicas down.
	hasSpareConcurrency bool
	// concurrency is about how many calls a replica serves at once when it runs at rate.
	concurrency float64
}

// capacityFromProfile starts an estimate from a profile. The profile counts as only a few calls, so that real calls
// soon outweigh it.
func capacityFromProfile(speed function.Speed) capacity {
	const calls = 10
	busy := calls / speed.Rate
	return capacity{
		longTerm: model.Totals{Served: calls, BusySeconds: busy, InflightSeconds: busy * speed.AtOnce},
		rate:     speed.Rate, concurrency: speed.AtOnce, limitKnown: true,
	}
}

// learn updates the estimate with one tick of load.
func (c *capacity) learn(r reading) {
	c.longTerm = r.Plus(math.Exp(-r.Served/longWindowCalls), c.longTerm)
	c.shortTerm = r.Plus(math.Exp(-r.Served/shortWindowCalls), c.shortTerm)
	if r.BusySeconds == 0 {
		return
	}
	t := c.longTerm
	// A call that is under way counts as half done.
	rateWhileBusy := (t.Served + r.BusySeconds/r.Seconds/2) / t.BusySeconds
	exponent, stdErr := congestionExponent(t)
	exponentNow, stdErrNow := congestionExponent(c.shortTerm)
	congested := exponent-2*stdErr > congestedAbove
	congestedNow := exponentNow-2*stdErrNow > congestedAbove
	c.limitConfirmed = c.limitConfirmed || c.hasSpareConcurrency && congestedNow && t.Served > longWindowCalls*0.8
	c.hasSpareConcurrency = !congested && (c.hasSpareConcurrency || exponent+2*stdErr < congestedAbove)
	switch {
	case !congested && r.slots > 0:
		c.rate = max(rateWhileBusy, float64(r.slots)*(t.Served+r.InflightSeconds/r.Seconds/2)/t.InflightSeconds)
	// A replica that serves several calls at once does less than it can whenever it has fewer calls. So only congestion
	// may lower the estimate for such a replica.
	case c.limitKnown && c.concurrency > 2 && !congestedNow:
		c.rate = max(c.rate, rateWhileBusy)
	default:
		c.rate = rateWhileBusy
	}
	c.limitKnown = c.limitKnown || congested || r.slots > 0
	switch {
	case t.Alone > 0.01:
		c.concurrency = c.rate * t.AloneSeconds / t.Alone
	case !congested && r.slots > 0:
		c.concurrency = float64(r.slots)
	case c.hasSpareConcurrency:
		c.concurrency = t.InflightSeconds / t.BusySeconds
	}
	c.concurrency = max(c.concurrency, 1)
}

// callTime returns about how many seconds a call takes, without its wait behind other calls. It returns 0 while that is
// not known.
func (c *capacity) callTime() float64 {
	if c.rate == 0 {
		return 0
	}
	return c.concurrency / c.rate
}

// lateWithoutWaiting reports whether more than the given share of calls would be late even on an idle replica.
func (c *capacity) lateWithoutWaiting(share float64) bool {
	return c.longTerm.LateAlone > share*c.longTerm.Alone+1
}

// congestionExponent returns the slope of the regression of log latency on log concurrency, and the slope's standard
// error. The error is infinite if there are too few calls, or if their concurrency hardly varied.
func congestionExponent(t model.Totals) (exponent, stdErr float64) {
	n := t.Answered
	sumSquaresX := t.XX - t.X*t.X/n
	if n < minRegressionCalls || sumSquaresX < 0.1 {
		return 0, math.Inf(1)
	}
	sumProductsXY := t.XY - t.X*t.Y/n
	exponent = sumProductsXY / sumSquaresX
	return exponent, math.Sqrt(max(t.YY-t.Y*t.Y/n-exponent*sumProductsXY, 0) / (n - 2) / sumSquaresX)
}
