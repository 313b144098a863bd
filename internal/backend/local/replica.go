package local

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/backoff"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// mpsPatience outlasts an MPS server's recovery from a fault, and refusedPause is the wait after MPS refused a replica.
	mpsPatience, refusedPause = 20 * time.Second, time.Second
	// hopefulAfter is how long the retry of a replica that was never ready runs before calls wait for it again.
	hopefulAfter = 10 * time.Second
)

// replica is one supervised host process or container. It keeps its booking across restarts, as a pod does.
type replica struct {
	provider *Provider
	function *function.Function
	// functionID is the id of the function's entry.
	functionID string
	card       model.GPU
	// first is the booking that it began with. Only the shares have changed since.
	first *model.Booking
	// image is nil for a host process.
	image   *image
	log     *slog.Logger
	journal *journal
	stop    context.CancelFunc
	// drained is closed once a replica that has been stopped may be ended.
	drained chan struct{}

	// The provider's lock guards the rest.
	model.Replica
	// running is the latest instance, whose ID and Address the Replica has. It is zero once that instance is being ended.
	running running
	// unreachable is why the provider cannot see or act on the running instance's processes, or "".
	unreachable string
}

// startReplica is called with the lock held.
func (p *Provider) startReplica(start fleet.Start, f *function.Function) {
	ref := start.Function
	ctx, stop := context.WithCancel(context.Background())
	r := &replica{
		provider: p, function: f, functionID: p.functions[ref].id, card: start.GPU, first: start.Booking, journal: p.journal(ref), stop: stop, drained: make(chan struct{}),
		log:     p.config.Log.With("function", ref, "replica", start.Name),
		Replica: model.Replica{Name: start.Name, Revision: start.Revision, Created: time.Now(), StartingSince: time.Now(), Booking: start.Booking},
	}
	if !f.OnHost() {
		r.image = p.imageOf(f, start.Revision)
	}
	if p.replicas[ref] == nil {
		p.replicas[ref] = map[string]*replica{}
	}
	p.replicas[ref][r.Name] = r
	p.supervisors.Go(func() {
		defer stop()
		r.supervise(ctx)
		p.update(func() {
			if delete(p.replicas[ref], r.Name); len(p.replicas[ref]) == 0 {
				delete(p.replicas, ref)
			}
		})
		if r.image != nil {
			p.tagsChanged.Raise()
		}
	})
}

func (r *replica) supervise(ctx context.Context) {
	var backoff backoff.Backoff
	for refusals := 0; ; {
		wasReady, err := r.run(ctx)
		if ctx.Err() != nil {
			return
		}
		if failure.Of(err).Reason == failure.MPSRefused && refusals < failure.ExcusedRefusals {
			refusals++
			r.log.Info("MPS was not ready for the replica, which is no failure")
			r.provider.update(func() { r.Doing = failure.AwaitingMPS })
			if !pause.For(ctx, refusedPause) {
				return
			}
			continue
		}
		delay := backoff.Fail(time.Now())
		r.log.Warn("the replica failed", "error", err, "restartIn", delay)
		r.set(model.Starting, err.Error())
		if !pause.For(ctx, delay) {
			return
		}
		r.provider.update(func() {
			r.Restarts, r.LastFailure, r.StartingSince = r.Restarts+1, failure.Of(err), time.Now()
			// One that has served is expected to serve again, so calls wait for it.
			if wasReady {
				r.Problem = ""
			}
		})
	}
}

func (r *replica) set(phase model.Phase, problem string) {
	r.provider.update(func() {
		if r.Phase != model.Stopping {
			r.Phase, r.Problem, r.Doing = phase, problem, ""
		}
	})
}

func (r *replica) problem() string {
	r.provider.mu.Lock()
	defer r.provider.mu.Unlock()
	return r.Problem
}

func (r *replica) spatial() bool { return r.first != nil && r.first.Mode == slice.Spatial }

