package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// DefaultTimeout leaves time to pull a model server's image, and then for its own start-timeout.
const DefaultTimeout = 30 * time.Minute

// A function is given up once it has been restarted giveUpRestarts times, or is still or again in trouble giveUpAfter
// after its trouble was first seen. A provider that does not answer is given as long.
const (
	giveUpRestarts = 3
	giveUpAfter    = 10 * time.Second
)

// statusLag is how long a cluster's controller is given to write a status that reflects the changes.
const statusLag = 2 * time.Second

// Wait returns once each of the stack's functions has been ready. It returns an error as soon as one will not be, or
// after the timeout, which begins anew whenever a download gets further.
func (c *Changes) Wait(ctx context.Context, timeout time.Duration, progress Progress) error {
	defer progress.End()
	began := time.Now()
	pending := map[function.Ref]*watch{}
	for _, f := range c.functions {
		pending[f.ref] = &watch{change: f, name: c.name(f.ref), changedAt: began, restarts: -1}
	}
	lastAnswer, lastProgress := began, began
	for {
		fleet, err := c.provider.Fleet(ctx, "")
		now := time.Now()
		if err == nil {
			lastAnswer = now
			if c.observe(fleet, pending, now, progress) {
				lastProgress = now
			}
		}
		switch givenUp := c.reasons(pending, func(w *watch) bool { return w.givenUp }); {
		case len(pending) == 0:
			return nil
		case ctx.Err() != nil:
			return errors.New("interrupted; what has been deployed stays")
		case len(givenUp) > 0:
			return errors.New(withList("deployed, but not ready:", givenUp))
		case now.Sub(lastAnswer) > giveUpAfter:
			return err
		case now.Sub(lastProgress) > timeout:
			heading := fmt.Sprintf("deployed, but not ready after %s (--timeout):", timeout)
			return errors.New(withList(heading, c.reasons(pending, func(*watch) bool { return true })))
		}
		pause.For(ctx, min(50*time.Millisecond+now.Sub(began)/10, 500*time.Millisecond))
	}
}

// reasons gives the status of the pending functions that include selects, in the stack's order.
func (c *Changes) reasons(pending map[function.Ref]*watch, include func(*watch) bool) (lines []string) {
	for _, f := range c.functions {
		if w := pending[f.ref]; w != nil && include(w) {
			lines = append(lines, plain.Text(w.name+": "+w.message))
		}
	}
	return lines
}

// observe takes in one look at the provider, and drops the functions that are done from pending. It tells whether a
// download has got further.
func (c *Changes) observe(fleet overview.Fleet, pending map[function.Ref]*watch, now time.Time, progress Progress) (fetched bool) {
	functions, replicas := map[function.Ref]overview.Function{}, map[function.Ref][]overview.Replica{}
	for _, f := range fleet.Functions {
		functions[f.Ref()] = f
	}
	roomIsComing := false
	for _, r := range fleet.Replicas {
		replicas[r.Ref()] = append(replicas[r.Ref()], r)
		roomIsComing = roomIsComing || r.State == overview.Stopping && r.Booking != nil
	}
	removed := c.removed()
	removalIsAhead := slices.ContainsFunc(removed, func(f *change) bool { return slices.ContainsFunc(replicas[f.ref], holdsItsRoom) })
	for _, change := range c.functions {
		w := pending[change.ref]
		if w == nil {
			continue
		}
		f, found := functions[w.ref]
		if !found {
			f = overview.Function{State: function.Invalid, Message: "it has been removed meanwhile"}
		}
		if isDone(f, replicas[w.ref]) {
			// With no replica to go by, the status may be that of the previous version, or blame a function that has been removed since.
			mayGetRoom := f.State == function.Stopped && len(removed) > 0
			if mayGetRoom && removalIsAhead {
				w.changedAt = now
			}
			mayBeStale := !fleet.Limits.OneMachine && len(replicas[w.ref]) == 0 && (w.action == update || mayGetRoom)
			if mayBeStale && now.Sub(w.changedAt) < statusLag {
				w.message = f.Message
				continue
			}
			delete(pending, w.ref)
			// What was ready all along needs no second line.
			if w.action == create || w.action == update || w.message != "" {
				progress.Status(w.name, f.Message)
			}
			continue
		}
		// A function may crash until one that it calls is there.
		mayMend := f.State == function.Waiting && roomIsComing || slices.ContainsFunc(w.dependencies, func(name string) bool {
			return pending[function.Ref{Name: name, Namespace: w.ref.Namespace}] != nil
		})
		if f.Download.Done > w.fetched {
			fetched, mayMend = true, true
		}
		w.judge(f, replicas[w.ref], mayMend, now)
		w.show(f, progress)
	}
	return fetched
}

