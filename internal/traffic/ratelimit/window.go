package ratelimit

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// windowSeconds is how long a use counts, from the start of the second in which it was made.
	windowSeconds = 60
	// keepIdleFor is how long the size of an idle key's calls is remembered.
	keepIdleFor = time.Hour
)

// Use is a number of requests and of tokens.
type Use struct {
	Requests int64 `json:"requests,omitempty"`
	Tokens   int64 `json:"tokens,omitempty"`
}

func (u Use) plus(other Use) Use  { return Use{u.Requests + other.Requests, u.Tokens + other.Tokens} }
func (u Use) minus(other Use) Use { return Use{u.Requests - other.Requests, u.Tokens - other.Tokens} }

func (u Use) requestsReach(limit Use) bool { return limit.Requests > 0 && u.Requests >= limit.Requests }
func (u Use) tokensReach(limit Use) bool   { return limit.Tokens > 0 && u.Tokens >= limit.Tokens }

// source is one key at one limiter.
type source struct{ limiter, key string }

// window has the last minute's use twice: by second and source, as limiters exchange it, and added up by key.
type window struct {
	bySecond map[int64]map[source]Use
	accounts map[string]*account
	// prunedAt and sweptAt are the Unix times at which old seconds and idle accounts were last dropped.
	prunedAt, sweptAt int64
}

func newWindow() window {
	return window{bySecond: map[int64]map[source]Use{}, accounts: map[string]*account{}}
}

// inWindow reports whether a second's use counts. A second may lie ahead, if another provider's clock is fast.
func inWindow(second int64, now time.Time) bool {
	return second > now.Unix()-windowSeconds && second <= now.Unix()+windowSeconds
}

// account returns a key's account, without the seconds that no longer count.
func (w *window) account(key string, now time.Time) *account {
	w.prune(now)
	a := w.accounts[key]
	if a == nil {
		a = &account{}
		w.accounts[key] = a
	}
	a.usedAt = now
	a.seconds = slices.DeleteFunc(a.seconds, func(s secondUse) bool { return !inWindow(s.second, now) })
	return a
}

func (w *window) add(second int64, from source, use Use, now time.Time) {
	w.account(from.key, now).add(second, use)
	if w.bySecond[second] == nil {
		w.bySecond[second] = map[source]Use{}
	}
	w.bySecond[second][from] = w.bySecond[second][from].plus(use)
}

// raise takes over a count that another limiter has reported. Counts only grow, so a report that is repeated or late does no harm.
func (w *window) raise(second int64, from source, reported Use, now time.Time) {
	more := reported.minus(w.bySecond[second][from])
	more = Use{max(more.Requests, 0), max(more.Tokens, 0)}
	if more != (Use{}) && inWindow(second, now) {
		w.add(second, from, more, now)
	}
}

func (w *window) prune(now time.Time) {
	if w.prunedAt == now.Unix() {
		return
	}
	w.prunedAt = now.Unix()
	maps.DeleteFunc(w.bySecond, func(second int64, _ map[source]Use) bool { return !inWindow(second, now) })
	if !inWindow(w.sweptAt, now) {
		w.sweptAt = now.Unix()
		maps.DeleteFunc(w.accounts, func(_ string, a *account) bool { return a.open == 0 && now.Sub(a.usedAt) > keepIdleFor })
	}
}

// account is what a limiter knows of one key.
type account struct {
	// seconds has the use at all limiters, oldest first.
	seconds []secondUse
	usedAt  time.Time
	// open counts the calls that this limiter has admitted, and that have not ended.
	open int64
	// tokensPerCall is a moving average over the calls that used tokens, or 0 before the first such call.
	tokensPerCall float64
	// untold is at least the number of calls that this limiter has admitted, and that not all others have heard of. lastAdmitted is the
	// limiter's version after the latest of them.
	untold, lastAdmitted int64
}

type secondUse struct {
	second int64
	Use
}

func (a *account) add(second int64, use Use) {
	i, found := slices.BinarySearchFunc(a.seconds, second, func(s secondUse, second int64) int { return cmp.Compare(s.second, second) })
	if !found {
		a.seconds = slices.Insert(a.seconds, i, secondUse{second: second})
	}
	a.seconds[i].Use = a.seconds[i].plus(use)
}

func (a *account) total() (total Use) {
	for _, s := range a.seconds {
		total = total.plus(s.Use)
	}
	return total
}

// waitUntilBelow returns how long it is until enough use has left the window for the key to be below both limits.
func (a *account) waitUntilBelow(limit Use, now time.Time) time.Duration {
	rest := a.total()
	for _, s := range a.seconds {
		rest = rest.minus(s.Use)
		if !rest.requestsReach(limit) && !rest.tokensReach(limit) {
			return time.Unix(s.second+windowSeconds, 0).Sub(now)
		}
	}
	return 0
}

func (a *account) observeCall(tokens int64) {
	const weight = 0.25
	if a.tokensPerCall == 0 {
		a.tokensPerCall = float64(tokens)
	}
	a.tokensPerCall += weight * (float64(tokens) - a.tokensPerCall)
}
