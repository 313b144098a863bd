// Package upgrade replaces the program of a running "faas-slice local", while its calls and its replicas go on.
//
// Each run of the provider is a generation. The first runs in the process that the user started. At SIGHUP that process
// starts the binary that is now at its path, and the serving generation hands its listeners and its state to that
// successor. An old generation ends once it has carried its last call. The first process stays, although it no longer serves,
// so that a shell, a container or systemd keeps the PID that it knows, and the replicas keep their parent.
//
// The first process may be many releases older than a successor, so a message between the two may gain fields, but never
// lose or change one.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/sys/link"
	"github.com/faas-slice/faas-slice/internal/sys/version"
)

// envFirstPID is set only for a successor, and has the ID of the first process.
const envFirstPID = "FAAS_SLICE_FIRST_PID"

// The files that a successor is started with.
const (
	fdKeeper = 3 + iota
	fdFirst
	fdPredecessor
)

// stopLevel counts SIGTERM and SIGINT. Each process counts its own, and the highest count holds, so a signal that is sent
// to all the processes at once counts once.
type stopLevel int

const (
	finishCalls stopLevel = 1 + iota
	cutOffCalls
)

// order is a message from the first process to a generation.
type order struct {
	// Upgrade comes with a link to a successor. It is answered with HandedOver or Failure.
	Upgrade bool      `json:"upgrade,omitempty"`
	Stop    stopLevel `json:"stop,omitempty"`
	// Ping is answered with Healthy, or not at all.
	Ping bool `json:"ping,omitempty"`
}

// report is a message from a generation to the first process.
type report struct {
	// Serving has the generation's version, once the generation takes calls.
	Serving    string `json:"serving,omitempty"`
	HandedOver bool   `json:"handedOver,omitempty"`
	Failure    string `json:"failure,omitempty"`
	// SuccessorGone says that the Failure is only that the successor has exited without a word.
	SuccessorGone bool `json:"successorGone,omitempty"`
	Healthy       bool `json:"healthy,omitempty"`
	// Stop and Upgrade pass on the signals that a successor's own process gets.
	Stop    stopLevel `json:"stop,omitempty"`
	Upgrade bool      `json:"upgrade,omitempty"`
}

// Generation is what one run of the provider is given.
type Generation struct {
	// Keeper starts processes as children of the first process, whose ID is FirstPID.
	Keeper   *keeper.Client
	FirstPID int
	// Predecessor is nil in the first generation.
	Predecessor *Predecessor
	// Stopping ends when the provider is to finish its calls and exit, and CutOff when it is to wait for them no longer.
	Stopping, CutOff context.Context
	// Successors delivers each successor that has been started. The provider must call Provider.HandOver with it.
	Successors chan *link.Link

	// running ends when the generation does.
	running context.Context
	end     context.CancelFunc
	// atExit is what the first generation leaves for the first process to do, once the last generation has ended.
	atExit func()
	first  *link.Link
	health atomic.Pointer[func() error]
}

// Run calls provide with this process's generation. In the first process it returns once the last generation has ended.
// The context ends at a signal that came before Run.
func Run(ctx context.Context, log *slog.Logger, provide func(*Generation) error) error {
	value, isSuccessor := os.LookupEnv(envFirstPID)
	if !isSuccessor {
		return runFirst(ctx, log, provide)
	}
	firstPID, err := strconv.Atoi(value)
	if err != nil {
		return fmt.Errorf("%s is set by faas-slice itself; unset it", envFirstPID)
	}
	predecessor, err := link.Open(os.NewFile(fdPredecessor, "the link to the provider that is to be upgraded"))
	if err != nil {
		return err
	}
	g, err := newGeneration(os.NewFile(fdKeeper, "keeper"), os.NewFile(fdFirst, "first"), firstPID)
	if err == nil {
		g.Predecessor = &Predecessor{link: predecessor}
		go g.passOnSignals()
		err = errors.Join(os.Unsetenv(envFirstPID), provide(g))
	}
	if err != nil {
		_ = predecessor.Send(progress{Error: err.Error()}) // Once the upgrade is over, nobody listens.
	}
	return err
}

func newGeneration(keeperEnd, firstEnd *os.File, firstPID int) (*Generation, error) {
	client, keeperErr := keeper.NewClient(keeperEnd)
	first, firstErr := link.Open(firstEnd)
	if err := errors.Join(keeperErr, firstErr); err != nil {
		return nil, err
	}
	g := &Generation{Keeper: client, FirstPID: firstPID, Successors: make(chan *link.Link, 1), first: first}
	g.running, g.end = context.WithCancel(context.Background())
	var stop, cutOff context.CancelFunc
	g.CutOff, cutOff = context.WithCancel(context.Background())
	g.Stopping, stop = context.WithCancel(g.CutOff)
	go g.followOrders(stop, cutOff)
	return g, nil
}

// followOrders runs until the link to the first process is closed.
func (g *Generation) followOrders(stop, cutOff func()) {
	defer cutOff()
	for {
		var o order
		files, err := g.first.Receive(&o)
		switch {
		case err != nil && !errors.Is(err, link.ErrFilesLost):
			return
		case o.Upgrade:
			var successor *link.Link
			if err == nil {
				successor, err = link.Open(files[0])
			}
			if err != nil {
				g.tell(report{Failure: err.Error()})
				continue
			}
			g.Successors <- successor
		case o.Stop >= cutOffCalls:
			cutOff()
		case o.Stop == finishCalls:
			stop()
		case o.Ping:
			// A successor that has taken over and never comes to serve has stalled too.
			if health := g.health.Load(); health != nil && (*health)() == nil {
				g.tell(report{Healthy: true})
			}
		}
	}
}

// passOnSignals makes a signal to a successor mean the same as one to the first process. It runs until the process exits.
func (g *Generation) passOnSignals() {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var level stopLevel
	for received := range signals {
		if received == syscall.SIGHUP {
			g.tell(report{Upgrade: true})
			continue
		}
		level++
		g.tell(report{Stop: level})
	}
}

// Serving says that the provider takes calls. Health must not block, and returns an error while the provider has stalled.
func (g *Generation) Serving(health func() error) {
	g.health.Store(&health)
	g.tell(report{Serving: version.String()})
}

func (g *Generation) tell(r report) {
	_ = g.first.Send(r) // No generation outlives the first process.
}
