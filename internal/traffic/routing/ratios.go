package routing

import "slices"

// ratioBounds are the upper bounds of the buckets of Ratios.
var ratioBounds = [...]float64{0, 0.1, 0.25, 0.5, 0.75, 0.9, 1}

// Ratios is a histogram of numbers from 0 to 1. Like a Histogram, it has no lock of its own.
type Ratios struct {
	Count  uint64
	Sum    float64
	counts [len(ratioBounds)]uint64
}

func (s *Ratios) observe(share float64) {
	s.Count++
	s.Sum += share
	i, _ := slices.BinarySearch(ratioBounds[:], share)
	s.counts[i]++
}

// Buckets returns the cumulative count at each bound.
func (s *Ratios) Buckets() map[float64]uint64 {
	buckets := make(map[float64]uint64, len(ratioBounds))
	var sum uint64
	for i, bound := range ratioBounds {
		sum += s.counts[i]
		buckets[bound] = sum
	}
	return buckets
}
