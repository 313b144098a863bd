package ratelimit

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

const (
	// shareEvery is how often a limiter that has counted something tells the others.
	shareEvery = 250 * time.Millisecond
	// exchangeTimeout is how long another limiter may take to answer. After that, no call waits for it until it has answered again.
	exchangeTimeout = 500 * time.Millisecond
)

// Report is what one limiter tells another, and what that one replies. Two releases may exchange it as JSON.
type Report struct {
	Counts []Count `json:"counts,omitempty"`
	// Now is the sender's Unix time.
	Now int64 `json:"now"`
	// Since asks for the receiver's counts from that second on, by the receiver's clock.
	Since int64 `json:"since,omitempty"`
}

// Count is all that one limiter has counted for one key in one second.
type Count struct {
	Limiter string `json:"limiter"`
	// Key is the key's ID.
	Key    string `json:"key"`
	Second int64  `json:"second"`
	Use
}

// Exchange has another limiter Receive a report, and returns its reply.
type Exchange func(context.Context, Report) (Report, error)

// link leads to one other limiter.
type link struct {
	// answers says that the last exchange has worked.
	answers bool
	// heard is the version of this limiter that the other knows.
	heard int64
	// ownSince and theirSince are when the last exchange that worked took place, by each side's clock.
	ownSince, theirSince int64
	// wanted is raised when a call waits for an exchange.
	wanted pause.Signal
}

// Share exchanges counts with another limiter until the context ends. It sends nothing while no key with a limit is in use.
func (l *Limiter) Share(ctx context.Context, exchange Exchange) {
	other := &link{wanted: pause.NewSignal()}
	l.mu.Lock()
	l.links[other] = true
	l.mu.Unlock()
	defer l.changeLinks(func() { delete(l.links, other) })

	ticker := time.NewTicker(shareEvery)
	defer ticker.Stop()
	for {
		l.exchangeNews(ctx, other, exchange)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-other.wanted:
		}
	}
}

// exchangeNews makes one exchange, unless the other limiter knows all there is to know.
func (l *Limiter) exchangeNews(ctx context.Context, other *link, exchange Exchange) {
	l.mu.Lock()
	version := l.version
	if other.answers && other.heard == version {
		l.mu.Unlock()
		return
	}
	report := l.report(other.ownSince)
	report.Since = other.theirSince
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	reply, err := exchange(ctx, report)
	l.changeLinks(func() {
		other.answers = err == nil
		if err == nil {
			l.merge(reply)
			other.heard, other.ownSince, other.theirSince = version, report.Now, reply.Now
		}
	})
}

// changeLinks makes a change under the lock, and then has the calls that wait for an exchange look again.
func (l *Limiter) changeLinks(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.exchanged)
	l.exchanged = make(chan struct{})
}

// Receive takes in another limiter's report, and returns the reply.
func (l *Limiter) Receive(report Report) Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.merge(report)
	return l.report(report.Since)
}

// Snapshot returns all counts, those of other limiters too, for a successor to Receive.
func (l *Limiter) Snapshot() Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.report(0)
}

// The methods below are called with the lock held.

func (l *Limiter) merge(report Report) {
	now := time.Now()
	for _, c := range report.Counts {
		l.window.raise(c.Second, source{limiter: c.Limiter, key: c.Key}, c.Use, now)
	}
}

// report returns this limiter's counts from a second on. A first report, for which since is 0, has those of the other limiters too,
// because a provider that has just started cannot ask the one that it replaces.
func (l *Limiter) report(since int64) Report {
	now := time.Now()
	l.window.prune(now)
	report := Report{Now: now.Unix()}
	for second, uses := range l.window.bySecond {
		if second < since {
			continue
		}
		for from, use := range uses {
			if since == 0 || from.limiter == l.name {
				report.Counts = append(report.Counts, Count{Limiter: from.limiter, Key: from.key, Second: second, Use: use})
			}
		}
	}
	return report
}

// sharing returns how many limiters share the limits, this one included, and the version of this one that all of them know.
func (l *Limiter) sharing() (limiters, heard int64) {
	limiters, heard = 1, l.version
	for other := range l.links {
		if other.answers {
			limiters++
			heard = min(heard, other.heard)
		}
	}
	return limiters, heard
}

// awaitExchange returns once there has been a new exchange with each limiter that answers. The lock is released meanwhile.
func (l *Limiter) awaitExchange(ctx context.Context) error {
	l.version++
	wanted := l.version
	for other := range l.links {
		if other.answers {
			other.wanted.Raise()
		}
	}
	for ctx.Err() == nil {
		if _, heard := l.sharing(); heard >= wanted {
			return nil
		}
		exchanged := l.exchanged
		l.mu.Unlock()
		select {
		case <-exchanged:
		case <-ctx.Done():
		}
		l.mu.Lock()
	}
	return context.Cause(ctx)
}
