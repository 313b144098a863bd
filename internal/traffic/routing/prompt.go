package routing

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

type promptKey struct{}

// WithPrompt returns a context for a call that has this prompt. A lease that is taken with the context favours the
// replicas that have likely cached the prompt's start.
func WithPrompt(ctx context.Context, prompt prefix.Prompt) context.Context {
	return context.WithValue(ctx, promptKey{}, prompt)
}

func promptOf(ctx context.Context) prefix.Prompt {
	prompt, _ := ctx.Value(promptKey{}).(prefix.Prompt)
	return prompt
}

const (
	// popularWindow is how many prompts for each ready replica a prefix's popularity is measured over.
	popularWindow = 16
	// popularShare says when a prefix is popular: its calls are this many times one replica's share of all calls. One
	// replica should not take all those calls, and each replica that joins in prefills the prefix only once. So a popular prefix
	// draws no call to the replicas that have it.
	popularShare = 1.25
)

// promptStream places the function's next prompt in the prefix index.
func (p *pool) promptStream() prefix.Stream {
	return prefix.Stream{Key: p.prefixKey, Position: p.prompts, Window: popularWindow * float64(max(len(p.ready), 1))}
}

// match looks a prompt up in the prefix index.
func (p *pool) match(prompt prefix.Prompt) prefix.Match {
	if prompt == nil {
		return prefix.Match{}
	}
	return p.prefixes.Match(p.promptStream(), prompt, popularShare*popularWindow)
}

// recordPrompt notes that this router or another has sent a prompt to a replica. It returns what the replica is expected to
// have of the prompt.
func (p *pool) recordPrompt(r *replica, prompt prefix.Prompt, now time.Time) cacheEstimate {
	match := p.match(prompt)
	e := p.estimateCache(r, match)
	// The index names only a few holders of each block, so a replica that has had prompts is assumed to have a popular one.
	if r.prefill.sent > 0 && e.sent < match.Popular && p.cacheSize.holds(0) {
		e = cacheEstimate{sent: match.Popular, cached: match.Popular}
	}
	r.prefill.add(prompt.Size()-e.cached, p.prefillTime(r), now)
	p.prompts++
	p.prefixes.Add(p.promptStream(), prompt, prefix.Holder{Cache: r.cache, Clock: r.cacheClock()})
	return e
}

// takeBackPrompt undoes recordPrompt for a call that has ended before its replica prefilled the prompt. One huge prompt that
// is refused would otherwise keep all calls away from the replica.
func (p *pool) takeBackPrompt(l *Lease, outcome Outcome, now time.Time) {
	r := l.replica
	if l.prompt == nil || outcome == Answered || l.laterTokens > 0 || l.cacheID != r.cache {
		return
	}
	prefilled := r.prefill.sent - r.prefill.backlog(p.prefillTime(r), now)
	if outcome == Cancelled && prefilled >= l.prefillEnd {
		return
	}
	dropped, bytes := l.prompt[l.prompt.BlocksWithin(l.cache.cached):], l.prompt.Size()-l.cache.cached
	p.dropPrompt(r, dropped, bytes, l.prefillEnd)
	p.tellOthers(SentPrompt{Replica: r.ID, Dropped: dropped, DroppedBytes: bytes})
}

// dropPrompt notes that a replica will not prefill some blocks, whose length is bytes. end is where the blocks
// end in the replica's prefillQueue.
func (p *pool) dropPrompt(r *replica, blocks prefix.Prompt, bytes int, end float64) {
	p.prefixes.Remove(p.promptStream(), blocks, r.cache)
	start := max(end-float64(bytes), 0)
	// Every position after the blocks moves up.
	closeGap := func(position *float64) { *position = max(min(*position, start), *position-(end-start)) }
	closeGap(&r.prefill.sent)
	closeGap(&r.prefill.done)
	closeGap(&r.prefill.confirmed)
	for _, l := range r.calls {
		closeGap(&l.prefillEnd)
	}
}

// forgetCache assumes that a replica's cache is empty, as it is after a start or a wake.
func (p *pool) forgetCache(r *replica) {
	delete(p.byCache, r.cache)
	r.cache = p.prefixes.NewCache()
	r.prefill = prefillQueue{}
	p.byCache[r.cache] = r
}
