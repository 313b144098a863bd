package routing

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
)

// Waiting calls are served in this order:
//
//  1. The highest priority goes first. Once longestRun grants in a row have passed over a lower priority, the next grant goes to the
//     lower priority that has been passed over for longest.
//  2. Within a priority, the key with the fewest calls in flight goes first. Of keys with equally many, the one that is due first
//     does. A key is due when its oldest call arrives, or when the others have caught up with it if that is later.
//  3. Within a key, the oldest call goes first.
//
// The order covers the calls of all routers. It depends only on what the routers report, so they all work out the same one.

// longestRun is how many grants in a row a priority gets while a lower one waits.
const longestRun = 9

// farFuture is later than any real grant or arrival. A walk's own grants have times from there on.
const farFuture = math.MaxInt64 / 4 * 3

// queueOrder walks through a pool's waiting calls in the order in which they should be served, as if each were granted in turn.
// It keeps its place in the flows and classes themselves, so a pool can have only one walk at a time, and must not change meanwhile.
type queueOrder struct {
	pool *pool
	// position counts this router's calls before the latest result of next. remoteAhead counts the calls before it at the routers
	// that report their keys.
	position, remoteAhead int
	// run has the latest grants of all routers, oldest first. Unused entries are at its start, and have the time 0.
	run [longestRun]Grant
}

// flowCursor is a walk's place in one flow.
type flowCursor struct {
	// local and remote are the calls that have not been passed yet.
	local  *waiter
	remote []remoteWaiter
	// inflight counts the key's calls in flight at all routers, and those that the walk has passed.
	inflight int
	// arrived and isRemote describe the next call, and due is when the key is due for it.
	arrived, due int64
	isRemote     bool
}

// classCursor is a walk's place in one class.
type classCursor struct {
	// contenders is how many of the class's flows have calls left. Those flows come first, as a heap.
	contenders int
	// passedOverSince is the later of the class's last grant and the arrival of its oldest call.
	passedOverSince int64
}

// walkQueue begins a walk. The caller holds the pool's lock.
func (p *pool) walkQueue() queueOrder {
	o := queueOrder{pool: p, position: -1}
	if !p.flows.hasKeys() {
		return o
	}
	for _, c := range p.flows.classes {
		c.beginWalk()
	}
	o.addToRun(p.flows.grants...)
	for _, report := range p.remote {
		o.addToRun(report.Grants...)
	}
	return o
}

// addToRun merges grants into the latest ones.
func (o *queueOrder) addToRun(grants ...Grant) {
	for _, g := range grants {
		later, _ := slices.BinarySearchFunc(o.run[:], g, func(a, b Grant) int {
			return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Priority, b.Priority))
		})
		if later > 0 {
			copy(o.run[:], o.run[1:later])
			o.run[later-1] = g
		}
	}
}

// next returns the next of this router's calls, or nil after the last.
func (o *queueOrder) next() *waiter {
	o.position++
	switch p := o.pool; {
	case o.position >= len(p.queue):
		return nil
	case !p.flows.hasKeys():
		return p.queue[o.position]
	}
	for {
		c := o.nextClass()
		c.cursor.passedOverSince = farFuture + int64(o.position+o.remoteAhead)
		o.addToRun(Grant{At: c.cursor.passedOverSince, Priority: c.priority})
		if w := c.passCall(); w != nil {
			return w
		}
		o.remoteAhead++
	}
}

// nextClass returns the class whose turn it is. Some class must have calls left.
func (o *queueOrder) nextClass() *class {
	var highest, neediest *class
	for _, c := range o.pool.flows.classes {
		switch {
		case c.cursor.contenders == 0:
		case highest == nil:
			highest = c
		case neediest == nil || c.cursor.passedOverSince < neediest.cursor.passedOverSince:
			neediest = c
		}
	}
	if neediest == nil || neediest.cursor.passedOverSince > o.run[0].At {
		return highest
	}
	// A run that has a lower priority's grant in it is not the highest priority's to pay for.
	if slices.ContainsFunc(o.run[:], func(g Grant) bool { return g.Priority < highest.priority }) {
		return highest
	}
	return neediest
}

func (c *class) beginWalk() {
	c.cursor = classCursor{}
	if c.waiting+c.remote.waiting == 0 {
		return
	}
	oldest := int64(math.MaxInt64)
	for i, f := range c.flows {
		f.cursor.local, f.cursor.remote, f.cursor.inflight = f.first, f.remote.waiting, f.inflight+f.remote.inflight
		if f.findNextCall() {
			oldest = min(oldest, f.cursor.arrived)
			c.Swap(i, c.cursor.contenders)
			c.cursor.contenders++
		}
	}
	c.cursor.passedOverSince = max(oldest, c.lastGrant, c.remote.lastGrant)
	heap.Init(c)
}

// passCall moves the walk past the class's next call, and returns that call. It returns nil if the call is another router's.
func (c *class) passCall() (w *waiter) {
	f := c.flows[0]
	if f.cursor.isRemote {
		f.cursor.remote = f.cursor.remote[1:]
	} else {
		w = f.cursor.local
		f.cursor.local = w.newer
	}
	f.cursor.inflight++
	if f.findNextCall() {
		heap.Fix(c, 0)
	} else {
		heap.Pop(c)
	}
	return w
}

// findNextCall describes the oldest call that the walk has not passed in the flow's cursor. It returns false if there is none.
func (f *flow) findNextCall() bool {
	cursor := &f.cursor
	if cursor.local == nil && len(cursor.remote) == 0 {
		return false
	}
	if cursor.local != nil {
		cursor.arrived = cursor.local.arrived.UnixNano()
	}
	cursor.isRemote = len(cursor.remote) > 0 && (cursor.local == nil || cursor.remote[0].isBefore(cursor.arrived))
	if cursor.isRemote {
		cursor.arrived = cursor.remote[0].arrived
	}
	cursor.due = max(cursor.arrived, f.due, f.remote.due)
	return true
}

// The methods below implement heap.Interface for the contenders of a class. A flow that is popped stays in the class.

func (c *class) Len() int { return c.cursor.contenders }

func (c *class) Less(i, j int) bool {
	switch a, b := &c.flows[i].cursor, &c.flows[j].cursor; {
	case a.inflight != b.inflight:
		return a.inflight < b.inflight
	case a.due != b.due:
		return a.due < b.due
	}
	return c.flows[i].key < c.flows[j].key
}

func (c *class) Swap(i, j int) {
	c.flows[i], c.flows[j] = c.flows[j], c.flows[i]
	c.flows[i].index, c.flows[j].index = i, j
}

func (c *class) Push(any) { c.cursor.contenders++ }

func (c *class) Pop() any {
	c.cursor.contenders--
	return nil
}
