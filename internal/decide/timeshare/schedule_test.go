package timeshare_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/decide/timeshare"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func init() { _ = flag.Set("rapid.seed", "1") }

const ms = time.Millisecond

type tenant struct {
	request, limit slice.Share
	// It works from one time until another, and has that much work queued whenever it is held.
	from, until, queued time.Duration

	got, longestHeld, heldFor time.Duration
}

func busy(request, limit slice.Share) *tenant {
	return &tenant{request: request, limit: limit, until: time.Hour}
}

// play runs the tenants for a minute, of which the last 40 s count. Those that are not held share the GPU equally.
func play(tenants ...*tenant) (shares []float64) {
	var (
		schedule     timeshare.Schedule
		claims       []timeshare.Claim
		turn         timeshare.Turn
		now, sampled time.Duration
		worked       = map[string]time.Duration{}
	)
	for i, t := range tenants {
		claims = append(claims, timeshare.Claim{ID: fmt.Sprint(i), Request: t.request, Limit: t.limit})
	}
	pass := func(elapsed time.Duration) {
		var working []int
		for i, t := range tenants {
			if slices.Contains(turn.Paused, claims[i].ID) {
				t.heldFor += elapsed
				t.longestHeld = max(t.longestHeld, t.heldFor)
			} else if t.heldFor = 0; now >= t.from && now < t.until {
				working = append(working, i)
			}
		}
		for _, i := range working {
			worked[claims[i].ID] += elapsed / time.Duration(len(working))
			if now >= 20*time.Second {
				tenants[i].got += elapsed / time.Duration(len(working))
			}
		}
		now += elapsed
		schedule.Charge(elapsed)
	}
	for now < time.Minute {
		if now-sampled >= 200*ms {
			use := map[string]float64{}
			for id, d := range worked {
				use[id] = math.Round(100*d.Seconds()/(now-sampled).Seconds()) / 100
			}
			schedule.Sample(use)
			sampled, worked = now, map[string]time.Duration{}
		}
		next := schedule.Next(claims)
		if i := slices.IndexFunc(claims, func(c timeshare.Claim) bool { return c.ID == turn.Holder }); i >= 0 && next.Holder != turn.Holder {
			pass(tenants[i].queued)
		}
		turn = next
		schedule.Begin(turn)
		pass(turn.Length)
	}
	for _, t := range tenants {
		shares = append(shares, t.got.Seconds()/(now-20*time.Second).Seconds())
	}
	return shares
}

func TestShares(t *testing.T) {
	for name, c := range map[string]struct {
		tenants []*tenant
		want    []float64
	}{
		"a limit":                           {[]*tenant{busy(250, 250)}, []float64{0.25}},
		"two requests":                      {[]*tenant{busy(300, 1000), busy(700, 1000)}, []float64{0.3, 0.7}},
		"idle time, up to each limit":       {[]*tenant{busy(100, 200), busy(100, 1000), busy(200, 1000)}, []float64{0.2, 0.35, 0.45}},
		"beside an idle one":                {[]*tenant{busy(250, 1000), {request: 750, limit: 750}}, []float64{1, 0}},
		"beside one that has become idle":   {[]*tenant{busy(250, 1000), {request: 750, limit: 750, until: 10 * time.Second}}, []float64{1, 0}},
		"beside one that comes late":        {[]*tenant{busy(250, 1000), {request: 500, limit: 500, from: 19 * time.Second, until: time.Hour}}, []float64{0.5, 0.5}},
		"a deep queue is paid for":          {[]*tenant{{request: 300, limit: 1000, until: time.Hour, queued: 210 * ms}, busy(700, 1000)}, []float64{0.3, 0.7}},
		"no request gets what is left":      {[]*tenant{busy(0, 1000), busy(600, 600)}, []float64{0.4, 0.6}},
		"a small share is not seen as idle": {[]*tenant{busy(10, 10), busy(990, 1000)}, []float64{0.01, 0.99}},
	} {
		got := play(c.tenants...)
		if !slices.EqualFunc(got, c.want, func(a, b float64) bool { return math.Abs(a-b) < 0.01 }) {
			t.Errorf("%s: %.3f, and not %v", name, got, c.want)
		}
	}
}

func TestLoneReplicaWithNoLimitAndIdleOnesAreNeverHeld(t *testing.T) {
	lone, idle := busy(100, 1000), &tenant{request: 500, limit: 500}
	if play(lone, idle); lone.longestHeld+idle.longestHeld > 0 {
		t.Errorf("they were held for %s and %s", lone.longestHeld, idle.longestHeld)
	}
}

func TestEveryBusyReplicaGetsItsRequestAndNoMoreThanItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			tenants []*tenant
			free    = 100
			limits  float64
		)
		for n := rapid.IntRange(1, 8).Draw(t, "replicas"); len(tenants) < n && free >= 2; {
			request := rapid.IntRange(2, free).Draw(t, "request")
			limit := rapid.IntRange(request, 100).Draw(t, "limit")
			tenants, free, limits = append(tenants, busy(slice.Share(10*request), slice.Share(10*limit))), free-request, limits+float64(limit)/100
		}
		sum := 0.0
		for i, share := range play(tenants...) {
			one := tenants[i]
			if sum += share; share < one.request.Fraction()-0.01 || share > one.limit.Fraction()+0.01 || one.longestHeld > 3*timeshare.Period {
				t.Fatalf("%+v got %.3f", *one, share)
			}
		}
		if sum < min(limits, 1)-0.02 {
			t.Fatalf("only %.3f of the GPU is used", sum)
		}
	})
}

func TestLightReplicasAreLeftAloneUntilTheyFillTheGPU(t *testing.T) {
	for each, paused := range map[float64]int{0.08: 0, 0.12: 7} {
		var (
			schedule timeshare.Schedule
			claims   []timeshare.Claim
			use      = map[string]float64{}
		)
		for i := range 8 {
			claims, use[fmt.Sprint(i)] = append(claims, timeshare.Claim{ID: fmt.Sprint(i), Request: 50, Limit: 1000}), each
		}
		schedule.Charge(schedule.Next(claims).Length)
		schedule.Sample(use)
		if turn := schedule.Next(claims); len(turn.Paused) != paused {
			t.Errorf("at %v each: %+v", each, turn)
		}
	}
}
