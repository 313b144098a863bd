// Package llm models a language model's server and its traffic, for tests and benchmarks. The model only sleeps, so it
// runs in real time behind an HTTP server, and in simulated time under synctest.
package llm

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/utils/lru"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// Config is how a server behaves. A zero field turns its part of the model off.
type Config struct {
	// Slots is how many calls the server batches. Further calls wait inside the server, oldest first.
	Slots int
	// FirstToken, and FirstTokenPerCall for each call in the batch, are added to every call's time to its first token.
	FirstToken, FirstTokenPerCall time.Duration
	// Prefill is the time that one uncached token of a prompt takes. The server prefills one prompt at a time.
	Prefill time.Duration
	// CacheBlocks is how many blocks the prefix cache holds. The least recently used block is dropped first.
	CacheBlocks int
	// Token is the time between two tokens of a call that runs alone.
	Token time.Duration
	// Crowding is the share by which each further call in the batch lengthens the time between tokens.
	Crowding float64
	// TokensPerStep is how many tokens are given out together after the first. It makes a long simulation cheaper.
	TokensPerStep int
}

// SlowedBy returns the configuration of a server that takes factor times as long for everything.
func (c Config) SlowedBy(factor float64) Config {
	for _, d := range []*time.Duration{&c.FirstToken, &c.FirstTokenPerCall, &c.Prefill, &c.Token} {
		*d = time.Duration(float64(*d) * factor)
	}
	return c
}

// Engine is one server. It is safe for concurrent use.
type Engine struct {
	config Config
	// slots and prefilling are semaphores. slots is nil if there is no limit.
	slots, prefilling chan struct{}
	// running counts the calls in the batch.
	running atomic.Int64
	// cache is nil if the server has none.
	cache *lru.Cache
}

// NewEngine returns an idle server with an empty cache.
func NewEngine(config Config) *Engine {
	e := &Engine{config: config, prefilling: make(chan struct{}, 1)}
	if config.Slots > 0 {
		e.slots = make(chan struct{}, config.Slots)
	}
	if config.CacheBlocks > 0 {
		e.cache = lru.New(config.CacheBlocks)
	}
	return e
}

// Generate serves one call, and passes the number of new tokens to emit at each step. It returns how many tokens of the
// prompt were cached, and the context's error if the context ended first.
func (e *Engine) Generate(ctx context.Context, call Call, emit func(tokens int)) (cached int, err error) {
	if e.slots != nil {
		if !acquire(ctx, e.slots) {
			return 0, ctx.Err()
		}
		defer func() { <-e.slots }()
	}
	batch := e.running.Add(1)
	defer e.running.Add(-1)

	cached = e.prefill(ctx, call)
	// Each step is due at a fixed time, so that a late timer does not delay the steps after it.
	due := time.Now().Add(e.config.FirstToken + time.Duration(batch)*e.config.FirstTokenPerCall)
	for left, step := call.OutputTokens, 1; left > 0; {
		if !pause.For(ctx, time.Until(due)) {
			return cached, ctx.Err()
		}
		emit(step)
		left -= step
		step = min(max(e.config.TokensPerStep, 1), left)
		crowding := 1 + e.config.Crowding*float64(e.running.Load()-1)
		due = due.Add(time.Duration(float64(step) * float64(e.config.Token) * crowding))
	}
	return cached, nil
}

// prefill waits for its turn, and then for as long as the prompt's uncached tokens take.
func (e *Engine) prefill(ctx context.Context, call Call) (cached int) {
	if e.config.Prefill == 0 || !acquire(ctx, e.prefilling) {
		return 0
	}
	defer func() { <-e.prefilling }()
	if e.cache != nil {
		for _, block := range call.Blocks {
			if _, found := e.cache.Get(block); !found {
				break
			}
			cached += BlockTokens
		}
		// As in vLLM, a prompt's last block is the first to be dropped.
		for _, block := range slices.Backward(call.Blocks) {
			e.cache.Add(block, nil)
		}
	}
	cached = min(cached, call.InputTokens)
	pause.For(ctx, time.Duration(call.InputTokens-cached)*e.config.Prefill)
	return cached
}

func acquire(ctx context.Context, semaphore chan<- struct{}) bool {
	select {
	case semaphore <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