// run is the life of one instance. It says why that ended, unless the replica was stopped.
func (r *replica) run(stopped context.Context) (wasReady bool, err error) {
	p := r.provider
	image, err := r.awaitImage(stopped)
	if err != nil {
		return false, err
	}
	if r.spatial() {
		ctx, cancel := context.WithTimeout(stopped, mpsPatience)
		defer cancel()
		if err := p.mps(r.card.UUID).Await(ctx); err != nil {
			return false, err
		}
	}
	port, err := p.ports.take()
	if err != nil {
		return false, err
	}
	defer p.ports.release(port)
	endpoint := model.Endpoint{ID: rand.Text(), Name: r.Name, Address: net.JoinHostPort("127.0.0.1", strconv.Itoa(port))}
	scratch := filepath.Join(p.scratchRoot(), endpoint.ID)
	defer os.RemoveAll(scratch)

	var last []string // It is read only once the instance has been ended, and its output with it.
	instance, err := r.launch(supplies{endpoint: endpoint, image: image, scratch: scratch}, func(line string) {
		last = append(last[max(len(last)+1-failure.LastLines, 0):], line)
		r.journal.add(r.function.Ref, r.Name, line)
		r.log.Info("output", "line", line)
	})
	if err != nil {
		return false, err
	}
	wasReady, err = r.watch(stopped, instance, endpoint)
	var end failure.End
	if stopped.Err() != nil {
		r.awaitDrain(instance)
	} else {
		r.set(model.Starting, r.problem()) // Its failure is told once its last lines are in.
	}
	if errors.Is(err, errExited) {
		if end = instance.Ending(); r.first != nil {
			end.Cap, end.Peak = r.first.Memory, p.Tenants()[endpoint.ID].Peak
		}
		end.OutOfMemory = end.Killed() && p.oom.justKilled()
	}
	r.end(instance)
	// It has its room, and its next process starts there.
	p.update(func() {
		if r.Parking.State == model.Waking {
			r.Parking = model.Parking{Refusal: r.Parking.Refusal}
		}
	})
	if end.Lines = last; errors.Is(err, errExited) {
		err = failure.Ended(r.function, end)
	}
	return wasReady, err
}

var errExited = errors.New("it exited")

// watch makes the replica ready, and returns when it is stopped, exits, fails a probe or is aborted.
func (r *replica) watch(stopped context.Context, instance instance, endpoint model.Endpoint) (wasReady bool, cause error) {
	p, f := r.provider, r.function
	ctx, abort := context.WithCancelCause(stopped)
	defer abort(nil)
	go func() {
		<-instance.Exited()
		abort(errExited)
	}()
	p.update(func() {
		r.ID, r.Address = endpoint.ID, endpoint.Address
		r.running = running{instance: instance, abort: abort}
		r.unreachable = ""
	})

	var hidden bool
	c, isContainer := instance.(*container.Container)
	if isContainer {
		var err error
		if hidden, err = r.checkHidden(ctx, c); err != nil {
			return false, err
		}
	}

	port := f.Server.Port
	if f.OnHost() {
		port = int(netip.MustParseAddrPort(endpoint.Address).Port())
	}
	prober := prober{address: endpoint.Address, container: c, hidden: hidden, sockets: func() failure.Sockets {
		return failure.Sockets{Port: port, Listening: instance.Listening(), Hidden: hidden}
	}}
	began := time.Now()
	if err := prober.awaitReady(ctx, f, func(sockets failure.Sockets) {
		p.update(func() {
			if r.Doing = sockets.Hint(f); time.Since(began) > hopefulAfter {
				r.Problem = ""
			}
		})
	}); err != nil {
		return false, err
	}
	if isContainer && !hidden {
		r.checkUser(c)
	}
	p.update(func() { r.StartTook, r.ReadySince = time.Since(r.StartingSince), time.Now() })
	p.enforcers.Poke()
	r.set(model.Ready, "")
	if f.Health != nil {
		abort(prober.watchHealth(ctx, f))
	}
	<-ctx.Done()
	return true, context.Cause(ctx)
}

// awaitDrain returns once the control loop has drained the replica, or the instance has exited.
func (r *replica) awaitDrain(instance instance) {
	select {
	case <-r.drained:
	case <-instance.Exited():
	}
}

// end takes the processes off MPS before it signals them. A drained replica may still have work on the GPU.
func (r *replica) end(instance instance) {
	p := r.provider
	p.update(func() { r.running = running{} })
	p.enforcers.Poke()
	if r.spatial() {
		if err := p.mps(r.card.UUID).Detach(context.Background(), instance.Owns); err != nil {
			r.log.Warn("the replica is ended without leaving MPS first", "error", err)
		}
	}
	if err := instance.End(model.StopGrace); err != nil {
		r.log.Error("ending the replica", "error", err)
	}
}
