package usage

import (
	"maps"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	// keptAfterEnd is how long an account whose function or key is gone outlasts its last call, so that a scrape finds that call.
	keptAfterEnd = 5 * time.Minute
	// The last minute is counted in slots.
	slotLength = 5 * time.Second
	slots      = int64(time.Minute / slotLength)
)

// Account names whose tokens are counted together.
type Account struct {
	Function function.Ref
	// Key is the key's name, or "" for the calls without one.
	Key string
}

// Balance is what one account has used on this provider.
type Balance struct {
	Account
	model.Tokens
	// LastMinute is the total of the calls that have ended in the last minute.
	LastMinute int64
}

// Ledger has the tokens that one provider has counted since its start. It is safe for concurrent use.
type Ledger struct {
	// exists reports whether an account's function and key are both still there. It is called without the lock.
	exists func(Account) bool

	mu       sync.Mutex // guards the fields below, and the entries
	accounts map[Account]*entry
	sweptAt  time.Time
}

type entry struct {
	tokens model.Tokens
	usedAt time.Time
	// recent has the totals of the slots up to that of usedAt, each at its number modulo slots.
	recent [slots]int64
}

func slotAt(t time.Time) int64 { return t.UnixNano() / int64(slotLength) }

// NewLedger returns an empty ledger. exists reports whether an account's function and key are both still there.
func NewLedger(exists func(Account) bool) *Ledger {
	return &Ledger{exists: exists, accounts: map[Account]*entry{}}
}

// Add counts the tokens of a call that has ended. A nil ledger counts nothing.
func (l *Ledger) Add(account Account, tokens model.Tokens) {
	if l == nil || tokens == (model.Tokens{}) {
		return
	}
	// A provider may never be scraped, so a new account also clears out old ones.
	if isNew := l.add(account, tokens); isNew {
		l.sweep()
	}
}

func (l *Ledger) add(account Account, tokens model.Tokens) (isNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	e := l.accounts[account]
	if e == nil {
		e, isNew = &entry{usedAt: now}, true
		l.accounts[account] = e
	}
	current := slotAt(now)
	for slot := max(slotAt(e.usedAt), current-slots) + 1; slot <= current; slot++ {
		e.recent[slot%slots] = 0
	}
	e.recent[current%slots] += tokens.Total()
	e.tokens.Add(tokens)
	e.usedAt = now
	return isNew
}

// sweep drops the accounts that have ended, at most once a minute.
func (l *Ledger) sweep() {
	unused := map[Account]time.Time{}
	l.mu.Lock()
	if now := time.Now(); now.Sub(l.sweptAt) >= time.Minute {
		l.sweptAt = now
		for account, e := range l.accounts {
			if now.Sub(e.usedAt) >= keptAfterEnd {
				unused[account] = e.usedAt
			}
		}
	}
	l.mu.Unlock()

	maps.DeleteFunc(unused, func(account Account, _ time.Time) bool { return l.exists(account) })
	l.mu.Lock()
	defer l.mu.Unlock()
	for account, usedAt := range unused {
		if e := l.accounts[account]; e != nil && e.usedAt.Equal(usedAt) {
			delete(l.accounts, account)
		}
	}
}

// Balances lists the accounts that have used any token, in no order. A nil ledger has none.
func (l *Ledger) Balances() []Balance {
	if l == nil {
		return nil
	}
	l.sweep()
	l.mu.Lock()
	defer l.mu.Unlock()
	current := slotAt(time.Now())
	balances := make([]Balance, 0, len(l.accounts))
	for account, e := range l.accounts {
		b := Balance{Account: account, Tokens: e.tokens}
		for slot, last := current-slots+1, min(slotAt(e.usedAt), current); slot <= last; slot++ {
			b.LastMinute += e.recent[slot%slots]
		}
		balances = append(balances, b)
	}
	return balances
}
