// Package workload is for tests and benchmarks that serve more models than fit. It makes seeded calls to many models,
// and works out how long those calls would wait under "ideal LRU", the baseline for the shipped decisions.
package workload

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// A session has callsPerSession calls on average, which arrive sessionGap apart on average.
	callsPerSession = 8
	sessionGap      = 15 * time.Second
	// driftEvery is how long each order of popularity lasts in drifting traffic.
	driftEvery = 15 * time.Minute
)

// Call is one call to a model. It arrives whether or not earlier calls have been answered.
type Call struct {
	// At is when the call arrives, from the start of the run.
	At time.Duration
	// Model is the index of the model that is called.
	Model int
	// Lasts is how long the call keeps its model busy, once it has stopped waiting.
	Lasts time.Duration
}

// Traffic describes calls whose models follow Zipf's law: the nth most popular gets 1/n as many calls as the first.
// Each of its methods returns the calls in order of arrival, and always the same calls for the same seed.
type Traffic struct {
	Models int
	// Rate is the mean number of calls per second, to all models together.
	Rate float64
	// Length is how long calls keep arriving.
	Length time.Duration
	// Calls last from Shortest to Longest, and every length in between is equally likely.
	Shortest, Longest time.Duration
}

// Steady returns calls that arrive independently of each other. Model 0 is the most popular throughout.
func (t Traffic) Steady(seed uint64) []Call {
	random := rand.New(rand.NewPCG(seed, 1))
	var calls []Call
	for at := gap(random, t.Rate); at < t.Length; at += gap(random, t.Rate) {
		calls = append(calls, Call{At: at, Model: zipf(random, t.Models), Lasts: t.callLength(random)})
	}
	return calls
}

// Sessions returns calls that come in runs to one model, as the turns of a chat do.
func (t Traffic) Sessions(seed uint64) []Call {
	starts := t
	starts.Rate /= callsPerSession
	random := rand.New(rand.NewPCG(seed, 2))
	var calls []Call
	for _, call := range starts.Steady(seed) {
		for call.At < t.Length {
			calls = append(calls, call)
			if random.IntN(callsPerSession) == 0 {
				break
			}
			call.At += gap(random, 1/sessionGap.Seconds())
			call.Lasts = t.callLength(random)
		}
	}
	slices.SortStableFunc(calls, func(a, b Call) int { return cmp.Compare(a.At, b.At) })
	return calls
}

// Drifting returns independent calls to models whose order of popularity is shuffled every 15 minutes.
func (t Traffic) Drifting(seed uint64) []Call {
	random := rand.New(rand.NewPCG(seed, 3))
	orders := make([][]int, t.Length/driftEvery+1)
	for i := range orders {
		orders[i] = random.Perm(t.Models)
	}
	calls := t.Steady(seed)
	for i, call := range calls {
		calls[i].Model = orders[call.At/driftEvery][call.Model]
	}
	return calls
}

func (t Traffic) callLength(random *rand.Rand) time.Duration {
	return t.Shortest + time.Duration(random.Float64()*float64(t.Longest-t.Shortest))
}

// gap draws the time until the next event of a Poisson process with that many events per second.
func gap(random *rand.Rand, rate float64) time.Duration {
	return time.Duration(random.ExpFloat64() / rate * float64(time.Second))
}

// zipf draws a rank below n. The standard library's generator does not allow the classic exponent of 1.
func zipf(random *rand.Rand, n int) int {
	total := 0.0
	for rank := range n {
		total += 1 / float64(rank+1)
	}
	left := random.Float64() * total
	for rank := range n - 1 {
		left -= 1 / float64(rank+1)
		if left < 0 {
			return rank
		}
	}
	return n - 1
}
