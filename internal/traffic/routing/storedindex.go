package routing

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"unique"
)

// storedHash stands for an ID together with its owner, so that nobody else can look the ID up.
type storedHash [16]byte

func hashStored(owner, id string) storedHash {
	sum := sha256.Sum256([]byte(owner + "\x00" + id))
	return storedHash(sum[:])
}

// storedIndex remembers the home of each ID, for all functions. At its limit, the owners that have the most IDs lose their
// oldest, so one caller's burst does not cost the others theirs. It is safe for concurrent use, and its lock is taken last.
type storedIndex struct {
	limit int
	// epoch tells the other routers that this is a new index, which has to be sent everything.
	epoch uint64
	// inheritedCalls counts the open calls of older providers, each of which may still report an ID.
	inheritedCalls atomic.Int64

	mu    sync.Mutex // guards the fields below
	homes map[storedHash]storedValue
	// byOwner lists each owner's IDs, oldest first. size is the length of all lists together.
	byOwner map[string][]storedEntry
	size    int
	// last is the serial number of the latest entry.
	last uint64
	// added is closed, and replaced, when this router's own call has stored an ID.
	added chan struct{}
}

type storedValue struct {
	home unique.Handle[Home]
	// serial is that of the ID's latest entry. An earlier entry is left over from before the ID moved.
	serial uint64
}

type storedEntry struct {
	hash   storedHash
	serial uint64
	// learned says that another router has reported the ID.
	learned bool
}

func newStoredIndex(limit int) *storedIndex {
	return &storedIndex{
		limit: limit, epoch: rand.Uint64() | 1, added: make(chan struct{}),
		homes: map[storedHash]storedValue{}, byOwner: map[string][]storedEntry{},
	}
}

func (x *storedIndex) find(hash storedHash) (Home, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	value, found := x.homes[hash]
	if !found {
		return Home{}, false
	}
	return value.home.Value(), true
}

func (x *storedIndex) add(hash storedHash, home Home, learned bool) {
	handle := unique.Make(home)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.homes[hash].home == handle {
		return
	}
	x.last++
	x.homes[hash] = storedValue{home: handle, serial: x.last}
	x.byOwner[home.Owner] = append(x.byOwner[home.Owner], storedEntry{hash: hash, serial: x.last, learned: learned})
	x.size++
	if x.size > x.limit {
		x.trim()
	}
	if !learned {
		close(x.added)
		x.added = make(chan struct{})
	}
}

// trim shortens the longest list by a small part, and cuts all others to that length. The caller holds the lock.
func (x *storedIndex) trim() {
	const part = 64
	longest := 0
	for _, entries := range x.byOwner {
		longest = max(longest, len(entries))
	}
	keep := longest - 1 - longest/part
	for owner, entries := range x.byOwner {
		excess := max(len(entries)-keep, 0)
		for _, entry := range entries[:excess] {
			if x.homes[entry.hash].serial == entry.serial {
				delete(x.homes, entry.hash)
			}
		}
		x.size -= excess
		switch {
		case keep == 0:
			delete(x.byOwner, owner)
		case excess > 0 && cap(entries) > 2*keep:
			x.byOwner[owner] = slices.Clone(entries[excess:])
		case excess > 0:
			x.byOwner[owner] = entries[excess:]
		}
	}
}

// latest returns the serial number of the latest entry, and a channel that is closed at the router's next own entry.
func (x *storedIndex) latest() (uint64, <-chan struct{}) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.last, x.added
}

// StoredIDs are some IDs that have one home, in the form in which a router sends them to another or to its successor.
type StoredIDs struct {
	Home Home `json:"home"`
	// Records has, for each ID, its hash and then the sender's serial number, by which the receiver keeps their order.
	Records []byte `json:"records"`
}

const storedRecordSize = len(storedHash{}) + 8

func appendRecord(records []byte, hash storedHash, serial uint64) []byte {
	return binary.BigEndian.AppendUint64(append(records, hash[:]...), serial)
}

// storedPageSize is how many IDs one page has at most.
const storedPageSize = 4096

// page returns the next IDs after a serial number, and the number after which the following page begins. Of the IDs that were
// learned from other routers, it has only those up to learnedUpTo.
func (x *storedIndex) page(after, learnedUpTo uint64) (page []StoredIDs, next uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	var rests [][]storedEntry
	next = x.last
	for _, entries := range x.byOwner {
		if rest := entries[sort.Search(len(entries), func(i int) bool { return entries[i].serial > after }):]; len(rest) > 0 {
			rests = append(rests, rest)
			next = min(next, rest[0].serial+storedPageSize-1)
		}
	}
	records := map[unique.Handle[Home]][]byte{}
	for _, rest := range rests {
		for _, entry := range rest {
			if entry.serial > next {
				break
			}
			if value := x.homes[entry.hash]; value.serial == entry.serial && (!entry.learned || entry.serial <= learnedUpTo) {
				records[value.home] = appendRecord(records[value.home], entry.hash, entry.serial)
			}
		}
	}
	for home, ids := range records {
		page = append(page, StoredIDs{Home: home.Value(), Records: ids})
	}
	return page, next
}

// all returns every ID.
func (x *storedIndex) all() (all []StoredIDs) {
	last, _ := x.latest()
	for after := uint64(0); after < last; {
		var page []StoredIDs
		page, after = x.page(after, last)
		all = append(all, page...)
	}
	return all
}

// learn adds the IDs that another router has sent, in the order in which that router got them.
func (x *storedIndex) learn(groups []StoredIDs) {
	type record struct {
		storedEntry
		home *Home
	}
	var records []record
	for i := range groups {
		for data := range slices.Chunk(groups[i].Records, storedRecordSize) {
			if len(data) == storedRecordSize {
				entry := storedEntry{hash: storedHash(data), serial: binary.BigEndian.Uint64(data[len(storedHash{}):])}
				records = append(records, record{entry, &groups[i].Home})
			}
		}
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.serial, b.serial) })
	for _, r := range records {
		x.add(r.hash, *r.home, true)
	}
}
