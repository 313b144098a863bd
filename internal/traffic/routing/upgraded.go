package routing

import (
	"cmp"
	"time"
)

// longestSilence is how long an upgraded connection may carry no message before it counts as idle.
const longestSilence = 30 * time.Second

// silenceLimit returns how long an upgraded connection may carry no message, for a function with this park-after or none.
func silenceLimit(parkAfter time.Duration) time.Duration {
	return min(cmp.Or(parkAfter, longestSilence), longestSilence)
}

// Upgraded reports that the call has become a connection in another protocol, such as a WebSocket. From now on the call
// is in use only for a while after each MessageSeen, and may be evicted. Call it at most once, and before End.
func (l *Lease) Upgraded() {
	if l.Passive {
		return
	}
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.accrue(now)
	p.counters.upgraded++
	l.recordMessage(now)
	p.makeEvictable(l)
	if l.replica.withdrawn {
		p.evictDue(now)
	}
}

// MessageSeen reports that an upgraded connection has carried a message, or a part of one, in either direction.
func (l *Lease) MessageSeen() {
	if l.Passive {
		return
	}
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.recordMessage(time.Now())
}

func (l *Lease) recordMessage(now time.Time) {
	l.lastMessage = now
	l.replica.usedAt = now
	l.pool.counters.lastActive = now
}

func (l *Lease) isUpgraded() bool { return !l.lastMessage.IsZero() }

// silentFrom returns when an upgraded connection begins to count as idle, unless it carries a message first.
func (l *Lease) silentFrom() time.Time { return l.lastMessage.Add(l.pool.silenceLimit) }

// isSilent reports whether the call is an upgraded connection that counts as idle.
func (l *Lease) isSilent(now time.Time) bool { return l.isUpgraded() && !now.Before(l.silentFrom()) }
