// Package logstore holds replicas' log lines in memory, within one budget. On one machine each function has a buffer,
// which all its readers share. In a cluster the kubelets keep the lines, and each reader has a buffer for those that
// are on their way to it.
package logstore

import (
	"container/heap"
	"sync"
)

// DefaultLimit is the default of --log-memory.
const DefaultLimit = 64 << 20

// Budget bounds the memory that the lines of all its buffers take together. Past the limit, the buffer that takes the
// most loses its oldest lines, so a buffer that is within an equal share loses none.
type Budget struct {
	// Limit is in bytes. It must not change once a buffer is in use.
	Limit int64

	mu   sync.Mutex // guards all below, and every buffer
	used int64
	// bySize has the buffers that hold lines.
	bySize largestFirst
}

// NewBudget returns a budget with the default limit.
func NewBudget() *Budget { return &Budget{Limit: DefaultLimit} }

// Used returns how many bytes the lines take now.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// resize records that a buffer has grown, or with a negative count shrunk. The caller holds the lock.
func (b *Budget) resize(buffer *Buffer, bytes int64) {
	wasEmpty := buffer.size == 0
	buffer.size += bytes
	b.used += bytes
	switch {
	case bytes == 0:
	case wasEmpty:
		heap.Push(&b.bySize, buffer)
	case buffer.size == 0:
		heap.Remove(&b.bySize, buffer.heapIndex)
	default:
		heap.Fix(&b.bySize, buffer.heapIndex)
	}
}

// enforce drops lines until the rest are within the limit. The caller holds the lock.
func (b *Budget) enforce() {
	for b.used > b.Limit {
		largest := b.bySize[0]
		largest.removeOldest()
		largest.evicted++
	}
}

// largestFirst is a heap of buffers.
type largestFirst []*Buffer

func (h largestFirst) Len() int           { return len(h) }
func (h largestFirst) Less(i, j int) bool { return h[i].size > h[j].size }

func (h largestFirst) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *largestFirst) Push(x any) {
	buffer := x.(*Buffer)
	buffer.heapIndex = len(*h)
	*h = append(*h, buffer)
}

func (h *largestFirst) Pop() any {
	last := len(*h) - 1
	buffer := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return buffer
}
