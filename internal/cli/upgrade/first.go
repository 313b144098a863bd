package upgrade

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/sys/link"
)

// exitTimeout is how long the generations have to end once their calls have been cut off.
const exitTimeout = 30 * time.Second

// first is the first process's part: it takes the signals, starts successors, and speaks to systemd. Only the goroutine of
// run uses it.
type first struct {
	log *slog.Logger
	// binary is the path from which successors are started.
	binary string
	keeper keeper.Keeper
	// events has what other goroutines ask the goroutine of run to do.
	events chan func()

	// current is the generation that serves. Candidate is its successor during an upgrade, and is nil otherwise.
	current, candidate *member
	// running has the generations that have not ended.
	running map[*member]bool
	// reloading says that systemd has yet to hear that an upgrade is over, and upgradeWanted that another is due after it.
	reloading, upgradeWanted bool
	// failure is the current generation's report that the candidate cannot take over, or nil.
	failure *report
	level   stopLevel
	// gaveUp receives exitTimeout after the calls have been cut off.
	gaveUp <-chan time.Time
	atExit func()
}

// member is a generation as the first process sees it.
type member struct {
	link *link.Link
	pid  int
	// version is empty until the generation serves.
	version string
	// err is why the generation has ended, or nil.
	err error
}

func (m *member) order(o order) {
	_ = m.link.Send(o) // This fails only for a generation that has ended, which an event will say.
}

func runFirst(ctx context.Context, log *slog.Logger, provide func(*Generation) error) error {
	stops, hangUps := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM)
	signal.Notify(hangUps, syscall.SIGHUP)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // A signal is no error.
	}
	binary, err := ownPath()
	if err != nil {
		return err
	}
	f := &first{log: log, binary: binary, events: make(chan func()), running: map[*member]bool{}, atExit: func() {}}
	if err := f.startInProcess(provide); err != nil {
		return err
	}
	// The process exits when this function returns, and the goroutines with it.
	go watchHangUps(hangUps, log, func() { f.events <- f.wantUpgrade }, func() { f.events <- func() { f.stop(finishCalls) } })
	return f.run(stops)
}

func (f *first) run(stops <-chan os.Signal) error {
	pings := watchdogTicks()
	for signals := stopLevel(0); ; {
		select {
		case event := <-f.events:
			event()
		case <-stops:
			signals++
			f.stop(signals)
		case <-pings:
			f.current.order(order{Ping: true})
		case <-f.gaveUp:
			return fmt.Errorf("some replicas have not ended %s after the calls were cut off; the next start ends what is left", exitTimeout)
		}
		f.advanceUpgrade()
		if f.running[f.current] {
			continue
		}
		if f.current.err != nil && f.current.pid != os.Getpid() {
			return fmt.Errorf("the provider, which has been process %d since an upgrade, has ended: %w", f.current.pid, f.current.err)
		}
		f.stop(cutOffCalls) // The replicas have ended, so an older generation has nothing to wait for.
		if len(f.running) == 0 {
			f.atExit()
			return f.current.err
		}
	}
}

// startInProcess starts the first generation.
func (f *first) startInProcess(provide func(*Generation) error) error {
	keeperEnd, err := f.keeper.Connect()
	if err != nil {
		return err
	}
	near, far, err := link.Pair()
	if err != nil {
		return err
	}
	g, err := newGeneration(keeperEnd, far, os.Getpid())
	if err != nil {
		return err
	}
	f.current = &member{link: near, pid: os.Getpid()}
	f.watch(f.current, func() error {
		err := provide(g)
		_, _ = g.Keeper.Close(), g.first.Close() // All that was sent on them has been sent whole.
		g.end()
		if atExit := g.atExit; atExit != nil {
			f.events <- func() { f.atExit = atExit }
		}
		return err
	})
	return nil
}

// settleTime is how long after the end of a generation its timers may still refer to its memory.
const settleTime = 2 * time.Second

// watch turns a generation's reports into events, and after them its end, which wait awaits.
func (f *first) watch(m *member, wait func() error) {
	f.running[m] = true
	ended := make(chan error, 1)
	go func() {
		ended <- wait()
		// The deadline ends the reports if a process that the generation has started still has the link.
		_ = m.link.SetReadDeadline(time.Now().Add(time.Second))
	}()
	go func() {
		defer m.link.Close()
		for {
			var r report
			if _, err := m.link.Receive(&r); err != nil {
				break
			}
			f.events <- func() { f.onReport(m, r) }
		}
		err := <-ended
		f.events <- func() {
			m.err = err
			delete(f.running, m)
			time.AfterFunc(settleTime, debug.FreeOSMemory) // Once this process no longer serves, it would seldom collect.
			if err != nil && m != f.current && m != f.candidate {
				f.log.Error("a provider from before an upgrade has ended, and its open calls with it", "pid", m.pid, "error", err)
			}
		}
	}()
}

func (f *first) onReport(from *member, r report) {
	switch {
	case r.Serving != "":
		from.version = r.Serving
		if !f.reloading && f.level == 0 {
			tellSystemdReady("serving " + from.version)
		}
	case r.HandedOver:
		f.current, f.candidate = f.candidate, nil
	case r.Failure != "":
		f.failure = &r
	case r.Healthy:
		tellSystemdAlive()
	case r.Stop > 0:
		f.stop(r.Stop)
	case r.Upgrade && from == f.current:
		f.wantUpgrade()
	}
}

func (f *first) wantUpgrade() { f.upgradeWanted = true }

// stop raises the level, and tells every generation.
func (f *first) stop(level stopLevel) {
	level = min(level, cutOffCalls)
	if level <= f.level {
		return
	}
	f.level = level
	tellSystemdStopping()
	if level == cutOffCalls {
		f.gaveUp = time.After(exitTimeout)
	}
	for m := range f.running {
		m.order(order{Stop: level})
	}
}

// advanceUpgrade ends an upgrade whose outcome is known, and begins one that is due.
func (f *first) advanceUpgrade() {
	switch {
	case f.candidate != nil && f.running[f.candidate]:
		if f.failure != nil || !f.running[f.current] {
			killGroup(f.candidate.pid)
		}
	case f.candidate != nil && f.failure != nil:
		f.endUpgrade(whyFailed(f.failure, f.candidate.err))
	case f.candidate == nil && f.reloading && f.current.version != "":
		f.endUpgrade(nil)
	}
	if !f.upgradeWanted || f.reloading || f.current.version == "" || f.level > 0 {
		return
	}
	f.upgradeWanted, f.reloading = false, true
	f.log.Info("upgrading", "binary", f.binary)
	tellSystemdReloading()
	if err := f.startSuccessor(); err != nil {
		f.endUpgrade(err)
	}
}

// whyFailed adds how a candidate has exited to what its predecessor knows, where that is only that it has gone.
func whyFailed(failure *report, exit error) error {
	if failure.SuccessorGone && exit != nil {
		return fmt.Errorf("%s (%w); whatever it printed is above", failure.Failure, exit)
	}
	return errors.New(failure.Failure)
}

func (f *first) endUpgrade(err error) {
	f.candidate, f.failure, f.reloading = nil, nil, false
	status := "serving " + f.current.version
	if err != nil {
		f.log.Error("the upgrade failed, and the running provider goes on", "binary", f.binary, "error", err)
		status += "; the last upgrade failed: " + err.Error()
	} else {
		f.log.Info("upgraded", "version", f.current.version, "pid", f.current.pid)
	}
	if f.level == 0 {
		tellSystemdReady(status)
	}
}
