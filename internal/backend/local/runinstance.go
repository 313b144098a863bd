package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

// run is an instance, together with what its supervisor knows of it.
type run struct {
	instance
	// child is the instance's first process, or its engine's client.
	child *keeper.Child
	runState
	// watching ends when the instance is to be ended, with the reason as its cause, or when the provider is suspended.
	watching context.Context
	abort    context.CancelCauseFunc
}

// runState is the part of a run that a successor is told at an upgrade.
type runState struct {
	Endpoint model.Endpoint
	// Scratch is the instance's temporary folder.
	Scratch string
	// Secrets are the values that are hidden in the instance's output.
	Secrets []string
	Began   time.Time
	// Ready says that the instance has passed its readiness probe.
	Ready bool
	// LastLines is the end of the output. It needs no lock, as it is read only while the output is not being read.
	LastLines []string
	// Unfinished is the start of a line of output, while the provider is suspended.
	Unfinished []byte
}

// errSuspended is why a supervisor returns at an upgrade. Its replica stays as it is.
var errSuspended = errors.New("the provider is suspended")

// startInstance starts an instance of the replica. The context ends when the replica is stopped.
func (r *replica) startInstance(stopped context.Context) error {
	p := r.provider
	image, err := r.awaitImage(stopped)
	if err := cmp.Or(err, stopped.Err()); err != nil {
		return err
	}
	if r.spatial() {
		ctx, cancel := context.WithTimeout(stopped, mpsReadyTimeout)
		defer cancel()
		if err := p.mps(r.gpu.UUID).Await(ctx); err != nil {
			return err
		}
	}
	port, err := p.ports.take()
	if err != nil {
		return err
	}
	endpoint := model.Endpoint{ID: rand.Text(), Name: r.Name, Address: net.JoinHostPort("127.0.0.1", strconv.Itoa(port))}
	scratch, err := p.makeScratch(endpoint.ID, r.function)
	if err != nil {
		p.ports.release(port)
		return err
	}
	r.run, err = r.launch(launchInputs{endpoint: endpoint, image: image, scratch: scratch})
	if err != nil {
		p.freeResources(endpoint, scratch)
		return err
	}
	p.update(func() {
		r.ID, r.Address = endpoint.ID, endpoint.Address
		r.unreachable = ""
		r.attach(stopped)
	})
	return nil
}

func portOf(endpoint model.Endpoint) int {
	return int(netip.MustParseAddrPort(endpoint.Address).Port())
}

// freeResources gives back the port and the temporary folder of an instance.
func (p *Provider) freeResources(endpoint model.Endpoint, scratch string) {
	p.ports.release(portOf(endpoint))
	_ = os.RemoveAll(scratch) // What is left is removed when the provider next starts.
}

// attach makes r.run known to the enforcers, and begins to read its output. It is called with the provider's lock held.
func (r *replica) attach(stopped context.Context) {
	run := r.run
	run.watching, run.abort = context.WithCancelCause(stopped)
	r.live = liveInstance{instance: run.instance, abort: run.abort}
	run.child.ReadOutput(lines.Sink{Secrets: run.Secrets, OnLine: func(line string) {
		run.LastLines = append(run.LastLines[max(len(run.LastLines)+1-failure.LastLines, 0):], line)
		r.recordOutput(line)
	}}, run.Unfinished)
	run.Unfinished = nil
}

