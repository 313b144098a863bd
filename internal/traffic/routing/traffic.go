package routing

import (
	"math"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// recentOver is the time over which a recent rate mostly goes.
const recentOver = 2 * time.Second

// recent is a rate of events that fades.
type recent struct {
	perSecond float64
	at        time.Time
}

func (r *recent) of(now time.Time) float64 {
	return r.perSecond * math.Exp(-now.Sub(r.at).Seconds()/recentOver.Seconds())
}

func (r *recent) add(now time.Time) { r.perSecond, r.at = r.of(now)+1/recentOver.Seconds(), now }

// EachTally gives each function's waits so far, and its count of ready replicas, parked ones too. It costs far less than Stats.
// The epoch is a Load's.
func (t *Table) EachTally(each func(ref function.Ref, epoch uint64, waits *Waits, ready int)) {
	for _, p := range t.list() {
		p.mu.Lock()
		epoch, waits, ready := p.tally.epoch, p.waits, len(p.ready)+len(p.parked)
		p.mu.Unlock()
		each(p.ref, epoch, &waits, ready)
	}
}
