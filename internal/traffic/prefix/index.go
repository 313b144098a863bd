package prefix

import (
	"math"
	"slices"
	"sync"
)

// holdersPerBlock is how many caches the index remembers for one block. A block that more replicas have is popular, and
// is treated as cached everywhere.
const holdersPerBlock = 4

// CacheID names one replica's cache from when it was last empty. To forget a cache, stop using its ID: the blocks that
// name the ID then age out of the index. No cache has the ID 0.
type CacheID uint32

// Stream says where a prompt stands among the prompts of its function.
type Stream struct {
	// Key keeps the function's blocks apart from those of other functions.
	Key uint64
	// Position counts the function's prompts so far. It may wrap around.
	Position uint32
	// Window is how many of the function's prompts it takes for a use of a block to fade to 1/e.
	Window float64
}

// Index remembers which caches have been sent which blocks, for all functions. It is safe for concurrent use.
//
// The index has two generations. Each use moves a block to the young one. When that has half of the limit, the old
// generation is dropped, which approximates dropping the least recently used blocks without a list to maintain.
type Index struct {
	limit int

	mu         sync.Mutex // guards the fields below
	young, old map[uint64]entry
	lastCache  CacheID
}

// entry is what the index knows of one block. It has no pointers, so the garbage collector does not scan the index.
type entry struct {
	// holders lists the caches that were sent the block, the latest first. Unused places are zero.
	holders [holdersPerBlock]Holder
	// uses is the fading count of the prompts that had the block, as of the Stream.Position in usedAt.
	uses   float32
	usedAt uint32
}

// Holder is a cache that was sent a block.
type Holder struct {
	Cache CacheID
	// Clock is when the cache was last sent the block, on a clock of the caller's choice.
	Clock uint32
}

// Run is consecutive blocks of a prompt that one cache was last sent at the same time.
type Run struct {
	Holder
	// End is the length of the prompt up to the run's end.
	End int
}

// Match is how much of a prompt the index knows.
type Match struct {
	// Runs has the runs of every cache that was sent a part of the prompt. The runs of one cache are in the prompt's order.
	Runs []Run
	// Popular is the length of the longest prefix that has had more recent uses than were asked for.
	Popular int
}

// NewIndex returns an index that never has more than limit blocks.
func NewIndex(limit int) *Index { return &Index{limit: limit, young: map[uint64]entry{}} }

// NewCache returns the ID for an empty cache.
func (x *Index) NewCache() CacheID {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lastCache++
	return x.lastCache
}

// Len returns the number of blocks in the index.
func (x *Index) Len() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.young) + len(x.old)
}

// Match finds the caches that were sent a prefix of the prompt. A prefix is popular if it has over popularUses recent uses.
func (x *Index) Match(stream Stream, prompt Prompt, popularUses float64) (match Match) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, block := range prompt {
		e, found := x.find(stream.Key ^ block.Hash)
		if !found {
			break
		}
		if e.usesAt(stream) > popularUses {
			match.Popular = block.End
		}
		for _, holder := range e.holders {
			if holder.Cache != 0 {
				match.extend(holder, block.End)
			}
		}
	}
	return match
}

// extend adds a block to its holder's latest run, or begins a new run.
func (m *Match) extend(holder Holder, end int) {
	for i, run := range slices.Backward(m.Runs) {
		if run.Holder == holder {
			m.Runs[i].End = end
			return
		}
		if run.Cache == holder.Cache {
			break
		}
	}
	m.Runs = append(m.Runs, Run{Holder: holder, End: end})
}

// Add records that a cache has been sent a prompt.
func (x *Index) Add(stream Stream, prompt Prompt, holder Holder) {
	x.mu.Lock()
	defer x.mu.Unlock()
	// A block is of use only along with the blocks before it, so those are added last, and are dropped last.
	for _, block := range slices.Backward(prompt) {
		key := stream.Key ^ block.Hash
		e, _ := x.find(key)
		e.uses = float32(e.usesAt(stream) + 1)
		e.usedAt = stream.Position
		e.putFirst(holder)
		x.young[key] = e
		if len(x.young) >= x.limit/2 {
			x.old, x.young = x.young, map[uint64]entry{}
		}
	}
}

// Remove records that a cache does not have some blocks.
func (x *Index) Remove(stream Stream, blocks []Block, cache CacheID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, block := range blocks {
		key := stream.Key ^ block.Hash
		for _, generation := range []map[uint64]entry{x.young, x.old} {
			if e, found := generation[key]; found {
				// DeleteFunc closes the gap, and zeroes the place that is left at the array's end.
				_ = slices.DeleteFunc(e.holders[:], func(h Holder) bool { return h.Cache == cache })
				generation[key] = e
			}
		}
	}
}

func (x *Index) find(key uint64) (e entry, found bool) {
	if e, found = x.young[key]; !found {
		e, found = x.old[key]
	}
	return e, found
}

func (e *entry) usesAt(stream Stream) float64 {
	if e.uses == 0 {
		return 0
	}
	return float64(e.uses) * math.Exp(-float64(stream.Position-e.usedAt)/stream.Window)
}

// putFirst makes a cache the block's latest holder. If the list is full, the earliest holder is dropped.
func (e *entry) putFirst(holder Holder) {
	replaced := slices.IndexFunc(e.holders[:], func(h Holder) bool { return h.Cache == holder.Cache })
	if replaced < 0 {
		replaced = holdersPerBlock - 1
	}
	copy(e.holders[1:], e.holders[:replaced])
	e.holders[0] = holder
}
