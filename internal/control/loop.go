package control

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/sys/probe"
)

// retryEvery is how often a pass runs while the loop waits for something that no event announces.
const retryEvery = 250 * time.Millisecond

// Config is what a Loop works with. Counts, CPU and Wakes are needed only by Run.
type Config struct {
	Backend Backend
	Routers Routers
	Metrics Metrics
	Scalers *autoscale.Scalers
	Limits  function.Limits
	Log     *slog.Logger

	Counts CountStore
	CPU    *CPUMeter
	// Wakes announces each call that begins to wait for a parked or stopped replica. Where some routers are in other processes
	// it is nil, and the loop polls their loads instead.
	Wakes <-chan struct{}
	// Probe sends one probe to a stalled replica. Nil means probe.Send.
	Probe func(context.Context, probe.Request) error
}

// Loop is the control loop. It keeps nothing that has to outlive it: in a cluster, each term as leader has a new Loop.
// Its methods are safe for concurrent use.
type Loop struct {
	config    Config
	triggered pause.Signal
	backoffs  backoffs
	drains    drains
	stalls    stalls
	health    health

	// passing is held for the whole of a pass, and guards setByHPA and residencies.
	passing sync.Mutex
	// passesBegun counts the passes, and changes only while passing is held.
	passesBegun atomic.Uint64
	// setByHPA are the functions whose latest count came from an HPA.
	setByHPA map[function.Ref]bool
	// residencies are the last pass's, by the ID of each function that gives way.
	residencies map[string]function.Residency

	mu   sync.Mutex // guards all below, and the subjects in view
	view scaleView
	// timer triggers the pass that is due at nextPass. That time is zero where no pass is due without an event.
	timer    *time.Timer
	nextPass time.Time
	// restUntil is the earliest time for Run's next pass.
	restUntil time.Time
}

// New makes a loop that has run no pass yet.
func New(config Config) *Loop {
	if config.Probe == nil {
		config.Probe = probe.Send
	}
	l := &Loop{config: config, triggered: pause.NewSignal()}
	l.drains.added = pause.NewSignal()
	l.health.nameTasks()
	l.timer = time.AfterFunc(time.Hour, l.Trigger)
	l.timer.Stop()
	return l
}

// Run runs passes and scale ticks until the context ends, or the back end cannot be observed. Once it has returned, it
// may be called again.
func (l *Loop) Run(ctx context.Context) error {
	// The watch outlasts the context, so that a loop which is too stuck to end still counts as stalled.
	defer l.watchHealth()()
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, end := context.WithCancel(ctx)
	defer end()
	helpers.Go(func() { l.runScaleTicks(ctx) })
	helpers.Go(func() { l.watchDrains(ctx) })
	helpers.Go(func() { l.watchWakes(ctx) })
	helpers.Go(func() { l.watchStalls(ctx) })

	defer l.health.expectPasses()()
	for ctx.Err() == nil {
		if err := l.Sync(ctx); err != nil {
			return err
		}
		l.awaitNextPass(ctx)
	}
	return nil
}

// Sync returns once a pass has run that saw all changes made before the call. Callers that come together share a pass.
func (l *Loop) Sync(ctx context.Context) error {
	before := l.passesBegun.Load()
	l.passing.Lock()
	defer l.passing.Unlock()
	if l.passesBegun.Load() > before {
		return nil
	}
	return l.pass(ctx, time.Now())
}

// PassAt runs one pass as if the time were now, for callers that have a clock of their own.
func (l *Loop) PassAt(ctx context.Context, now time.Time) error {
	l.passing.Lock()
	defer l.passing.Unlock()
	return l.pass(ctx, now)
}

func (l *Loop) pass(ctx context.Context, now time.Time) error {
	l.health.pass.Begin()
	defer l.health.pass.End()
	began := time.Now()
	l.passesBegun.Add(1)
	l.clearDuePass()

	// 1. Observe the back end.
	state, err := l.config.Backend.Observe(ctx, now)
	if err != nil {
		return err
	}

	// 2. Add what the loop itself knows: back-offs, drains, loads.
	l.backoffs.forgetOld(now)
	l.backOffEndedReplicas(state, now)
	l.trackDrains(state, now)
	snapshot := l.snapshot(state, now)

	// 3. Decide.
	decision := &Decision{Now: now, State: state, Plan: fleet.Step(snapshot)}
	l.endDrains(decision)
	l.trackStalls(decision)
	l.backOffFailingFunctions(decision)
	l.rememberResidencies(decision)
	l.publishScaleView(decision)

	// 4. Apply. The back end's writes go on after the pass has ended.
	l.config.Backend.Apply(ctx, decision)

	took := time.Since(began)
	l.config.Metrics.Passed(snapshot, decision.Plan, took)
	l.pace(took, decision.DependsOnTime)
	if decision.StepAgainIn > 0 {
		l.PassAgainIn(decision.StepAgainIn)
	}
	return nil
}
