package soak

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// watchHealth checks that nothing in the soak counts as a stall.
func (r *run) watchHealth(ctx context.Context) {
	for pause.For(ctx, time.Second) {
		// A provider that has been killed, or has no file to spare, may give no answer.
		response, _ := harness.Send(r.Request(r.t, http.MethodGet, "/healthz", ""))
		if strings.Contains(response.Body, "stalled") {
			r.t.Errorf("/healthz gave %+v", response)
			return
		}
	}
}

func (r *run) awaitNothingLeft() {
	r.AwaitEmpty(r.t)
	harness.Eventually(r.t, func() error {
		for line := range strings.Lines(r.MetricsText(r.t) + r.Nodes().MetricsText(r.t)) {
			if strings.Contains(line, "function_name=") {
				return fmt.Errorf("a series is left: %s", line)
			}
		}
		if left := r.Left(); left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
}

// level is a gauge of one provider or agent.
type level struct{ url, gauge string }

// The collector's next goal is twice the heap that was live at its last run, which garbage does not blur.
var gauges = []string{"go_goroutines", "process_open_fds", "go_memstats_next_gc_bytes"}

// lower takes the levels down to what they are now. Each scrape makes garbage, and so brings the next collection nearer.
func (r *run) lower(levels map[level]float64) {
	urls := r.Routers()
	if r.Agents != nil {
		urls = append(urls, r.Agents()...)
	}
	for _, url := range urls {
		for _, gauge := range gauges {
			harness.CloseConnections()
			now := harness.Sum(harness.Connect(url, "", "", "").Metric(r.t, gauge))
			if was, known := levels[level{url, gauge}]; !known || now < was {
				levels[level{url, gauge}] = now
			}
		}
	}
}

// levels gives the least of each over a time in which idle connections close, timers end and the collector has to run.
func (r *run) levels() map[level]float64 {
	levels := map[level]float64{}
	for began := time.Now(); time.Since(began) < 130*time.Second; time.Sleep(250 * time.Millisecond) {
		r.lower(levels)
	}
	return levels
}

func (r *run) compareLevels(warm map[level]float64) {
	for l, now := range r.levels() {
		r.t.Logf("%s of %s: %.0f after the warm-up, and %.0f at the end", l.gauge, l.url, warm[l], now)
		if now == 0 || now > 1.1*warm[l] {
			r.t.Errorf("%s is missing, or has grown by over a tenth", l.gauge)
		}
	}
}
