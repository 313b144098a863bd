package routing

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

const (
	// heartbeat is how often a router repeats its report on each function that has calls.
	heartbeat = 500 * time.Millisecond
	// exchangeTimeout is how long another router has to answer a report. After that, claims no longer wait for that router.
	exchangeTimeout = time.Second
	// reportGap is the least time between two reports to one router. It does not apply to functions with a max_inflight,
	// whose calls wait for reports, nor to those with prompts, whose next turn may come to the other router at once.
	reportGap = 2 * time.Millisecond
	// maxUnsentBlocks bounds the prompts that wait to be reported to one router. Further prompts are not reported.
	maxUnsentBlocks = 1 << 16
)

// Exchange delivers a report to another router's Table.Receive, and returns the reply.
type Exchange func(context.Context, Report) (Report, error)

// Share keeps one other router informed of this router's calls, until the context ends. Routers that share with each other act
// as one: they count each other's calls in flight, keep max_inflight together, and know where each prompt was sent. self and
// other are the two routers' names. While the other router does not answer, this router goes on without it.
func (t *Table) Share(ctx context.Context, self, other string, exchange Exchange) {
	l := &link{
		table: t, self: self, other: other, exchange: exchange, changed: pause.NewSignal(), urgent: pause.NewSignal(),
		unsent: map[*pool][]SentPrompt{},
	}
	l.answers.Store(true)
	t.links.add(l)
	defer t.links.remove(l)
	defer l.stopWaitingForAnswers()
	var sharingStored sync.WaitGroup
	defer sharingStored.Wait()
	sharingStored.Go(func() { l.shareStored(ctx) })

	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	l.markActivePools()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
			l.markActivePools()
		case <-l.changed:
			l.send(ctx)
		}
	}
}

// Receive takes in another router's report. The reply has this router's calls to each function that has calls
// waiting or claiming at the other router.
func (t *Table) Receive(report Report) (reply Report) {
	reply.Stored = t.receiveStored(report.Stored)
	for _, f := range report.Functions {
		p := t.pool(f.Ref)
		if p == nil {
			continue
		}
		p.mu.Lock()
		now := time.Now()
		p.applyReport(report.From, f, now)
		p.serveQueue(now)
		if len(f.Claiming)+len(f.Waiting) > 0 {
			own := p.report(now)
			own.Prompts = p.links.takePrompts(report.From, p)
			reply.Functions = append(reply.Functions, own)
		}
		p.mu.Unlock()
	}
	return reply
}

// changed notes that the pool's calls have changed, so that the other routers are told. The caller holds the pool's lock.
func (p *pool) changed() {
	if links := p.links.all(); len(links) > 0 && !p.closed {
		// The clock keeps a restarted router's versions above its earlier ones.
		p.version = max(p.version+1, time.Now().UnixNano())
		for _, l := range links {
			l.mark(p)
		}
	}
}

// tellOthers puts news of a replica's cache in the next report to each other router. The caller holds the pool's lock.
func (p *pool) tellOthers(news SentPrompt) {
	for _, l := range p.links.all() {
		if !p.closed {
			l.mark(p, news)
		}
	}
}

// link is this router's way to one other router.
type link struct {
	table       *Table
	self, other string
	exchange    Exchange
	// answers is false from a failed exchange until the next one that succeeds.
	answers atomic.Bool
	// changed is raised when there is something to report, and urgent too if reportGap does not apply.
	changed, urgent pause.Signal

	mu sync.Mutex // guards the fields below, and is taken after a pool's lock
	// unsent has the pools that are to be reported, each with its new prompts. unsentBlocks is the size of all those prompts.
	unsent       map[*pool][]SentPrompt
	unsentBlocks int
}

// mark puts a pool in the next report. The caller holds the pool's lock.
func (l *link) mark(p *pool, prompts ...SentPrompt) {
	l.mu.Lock()
	unsent := l.unsent[p]
	for _, sent := range prompts {
		if l.unsentBlocks+sent.blocks() <= maxUnsentBlocks {
			l.unsentBlocks += sent.blocks()
			unsent = append(unsent, sent)
		}
	}
	l.unsent[p] = unsent
	l.mu.Unlock()
	l.changed.Raise()
	if p.callLimit() > 0 || p.prompts > 0 || len(p.queue) > 0 {
		l.urgent.Raise()
	}
}

// markActivePools puts each function that has calls in the next report.
func (l *link) markActivePools() {
	for _, p := range l.table.allPools() {
		p.mu.Lock()
		if p.counters.inflight+len(p.queue) > 0 {
			l.mark(p)
		}
		p.mu.Unlock()
	}
}

// send reports the marked pools, settles the claims that waited for the reply, and then rests.
func (l *link) send(ctx context.Context) {
	pools, report := l.nextReport()
	limited, cancel := context.WithTimeout(ctx, exchangeTimeout)
	reply, err := l.exchange(limited, report)
	cancel()
	if err != nil {
		l.stopWaitingForAnswers()
		// The calls are reported again. The prompts are not, as the report may have arrived.
		for _, p := range pools {
			p.mu.Lock()
			if !p.closed {
				l.mark(p)
			}
			p.mu.Unlock()
		}
		l.changed.Raise() // The next exchange shows whether the other router is back, even if there is nothing to report.
		pause.For(ctx, heartbeat)
		return
	}
	l.answers.Store(true)
	for i, p := range pools {
		p.mu.Lock()
		now := time.Now()
		if j := slices.IndexFunc(reply.Functions, func(f FunctionReport) bool { return f.Ref == p.ref }); j >= 0 {
			p.applyReport(l.other, reply.Functions[j], now)
		}
		p.seenVersions[l.other] = report.Functions[i].Version
		p.serveQueue(now)
		p.mu.Unlock()
	}
	select {
	case <-ctx.Done():
	case <-l.urgent:
	case <-time.After(reportGap):
	}
}

// nextReport returns the marked pools, and a report that has them in the same order.
func (l *link) nextReport() ([]*pool, Report) {
	l.mu.Lock()
	unsent := l.unsent
	l.unsent, l.unsentBlocks = map[*pool][]SentPrompt{}, 0
	l.mu.Unlock()

	pools := slices.Collect(maps.Keys(unsent))
	report := Report{From: l.self}
	for _, p := range pools {
		p.mu.Lock()
		f := p.report(time.Now())
		p.mu.Unlock()
		f.Prompts = unsent[p]
		report.Functions = append(report.Functions, f)
	}
	return pools, report
}

// stopWaitingForAnswers lets all claims settle without the other router.
func (l *link) stopWaitingForAnswers() {
	if !l.answers.Swap(false) {
		return
	}
	for _, p := range l.table.allPools() {
		p.mu.Lock()
		delete(p.seenVersions, l.other)
		p.serveQueue(time.Now())
		p.mu.Unlock()
	}
}
