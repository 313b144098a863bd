package routing

import (
	"math"
	"slices"
)

// slowdown is how the calls on one replica slow each other. Up to the batch size, each further call adds a share of a lone
// call's time. Past the batch size, calls wait their turn.
type slowdown struct {
	// batch is how many calls a replica serves at once. It is +Inf while no limit has shown.
	batch float64
	// crowding is the share that each further call in the batch adds: 0 where batching is free, and 1 where the calls
	// only take turns.
	crowding float64
}

// logFactor returns the logarithm of how many times longer a call takes as one of so many calls than it takes alone.
func (s slowdown) logFactor(calls float64) float64 {
	return math.Log((1 + s.crowding*(min(calls, s.batch)-1)) * max(calls/s.batch, 1))
}

// parameters counts the ways in which the slowdown differs from none at all.
func (s slowdown) parameters() (count float64) {
	if s.crowding > 0 {
		count++
	}
	if !math.IsInf(s.batch, 1) {
		count++
	}
	return count
}

// crowdings are the values of slowdown.crowding that a fit chooses from.
var crowdings = []float64{0, 0.002, 0.005, 0.01, 0.02, 0.035, 0.06, 0.1, 0.17, 0.3, 0.55, 1}

const (
	// Each number of calls up to exactBuckets has a bucket of its own. Each further bucket is bucketGrowth times as wide.
	exactBuckets, bucketGrowth = 12, 1.15
	// bucketWindow is about how many calls a bucket remembers. A bucket fades only with its own calls, so an overload is
	// remembered after the router has learned to avoid it.
	bucketWindow = 64
	// significance is the least gain in squared error, in variances of one call, for which a fit takes on one more parameter.
	significance = 5
	// fittedReplicas is how many replicas' calls a fit looks at: those that have answered last.
	fittedReplicas = 8
)

// timesByCalls has the times of one replica's calls, in buckets by the number of calls that shared the replica.
type timesByCalls []timesBucket

type timesBucket struct {
	// weight is the effective number of samples behind logTime, which is the mean logarithm of their times.
	weight, logTime float64
}

// bucketOf returns the bucket for a number of calls.
func bucketOf(calls int) int {
	if calls <= exactBuckets {
		return calls - 1
	}
	return exactBuckets + int(math.Log(float64(calls)/exactBuckets)/math.Log(bucketGrowth))
}

// callsIn returns the number of calls in the middle of a bucket.
func callsIn(bucket int) float64 {
	if bucket < exactBuckets {
		return float64(bucket + 1)
	}
	return math.Round(exactBuckets * math.Pow(bucketGrowth, float64(bucket-exactBuckets)+0.5))
}

// slowdownSamples are the calls that a slowdown is fitted to. Each replica's calls are compared only with each other, so a
// slow replica is not mistaken for a crowded one, nor a crowded replica for a slow one.
type slowdownSamples struct {
	// replicas has the times of the replicas that have answered last, the latest at the end.
	replicas []*timesByCalls
	// buckets is the most buckets that any replica has had.
	buckets int
	// count is the number of samples so far.
	count uint64
}

// add records a call of the replica that has these times.
func (s *slowdownSamples) add(times *timesByCalls, calls int, logTime float64) {
	i := bucketOf(calls)
	for len(*times) <= i {
		*times = append(*times, timesBucket{})
	}
	b := &(*times)[i]
	b.weight = min(b.weight+1, bucketWindow)
	b.logTime += (logTime - b.logTime) / b.weight

	s.count++
	s.buckets = max(s.buckets, len(*times))
	if known := slices.Index(s.replicas, times); known >= 0 {
		s.replicas = slices.Delete(s.replicas, known, known+1)
	} else if len(s.replicas) == fittedReplicas {
		s.replicas = slices.Delete(s.replicas, 0, 1)
	}
	s.replicas = append(s.replicas, times)
}

// mostCalls returns about the most calls that have been measured together on one replica, and at least 1.
func (s *slowdownSamples) mostCalls() float64 { return callsIn(max(s.buckets-1, 0)) }

// showBatching reports whether a fit says that three calls hardly slow each other, on enough samples to be sure.
func (s *slowdownSamples) showBatching(fitted slowdown, variance float64) bool {
	const calls, mostFactor, leastSamples = 3, 1.4, 16
	var crowded float64
	for _, times := range s.replicas {
		for _, b := range (*times)[min(bucketOf(calls), len(*times)):] {
			crowded += b.weight
		}
	}
	return crowded >= leastSamples*(1+variance) && fitted.logFactor(calls) < math.Log(mostFactor)
}

// fit returns the simplest slowdown that explains the samples. variance is that of one call's log time.
func (s *slowdownSamples) fit(variance float64) slowdown {
	const tie = 1e-9 // A rounding error must not beat a simpler candidate, which comes earlier.
	calls, logFactors := make([]float64, s.buckets), make([]float64, s.buckets)
	for i := range calls {
		calls[i] = callsIn(i)
	}
	best, least := slowdown{}, math.Inf(1)
	for _, crowding := range crowdings {
		for _, batch := range append([]float64{math.Inf(1)}, calls...) {
			candidate := slowdown{batch: batch, crowding: crowding}
			for i := range calls {
				logFactors[i] = candidate.logFactor(calls[i])
			}
			score := candidate.parameters() * significance * variance
			for _, times := range s.replicas {
				score += times.squaredError(logFactors)
			}
			if score < least-tie {
				best, least = candidate, score
			}
		}
	}
	return best
}

// squaredError returns how badly a slowdown with these factors fits the times. Only its shape counts, since any constant factor
// is the replica's own speed.
func (t timesByCalls) squaredError(logFactors []float64) float64 {
	var weight, sum, squares float64
	for i, b := range t {
		miss := b.logTime - logFactors[i]
		weight += b.weight
		sum += b.weight * miss
		squares += b.weight * miss * miss
	}
	return squares - sum*sum/max(weight, 1)
}
