package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

var (
	rateRow = row{"throughput/rate", hardware,
		"eight ResNet-50 replicas on eighths: 2x the calls per second of the same eight time-sliced, or more"}
	p99Row      = row{"throughput/p99", hardware, "a lower p99 than time-sliced"}
	lostRow     = row{"throughput/lost", behaviour, "no call lost in either"}
	directRow   = row{"throughput/direct", note, "the eighths called without the proxy"}
	fractionRow = row{"throughput/12.5", note, "the eighths with an SM percentage of 12.5"}

	throughputCheck = check{
		name: "throughput", phases: 3, run: checkThroughput,
		rows: []row{rateRow, p99Row, lostRow, directRow, fractionRow},
	}
	// quickThroughputCheck leaves out the rows for information, which start eight more replicas.
	quickThroughputCheck = check{name: "throughput", phases: 2, run: checkThroughput, rows: []row{rateRow, p99Row, lostRow}}
)

// resnetInflight is the example's max_inflight. That many callers for each replica keep all busy and none queued.
const resnetInflight = 2

func checkThroughput(ctx context.Context, b *bench) error {
	eighths := tenant{name: "eighths", script: resnetScript, replicas: 8, maxInflight: resnetInflight}
	if b.simulated() {
		eighths.replicas = 2
	}
	// The baseline books nothing, so faas-slice never holds it back. It runs first, before there is an MPS server.
	sliced := b.unbooked(eighths)
	eighths.slice = map[string]string{keyRequest: "0.125"}
	fractions := eighths
	fractions.name, fractions.override = "fractions", []string{envThreads + "=12.5"}

	baseline, err := b.measureResNet(ctx, sliced)
	if err = cmp.Or(err, b.remove(ctx, sliced)); err != nil {
		return err
	}
	spatial, err := b.measureResNet(ctx, eighths)
	if err != nil {
		return err
	}
	b.compare(spatial, baseline, eighths.replicas)
	if b.quick {
		return nil
	}

	direct, err := b.measure(ctx, slices.Repeat(b.directURLs(eighths), resnetInflight))
	if err != nil {
		return err
	}
	b.record(directRow, direct.clean(), "%s, %s; the proxy keeps %.0f%% of that rate",
		direct.speed(), direct.losses(), 100*spatial.rate()/direct.rate())

	if err := b.remove(ctx, eighths); err != nil {
		return err
	}
	if finer, err := b.measureResNet(ctx, fractions); err == nil {
		b.record(fractionRow, finer.clean(), "%s, %s; %.2fx time-sliced", finer.speed(), finer.losses(), finer.rate()/baseline.rate())
	} else if ctx.Err() == nil {
		b.record(fractionRow, false, "%v", err)
	}
	return context.Cause(ctx)
}

// compare passes neither speed row where calls were lost, since a baseline that fails is easy to beat.
func (b *bench) compare(spatial, baseline tally, replicas int) {
	clean := spatial.clean() && baseline.clean()
	ratio := spatial.rate() / baseline.rate()
	b.record(rateRow, clean && ratio >= 2, "%.2fx: %.0f/s against %.0f/s, with %d replicas and %d callers",
		ratio, spatial.rate(), baseline.rate(), replicas, replicas*resnetInflight)
	b.record(p99Row, clean && spatial.percentile(99) < baseline.percentile(99), "%s against %s (p50 %s against %s)",
		millis(spatial.percentile(99)), millis(baseline.percentile(99)), millis(spatial.percentile(50)), millis(baseline.percentile(50)))
	b.record(lostRow, clean, "%s", merge(spatial, baseline).losses())
}

// measureResNet starts the replicas, makes sure that each is on the GPU, and loads them through the proxy.
func (b *bench) measureResNet(ctx context.Context, t tenant) (tally, error) {
	if err := b.start(ctx, t); err != nil {
		return tally{}, err
	}
	replicas := b.directURLs(t)
	if len(replicas) != t.replicas {
		return tally{}, fmt.Errorf("%s has %d processes for %d replicas", t.name, len(replicas), t.replicas)
	}
	for _, url := range replicas {
		answer, err := callJSON[struct{ Device string }](ctx, url)
		if err = cmp.Or(err, b.checkDevice(answer.Device)); err != nil {
			return tally{}, fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return b.measure(ctx, slices.Repeat([]string{b.at(t, "/")}, t.replicas*t.maxInflight))
}

// measure first warms the connections, the router's records and the GPU's clocks. Calls lost meanwhile count too.
func (b *bench) measure(ctx context.Context, urls []string) (tally, error) {
	warm, err := loadFor(ctx, urls, b.window/5)
	if err != nil {
		return tally{}, err
	}
	t, err := loadFor(ctx, urls, b.window)
	t.lost, t.firstLoss = t.lost+warm.lost, cmp.Or(warm.firstLoss, t.firstLoss)
	return t, err
}

func (b *bench) directURLs(t tenant) []string {
	var urls []string
	for _, p := range b.processes(t) {
		urls = append(urls, "http://127.0.0.1:"+p.variable("port")+"/")
	}
	return urls
}
