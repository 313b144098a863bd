package routing

import "slices"

// shareBounds are the upper bounds of the buckets of Shares.
var shareBounds = [...]float64{0, 0.1, 0.25, 0.5, 0.75, 0.9, 1}

// Shares is a histogram of numbers from 0 to 1. Like a Histogram, it has no lock of its own.
type Shares struct {
	Count  uint64
	Sum    float64
	counts [len(shareBounds)]uint64
}

func (s *Shares) observe(share float64) {
	s.Count++
	s.Sum += share
	i, _ := slices.BinarySearch(shareBounds[:], share)
	s.counts[i]++
}

// Buckets returns the cumulative count at each bound.
func (s *Shares) Buckets() map[float64]uint64 {
	buckets := make(map[float64]uint64, len(shareBounds))
	var sum uint64
	for i, bound := range shareBounds {
		sum += s.counts[i]
		buckets[bound] = sum
	}
	return buckets
}
