package soak

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// span is a kill, or a call that was lost. A provider's kill has no function.
type span struct {
	function string
	from, to time.Time
	err      error
}

// ledger holds the lost calls against the kills.
type ledger struct {
	mu          sync.Mutex // guards all below
	answered    int
	kills, lost []span
}

func (l *ledger) during(function string, kill func()) {
	from := time.Now()
	kill()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kills = append(l.kills, span{function: function, from: from, to: time.Now()})
}

// call sends Poisson arrivals, which do not wait for each other.
func (r *run) call(ctx context.Context, m model, random *rand.Rand) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for sleep(ctx, time.Duration(random.ExpFloat64()*float64(m.between))) {
		calls.Go(func() {
			from := time.Now()
			_, err := r.TryCall(context.WithoutCancel(ctx), m.name+"?"+m.query)
			r.ledger.mu.Lock()
			defer r.ledger.mu.Unlock()
			if err == nil {
				r.ledger.answered++
			} else {
				r.ledger.lost = append(r.ledger.lost, span{function: m.name, from: from, to: time.Now(), err: err})
			}
		})
	}
}

// excuses tells whether a call was on the replica or the provider that was killed, or found no provider.
func (kill span) excuses(call span) bool {
	const moment = 100 * time.Millisecond // A process takes it to die.
	if call.to.Before(kill.from) || call.from.After(kill.to.Add(moment)) {
		return false
	}
	if kill.function == "" {
		return !strings.HasPrefix(call.err.Error(), "calling ") // No provider has answered it.
	}
	return kill.function == call.function && strings.Contains(call.err.Error(), ": 502 ")
}

func (l *ledger) judge(t *testing.T) {
	var unexcused, refused int
	for _, call := range l.lost {
		if errors.Is(call.err, syscall.ECONNREFUSED) {
			refused++
		}
		if !slices.ContainsFunc(l.kills, func(kill span) bool { return kill.excuses(call) }) {
			if unexcused++; unexcused <= 20 {
				t.Errorf("a call of %s was lost after %s: %v", call.from.Format("15:04:05.000"), call.to.Sub(call.from), call.err)
			}
		}
	}
	t.Logf("%d calls were answered. Of %d that were not, %d could not connect, and %d met no kill", l.answered, len(l.lost), refused, unexcused)
}
