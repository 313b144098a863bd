package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"slices"
	"sync"
	"time"
)

// check is one experiment, which fills in its rows. Each has a provider of its own, so none can break the next.
type check struct {
	name string
	rows []row
	// phases counts the times that it starts tenants and loads them, where that is more than once. It sets the time limit.
	phases int
	// providerFlags, where set, gives further flags for its provider.
	providerFlags func(*machine) []string
	// run records a finding for each row. Its error fails the rows that have none yet.
	run func(context.Context, *bench) error
}

func (c check) matches(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(c.rows, func(r row) bool { return pattern.MatchString(r.name) })
}

// bench is what a check works with.
type bench struct {
	*machine
	*provider
	checkName string
	findings  map[row]finding
}

func (b *bench) record(r row, met bool, format string, args ...any) {
	b.findings[r] = finding{measured: fmt.Sprintf(format, args...), met: met}
}

func runChecks(ctx context.Context, m *machine, checks []check) []result {
	// A real GPU is measured by one check at a time. Simulated ones are each provider's own, so their waits can overlap.
	turns := make(chan struct{}, 1)
	if m.simulated() {
		turns = make(chan struct{}, 3)
	}
	results := make([][]result, len(checks))
	var running sync.WaitGroup
	for i, c := range checks {
		turns <- struct{}{}
		running.Go(func() {
			results[i] = runCheck(ctx, m, c)
			<-turns
		})
	}
	running.Wait()
	return slices.Concat(results...)
}

func runCheck(ctx context.Context, m *machine, c check) []result {
	b := &bench{machine: m, checkName: c.name, findings: map[row]finding{}}
	if ctx.Err() != nil {
		return b.results(ctx, c, nil)
	}
	log.Printf("%s: starting", c.name)
	start := time.Now()
	var (
		flags []string
		err   error
	)
	if c.providerFlags != nil {
		flags = c.providerFlags(m)
	}
	if b.provider, err = startProvider(ctx, m.options, flags...); err != nil {
		return b.results(ctx, c, err)
	}
	defer b.stop()

	results := b.results(ctx, c, b.attempt(ctx, c))
	for _, r := range results {
		if r.verdict == failed {
			log.Printf("%s failed: %s", r.name, r.measured)
		}
	}
	for _, line := range b.excerpt(ctx.Err() == nil && countFailed(results) > 0) {
		log.Printf("%s: provider: %.300s", c.name, line)
	}
	log.Printf("%s: took %.0f s", c.name, time.Since(start).Seconds())
	return results
}

// attempt turns a hang or a panic into an error.
func (b *bench) attempt(ctx context.Context, c check) (err error) {
	limit := time.Duration(max(c.phases, 1)) * (time.Minute + 3*b.window)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the check took over %s", limit))
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the check panicked: %v", cause)
		}
	}()
	return c.run(ctx, b)
}

// results judges the check's rows. Ctx is the whole run's, and err is the check's.
func (b *bench) results(ctx context.Context, c check, err error) []result {
	var results []result
	for _, r := range c.rows {
		f, found := b.findings[r]
		switch {
		case found:
			results = append(results, judge(r, f, b.simulated()))
		case ctx.Err() != nil:
			results = append(results, result{r, context.Cause(ctx).Error(), notRun})
		default:
			results = append(results, judge(r, finding{err: cmp.Or(err, errors.New("the check recorded nothing"))}, b.simulated()))
		}
	}
	return results
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// await polls until done says so or fails.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		ok, err := done()
		if ok && err == nil {
			return nil
		}
		if err == nil {
			err = sleep(ctx, 50*time.Millisecond)
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}