// runInstance watches the replica's instance, after starting one if there is none, and ends it. The context ends when the
// replica is stopped. Unless that has happened, the error is errSuspended or says why the instance failed.
func (r *replica) runInstance(stopped context.Context) (wasReady bool, err error) {
	p := r.provider
	if r.run == nil {
		if err := r.startInstance(stopped); err != nil {
			return false, cmp.Or(context.Cause(stopped), err)
		}
	}
	run := r.run
	err = r.watchInstance(run)
	// A probe that is cut short fails with an error of its own, which says nothing about the instance.
	run.abort(err)
	err = context.Cause(run.watching)
	if r.phase() == model.Stopping {
		err = cmp.Or(r.awaitDrain(run), err)
	}
	if errors.Is(err, errSuspended) {
		run.Unfinished = run.child.PauseOutput()
		return false, errSuspended
	}
	// This takes the replica out of routing now. Its failure is reported later, once all its output has been read.
	r.setPhase(model.Starting, r.problem())
	var end failure.ExitInfo
	if errors.Is(err, errExited) {
		end = run.ExitStatus()
		if r.initialBooking != nil {
			end.Cap = r.initialBooking.Memory
			end.Peak = p.Tenants()[run.Endpoint.ID].Peak
		}
		end.OutOfMemory = end.Killed() && p.oom.justKilled()
	}
	r.endInstance(run.instance)
	p.freeResources(run.Endpoint, run.Scratch)
	r.run = nil
	// A replica that failed while waking already has its room on the GPU, so its next instance starts awake.
	p.update(func() {
		if r.Parking.State == model.Waking {
			r.Parking = model.Parking{Refusal: r.Parking.Refusal}
		}
	})
	if errors.Is(err, errExited) {
		end.Lines = run.LastLines
		err = failure.Ended(r.function, end)
	}
	return run.Ready, err
}

// errExited is the cause with which watchInstance returns when the instance exits by itself.
var errExited = errors.New("it exited")

// watchInstance probes an instance, and marks the replica as ready once the probe passes. It returns when run.watching
// ends, or when the instance fails a probe.
func (r *replica) watchInstance(run *run) (cause error) {
	p, f := r.provider, r.function
	ctx, abort, instance, endpoint := run.watching, run.abort, run.instance, run.Endpoint
	go func() {
		select {
		case <-instance.Exited():
			abort(errExited)
		case <-ctx.Done():
		}
	}()

	var hidden bool
	c, isContainer := instance.(*container.Container)
	if isContainer {
		var err error
		hidden, err = r.checkHidden(ctx, c)
		if err != nil {
			return err
		}
	}

	port := f.Server.Port
	if f.OnHost() {
		port = portOf(endpoint)
	}
	prober := prober{address: endpoint.Address, container: c, hidden: hidden, sockets: func() failure.Sockets {
		return failure.Sockets{Port: port, Listening: instance.Listening(), Hidden: hidden}
	}}
	if !run.Ready {
		if err := prober.awaitReady(ctx, f, run.Began, func(sockets failure.Sockets) {
			p.update(func() {
				r.StartProgress = sockets.Hint(f)
				if time.Since(run.Began) > clearProblemAfter {
					r.Problem = ""
				}
			})
		}); err != nil {
			return err
		}
		if isContainer && !hidden {
			r.checkUser(c)
		}
		run.Ready = true
		p.update(func() { r.StartTook, r.ReadySince = time.Since(r.StartingSince), time.Now() })
		p.enforcers.Poke()
		r.setPhase(model.Ready, "")
	}
	if f.Health != nil {
		abort(prober.watchHealth(ctx, f))
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// awaitDrain returns nil once the control loop has drained the replica, or the instance has exited.
func (r *replica) awaitDrain(instance instance) error {
	select {
	case <-r.drained:
	case <-instance.Exited():
	case <-r.provider.lifetime.Done():
		return errSuspended
	}
	return nil
}

// endInstance terminates an instance. It detaches a spatial instance's processes from MPS before it signals them,
// because even a drained replica may have work on the GPU, and killing it then could crash the other MPS clients.
func (r *replica) endInstance(instance instance) {
	p := r.provider
	p.update(func() { r.live, r.ending = liveInstance{}, true })
	defer p.update(func() { r.ending = false })
	p.enforcers.Poke()
	if r.spatial() {
		if err := p.mps(r.gpu.UUID).Detach(context.Background(), instance.Owns); err != nil {
			r.log.Warn("the replica is ended without leaving MPS first", "error", err)
		}
	}
	if err := instance.End(model.StopGrace); err != nil {
		r.log.Error("ending the replica", "error", err)
	}
}
