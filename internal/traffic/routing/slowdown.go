package routing

import "math"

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
)

// slowdownSamples has the calls' times by the number of calls that shared their replica.
type slowdownSamples struct{ buckets []slowdownBucket }

type slowdownBucket struct {
	// weight is the effective number of samples behind the two means.
	weight float64
	// calls is the mean number of calls on the replica, and logTime the mean logarithm of a call's time over its replica's
	// usual time.
	calls, logTime float64
}

func (s *slowdownSamples) add(calls int, logTime float64) {
	i := calls - 1
	if calls > exactBuckets {
		i = exactBuckets + int(math.Log(float64(calls)/exactBuckets)/math.Log(bucketGrowth))
	}
	for len(s.buckets) <= i {
		s.buckets = append(s.buckets, slowdownBucket{})
	}
	b := &s.buckets[i]
	b.weight = min(b.weight+1, bucketWindow)
	b.calls += (float64(calls) - b.calls) / b.weight
	b.logTime += (logTime - b.logTime) / b.weight
}

// mostCalls returns about the most calls that have been measured together on one replica, and at least 1.
func (s *slowdownSamples) mostCalls() float64 {
	if len(s.buckets) == 0 {
		return 1
	}
	return s.buckets[len(s.buckets)-1].calls
}

// showBatching reports whether a fit says that three calls hardly slow each other, on enough samples to be sure.
func (s *slowdownSamples) showBatching(fitted slowdown, variance float64) bool {
	const calls, mostFactor, leastSamples = 3, 1.4, 16
	var crowded float64
	for _, b := range s.buckets[min(calls-1, len(s.buckets)):] {
		crowded += b.weight
	}
	return crowded >= leastSamples*(1+variance) && fitted.logFactor(calls) < math.Log(mostFactor)
}

// fit returns the simplest slowdown that explains the samples. variance is that of one call's log time.
func (s *slowdownSamples) fit(variance float64) slowdown {
	best := slowdown{batch: math.Inf(1)}
	least := s.squaredError(best)
	try := func(candidate slowdown, parameters float64) {
		if candidate.crowding > 0 {
			parameters++
		}
		if score := s.squaredError(candidate) + parameters*significance*variance; score < least {
			best, least = candidate, score
		}
	}
	for _, crowding := range crowdings {
		try(slowdown{batch: math.Inf(1), crowding: crowding}, 0)
		for _, b := range s.buckets {
			if b.weight > 0 {
				try(slowdown{batch: math.Round(b.calls), crowding: crowding}, 1)
			}
		}
	}
	return best
}

// squaredError returns how badly a slowdown fits the samples. Only its shape counts, since any constant factor belongs to the
// replicas' own speeds.
func (s *slowdownSamples) squaredError(candidate slowdown) float64 {
	var weight, sum, squares float64
	for _, b := range s.buckets {
		if b.weight > 0 {
			miss := b.logTime - candidate.logFactor(b.calls)
			weight += b.weight
			sum += b.weight * miss
			squares += b.weight * miss * miss
		}
	}
	return squares - sum*sum/max(weight, 1)
}
