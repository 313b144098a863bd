package gpu

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/timeshare"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// sampleEvery is about as often as NVML has a new figure of each process's use.
const sampleEvery = 200 * time.Millisecond

// gate passes the token among the temporal tenants until the context ends.
func (w *Enforcer) gate(ctx context.Context) {
	var (
		schedule         timeshare.Schedule
		turn             timeshare.Turn
		meter            = useMeter{library: w.driver.Library, uuid: w.mps.UUID}
		charged, sampled time.Time
	)
	charge := func() {
		now := time.Now()
		schedule.Pass(now.Sub(charged))
		w.give(turn.Holder, now.Sub(charged))
		charged = now
	}
	for charged = time.Now(); pause.For(ctx, turn.Length); {
		charge()
		if time.Since(sampled) >= sampleEvery {
			sampled = time.Now()
			schedule.Sample(w.useByTenant(meter.read()))
		}
		claims := w.claims()
		next := schedule.Next(claims)
		w.hold(ctx, next.Held)
		charge()
		w.release(next.Held)
		turn = next
		schedule.Begin(turn)
		for ; len(claims) == 0; claims, charged = w.claims(), time.Now() {
			select {
			case <-ctx.Done():
				return
			case <-w.seated:
			}
		}
	}
}

func (w *Enforcer) claims() (claims []timeshare.Claim) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, s := range w.seats {
		if s.gated && s.Unreachable == "" && !s.Parking.Out() && len(s.pids) > 0 {
			claims = append(claims, timeshare.Claim{ID: id, Request: s.Booking.Compute, Limit: s.Booking.Limit})
		}
	}
	return claims
}

// useByTenant takes all for busy on a card that does not tell, so that limits hold there too.
func (w *Enforcer) useByTenant(byPID map[int]float64, told bool) map[string]float64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	use := map[string]float64{}
	for id, s := range w.seats {
		for _, pid := range s.pids {
			if use[id] += byPID[pid]; !told {
				use[id] = 1
			}
		}
	}
	return use
}

func (w *Enforcer) give(id string, elapsed time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.seats[id]; s != nil {
		s.Given += elapsed
	}
}

// hold returns once the tenants' queued work is done, or has had its time. It does not wait for one that is still
// in the driver from an earlier turn.
func (w *Enforcer) hold(ctx context.Context, ids []string) {
	var closing []*seat
	w.mu.Lock()
	for _, id := range ids {
		if s := w.seats[id]; s != nil && !s.hold {
			if s.hold = true; !s.tried && !s.stuck {
				closing = append(closing, s)
			}
			s.kicked.Raise()
		}
	}
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, lockTimeout+timeshare.Period)
	defer cancel()
	for _, s := range closing {
		for open := true; open; {
			select {
			case <-ctx.Done():
			case <-s.settled:
			}
			w.mu.Lock()
			s.stuck = !s.tried && ctx.Err() != nil
			open = !s.tried && !s.stuck
			w.mu.Unlock()
		}
	}
}

// release lets all tenants go but these.
func (w *Enforcer) release(held []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, s := range w.seats {
		if s.hold && !slices.Contains(held, id) {
			s.hold = false
			s.kicked.Raise()
		}
	}
}