// holdsItsRoom tells whether a replica has a slice, and has not been told to give it up.
func holdsItsRoom(r overview.Replica) bool {
	return r.Booking != nil && r.State != overview.Stopping && r.State != overview.Lost
}

// isDone tells whether a function's next call would be served by its wanted version.
func isDone(f overview.Function, replicas []overview.Replica) bool {
	ready, older := 0, 0
	for _, r := range replicas {
		switch {
		case r.State != overview.Ready && r.State != overview.Parked:
		case r.Revision == f.Revision:
			ready++
		default:
			older++
		}
	}
	givesWay := f.Place != ""
	switch {
	case f.State == function.Invalid || f.Download != (weights.Download{}):
		return false
	case fitsNowhere(f):
		return false
	case f.State == function.ScaledToZero, f.State == function.Stopped, f.State == function.Waiting && f.Place == function.PlaceParked:
		return true // Its next call loads it.
	case older > 0 || ready == 0:
		return false
	}
	// Replicas above the minimum come and go, and so do those of a function that gives way.
	hasItsMinimum := f.Extra > 0 && ready >= f.Replicas-f.Extra
	return f.State == function.Ready || hasItsMinimum || givesWay && f.State == function.Waiting
}

// fitsNowhere tells whether a stopped function's next call would load its previous version, as the wanted one has no room.
func fitsNowhere(f overview.Function) bool { return f.State == function.Stopped && f.WhyWaiting != "" }

// watch is what is remembered of a function that is not ready yet.
type watch struct {
	*change
	name string
	// changedAt is when the last change took effect that the function's status has to reflect.
	changedAt time.Time
	// message is the latest status.
	message string
	// fetched is the furthest that the download has got. One that begins anew after a failure makes no progress up to there.
	fetched int64
	// shown is the state that was last reported, at shownAt.
	shown   function.State
	shownAt time.Time
	// restarts counts those of the wanted version's replica that has most. It is -1 before the first look.
	restarts int
	// troubleSince is zero while all is well. RestartsInTrouble counts the restarts that were seen since.
	troubleSince      time.Time
	restartsInTrouble int
	givenUp           bool
}

// judge decides whether the function is given up. MayMend says that something is under way which may end its trouble.
func (w *watch) judge(f overview.Function, replicas []overview.Replica, mayMend bool, now time.Time) {
	restarts := 0
	for _, r := range replicas {
		if r.Revision == f.Revision {
			restarts = max(restarts, r.Restarts)
		}
	}
	newRestarts := 0
	if w.restarts >= 0 {
		newRestarts = max(restarts-w.restarts, 0)
	}
	w.restarts, w.fetched, w.message = restarts, max(w.fetched, f.Download.Done), f.Message
	if f.Download.Failure != "" {
		w.message = function.WeightsFailed + f.Download.Failure
	}

	isStuck := f.State == function.Failing || f.State == function.Waiting || f.State == function.Invalid || f.Download.Failure != "" ||
		fitsNowhere(f) && f.Download == (weights.Download{})
	switch {
	case mayMend || !isStuck && restarts == 0 && f.Download == (weights.Download{}):
		w.troubleSince, w.restartsInTrouble = time.Time{}, 0
	case isStuck || newRestarts > 0:
		if w.troubleSince.IsZero() {
			w.troubleSince = now
		}
		w.restartsInTrouble += newRestarts
		w.givenUp = w.restartsInTrouble >= giveUpRestarts || now.Sub(w.troubleSince) >= giveUpAfter
	}
}

// show reports a download's progress, and otherwise the status whenever its state changes and every so often.
func (w *watch) show(f overview.Function, progress Progress) {
	const repeatEvery = 15 * time.Second
	if d := f.Download; d.Total > 0 && d.Failure == "" && d.Waits == "" {
		progress.Download(w.name, d)
		w.shown = ""
	} else if !w.givenUp && (f.State != w.shown || time.Since(w.shownAt) > repeatEvery) {
		progress.Status(w.name, w.message)
		w.shown, w.shownAt = f.State, time.Now()
	}
}
