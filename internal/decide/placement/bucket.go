package placement

import (
	"slices"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

const maxGPUsPerBucket = 32

// gpuBucket groups a few GPUs of one node that have the same amount of memory. In a large fleet most GPUs are full or
// empty, so a search can often skip a whole bucket without looking at its GPUs.
type gpuBucket struct {
	gpus []*gpuState
	// emptyGPUs counts the GPUs that have no replica.
	emptyGPUs int
	// knownTooLarge, where set, is a size that fits on none of the GPUs in use. It caches the last failed search.
	knownTooLarge slice.Size
}

// addToBucket puts an empty GPU into the last bucket if it belongs there, and otherwise into a new bucket.
func (l *Ledger) addToBucket(g *gpuState) {
	if len(l.buckets) == 0 || !l.buckets[len(l.buckets)-1].accepts(g) {
		l.buckets = append(l.buckets, &gpuBucket{})
	}
	g.bucket = l.buckets[len(l.buckets)-1]
	g.bucket.gpus = append(g.bucket.gpus, g)
	g.bucket.emptyGPUs++
}

func (b *gpuBucket) accepts(g *gpuState) bool {
	return len(b.gpus) < maxGPUsPerBucket && b.gpus[0].nodeIndex == g.nodeIndex && b.gpus[0].Memory == g.Memory
}

// bookingsChanged must be called whenever the bookings of one of the bucket's GPUs change, with that GPU's number of
// replicas before and after.
func (b *gpuBucket) bookingsChanged(replicasBefore, replicasAfter int) {
	if replicasBefore == 0 {
		b.emptyGPUs--
	}
	if replicasAfter == 0 {
		b.emptyGPUs++
	}
	b.knownTooLarge = slice.Size{}
}

// fitsOnUsedGPU tells whether any GPU that already has replicas has that much compute and memory free.
func (b *gpuBucket) fitsOnUsedGPU(size slice.Size) bool {
	if b.emptyGPUs == len(b.gpus) {
		return false
	}
	if known := b.knownTooLarge; known.Memory > 0 && size.Compute >= known.Compute && size.Memory >= known.Memory {
		return false
	}
	if slices.ContainsFunc(b.gpus, func(g *gpuState) bool { return g.Replicas > 0 && g.checkCapacity(size) == accepted }) {
		return true
	}
	b.knownTooLarge = size
	return false
}
