package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// moment is what a process takes to die.
const moment = 100 * time.Millisecond

// kill is of a replica, or where that is empty of a provider, whose address then refuses connections until gone.
type kill struct {
	// backOff is how long the kubelet keeps the killed replica down. Calls give up on a failing function after 10 s.
	backOff           time.Duration
	function, replica string
	// endsReplicas says that the replicas die with the provider, and perhaps a moment before it.
	endsReplicas   bool
	from, to, gone time.Time
}

// shortage is a time in which the provider was short of open files, or was recovering from that.
type shortage struct{ from, to time.Time }

var namesOpenFiles = regexp.MustCompile(`open.files?`)

// excuses tells whether a call was refused during the shortage, and was told why. The provider also closes idle
// connections for their files, and a call that is just then sent on one gets no reply at all.
func (s shortage) excuses(c call) bool {
	text := c.err.Error()
	refused := strings.Contains(text, ": 503 ") && namesOpenFiles.MatchString(text)
	return c.to.After(s.from) && c.from.Before(s.to) && (refused || c.metClosedConnection())
}

// call is one call of the load. It was lost if it has an error.
type call struct {
	function string
	streamed bool
	from, to time.Time
	err      error
}

// metClosedConnection tells whether the connection ended at once, and before any reply.
func (c call) metClosedConnection() bool {
	_, noReply := errors.AsType[*url.Error](c.err)
	return noReply && c.to.Sub(c.from) < time.Second && !errors.Is(c.err, syscall.ECONNREFUSED)
}

// ledger holds the lost calls against the kills.
type ledger struct {
	kills     []kill
	shortages []shortage
	// upgrades are the times at which a new binary had taken over.
	upgrades []time.Time

	mu       sync.Mutex // guards all below
	answered int
	lost     []call
	// streams are those that were whole.
	streams []call
	// scraped counts the scrapes that were answered, and foundAsleep those that got a 503.
	scraped, foundAsleep int
}

func (l *ledger) record(c call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.err != nil {
		l.lost = append(l.lost, c)
		return
	}
	l.answered++
	if c.streamed {
		l.streams = append(l.streams, c)
	}
}

// call sends Poisson arrivals, which do not wait for each other.
func (r *run) call(ctx context.Context, m model, random *rand.Rand) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for pause.For(ctx, time.Duration(random.ExpFloat64()*float64(m.between))) {
		calls.Go(func() {
			from := time.Now()
			reply, err := r.TryCall(context.WithoutCancel(ctx), m.name+"?"+m.query)
			to := time.Now()
			if reply.Parked {
				r.t.Errorf("a call reached %s while it was parked", m.name)
			}
			if err != nil && strings.Contains(err.Error(), ": 503 ") {
				err = fmt.Errorf("%w; %s", err, r.status(m.name))
			}
			r.ledger.record(call{function: m.name, from: from, to: to, err: err})
		})
	}
}

// scrape calls a model's passive path every second. A scrape may fail, but must not reach a parked process.
func (r *run) scrape(ctx context.Context, m model) {
	for pause.For(ctx, time.Second) {
		reply, err := r.TryCall(ctx, m.name+passivePath)
		if reply.Parked {
			r.t.Errorf("a scrape reached %s while it was parked", m.name)
		}
		r.ledger.mu.Lock()
		if err == nil {
			r.ledger.scraped++
		} else if strings.Contains(err.Error(), ": 503 ") {
			r.ledger.foundAsleep++
		}
		r.ledger.mu.Unlock()
	}
}

// status tells more than a refused call does.
func (r *run) status(name string) string {
	f, err := r.GetFunction(r.t.Context(), name, "")
	if err != nil {
		return err.Error()
	}
	return (*f.Annotations)["faas-slice/status"]
}

// excuses tells whether a call was on the process that was killed, or was sent to where a provider had been.
func (k kill) excuses(call call) bool {
	wasOpen := call.to.After(k.from) && call.from.Before(k.to.Add(moment))
	isBroken := errors.Is(call.err, syscall.ECONNRESET) || errors.Is(call.err, io.EOF)
	switch {
	case k.replica != "" && errors.Is(call.err, errCut):
		// A stream does not say which replica it was on, so it must have ended as that replica did.
		return wasOpen && call.function == k.function && call.to.Before(k.to.Add(2*time.Second))
	case k.backOff > 0 && strings.Contains(call.err.Error(), ": 503 "):
		blamesTheKill := call.function == k.function && strings.Contains(call.err.Error(), "its process exits")
		return blamesTheKill && call.to.After(k.from) && call.from.Before(k.to.Add(k.backOff))
	case k.replica != "":
		return wasOpen && strings.Contains(call.err.Error(), ": 502 replica "+k.replica+" ") && !strings.Contains(call.err.Error(), "dial tcp")
	case k.endsReplicas && wasOpen && (errors.Is(call.err, errCut) || strings.Contains(call.err.Error(), ": 502 replica ")):
		return true
	case errors.Is(call.err, syscall.ECONNREFUSED), isBroken && !wasOpen:
		// On starved cores a killed process takes a while to die, and only then do its idle connections and its backlog end.
		return call.to.After(k.from) && call.from.Before(k.gone)
	}
	return wasOpen && (isBroken || errors.Is(call.err, io.ErrUnexpectedEOF))
}

func (l *ledger) judgeStreams(t *testing.T) {
	spanning := 0
	for _, stream := range l.streams {
		if slices.ContainsFunc(l.upgrades, func(at time.Time) bool { return stream.from.Before(at) && stream.to.After(at) }) {
			spanning++
		}
	}
	t.Logf("%d streams were whole, and %d of them outlasted one of %d upgrades", len(l.streams), spanning, len(l.upgrades))
	if len(l.streams) == 0 || len(l.upgrades) > 0 && spanning == 0 {
		t.Error("there should be streams, also through an upgrade")
	}
}

func (l *ledger) judge(t *testing.T) {
	var unexcused, refused, shortOfFiles int
	for _, call := range l.lost {
		if errors.Is(call.err, syscall.ECONNREFUSED) {
			refused++
		}
		if slices.ContainsFunc(l.shortages, func(s shortage) bool { return s.excuses(call) }) {
			shortOfFiles++
		} else if !slices.ContainsFunc(l.kills, func(k kill) bool { return k.excuses(call) }) {
			if unexcused++; unexcused <= 20 {
				t.Errorf("a call of %s was lost after %s: %v", call.from.Format("15:04:05.000"), call.to.Sub(call.from), call.err)
			}
		}
	}
	t.Logf("%d calls were answered. Of %d that were not, %d could not connect, %d were refused for lack of files, and %d met no kill",
		l.answered, len(l.lost), refused, shortOfFiles, unexcused)
	l.judgeStreams(t)
	t.Logf("%d scrapes were answered, and %d found no replica awake", l.scraped, l.foundAsleep)
	if l.scraped == 0 || l.foundAsleep == 0 {
		t.Error("there should be scrapes of both kinds")
	}
}
