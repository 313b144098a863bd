package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

var (
	underCapRow = row{"memory/within-cap", behaviour, "a temporal replica with 2Gi that keeps 512 MiB is left alone"}
	restartRow  = row{"memory/over-cap", behaviour, "with 3 GiB more it is restarted, its status has the figures, and it answers again"}

	memoryCheck = check{name: "memory", rows: []row{underCapRow, restartRow}, phases: 2, run: checkMemory}
)

func checkMemory(ctx context.Context, b *bench) error {
	t := probe("greedy", "0.25", "2Gi").temporal(0.25, 1)
	if err := b.startOnGPU(ctx, t); err != nil {
		return err
	}
	first, err := b.process(t)
	if err != nil {
		return err
	}
	if _, err := call(ctx, b.at(t, "/keep?mib=512")); err != nil {
		return err
	}
	// The provider looks once a second.
	if err := sleep(ctx, 2500*time.Millisecond); err != nil {
		return err
	}
	seen, _, err := b.findMetric(ctx, t.series("gpu_memory_bytes"))
	if err != nil {
		return err
	}
	b.record(underCapRow, first.alive() && seen >= 512<<20, "the watch sees %.0f MiB; its process %s", seen/(1<<20), fate(first))
	if !first.alive() {
		return errors.New("it ended before it passed its cap")
	}
	return b.passCap(ctx, t, first)
}

func (b *bench) passCap(ctx context.Context, t tenant, first process) error {
	const patience = 10 * time.Second
	_, keepErr := call(ctx, b.at(t, "/keep?mib=3072")) // The watch may end it before it answers.
	passed := time.Now()
	err := await(ctx, t.name+" to end", func() (bool, error) { return !first.alive() || time.Since(passed) > patience, nil })
	if err != nil {
		return err
	}
	if first.alive() {
		return cmp.Or(keepErr, fmt.Errorf("it still runs %s after it passed its cap", patience))
	}
	took := time.Since(passed)

	var status string
	err = await(ctx, t.name+" to be restarted", func() (done bool, err error) {
		var ready int
		ready, status, err = b.status(ctx, t)
		return ready == 1 && strings.Contains(status, "restart "), err
	})
	if err != nil {
		return err
	}
	if _, err := b.look(ctx, t); err != nil {
		return err
	}
	b.record(restartRow, strings.Contains(status, ", and its cap is 2Gi"), "ended after %.1f s; status: %s", took.Seconds(), status)
	return nil
}
