package local

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
)

// runInstance starts one instance of the replica, watches it, and ends it. The context ends when the replica is
// stopped. Unless that has happened, the error says why the instance failed.
func (r *replica) runInstance(stopped context.Context) (wasReady bool, err error) {
	p := r.provider
	image, err := r.awaitImage(stopped)
	if err != nil {
		return false, err
	}
	if r.spatial() {
		ctx, cancel := context.WithTimeout(stopped, mpsReadyTimeout)
		defer cancel()
		if err := p.mps(r.gpu.UUID).Await(ctx); err != nil {
			return false, err
		}
	}
	port, err := p.ports.take()
	if err != nil {
		return false, err
	}
	defer p.ports.release(port)
	endpoint := model.Endpoint{ID: rand.Text(), Name: r.Name, Address: net.JoinHostPort("127.0.0.1", strconv.Itoa(port))}
	scratch, err := p.makeScratch(endpoint.ID, r.function)
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(scratch)

	var lastLines []string // This needs no lock, as it is read only after the instance's output has ended.
	instance, err := r.launch(launchInputs{endpoint: endpoint, image: image, scratch: scratch}, func(line string) {
		lastLines = append(lastLines[max(len(lastLines)+1-failure.LastLines, 0):], line)
		r.logBuffer.add(r.function.Ref, r.Name, line)
		r.log.Info("output", "line", line)
	})
	if err != nil {
		return false, err
	}
	wasReady, err = r.watchInstance(stopped, instance, endpoint)
	var end failure.ExitInfo
	if stopped.Err() != nil {
		r.awaitDrain(instance)
	} else {
		// This takes the replica out of routing now. Its failure is reported later, once all its output has been read.
		r.setPhase(model.Starting, r.problem())
	}
	if errors.Is(err, errExited) {
		end = instance.ExitStatus()
		if r.initialBooking != nil {
			end.Cap = r.initialBooking.Memory
			end.Peak = p.Tenants()[endpoint.ID].Peak
		}
		end.OutOfMemory = end.Killed() && p.oom.justKilled()
	}
	r.endInstance(instance)
	// A replica that failed while waking already has its room on the GPU, so its next instance starts awake.
	p.update(func() {
		if r.Parking.State == model.Waking {
			r.Parking = model.Parking{Refusal: r.Parking.Refusal}
		}
	})
	if errors.Is(err, errExited) {
		end.Lines = lastLines
		err = failure.Ended(r.function, end)
	}
	return wasReady, err
}

// errExited is the cause with which watchInstance returns when the instance exits by itself.
var errExited = errors.New("it exited")

// watchInstance probes a new instance, and marks the replica as ready once the probe passes. It returns when the replica
// is stopped, or when the instance exits, fails a probe or is aborted by its GPU's enforcer.
func (r *replica) watchInstance(
	stopped context.Context, instance instance, endpoint model.Endpoint,
) (wasReady bool, cause error) {
	p, f := r.provider, r.function
	ctx, abort := context.WithCancelCause(stopped)
	defer abort(nil)
	go func() {
		select {
		case <-instance.Exited():
			abort(errExited)
		case <-ctx.Done():
		}
	}()
	p.update(func() {
		r.ID, r.Address = endpoint.ID, endpoint.Address
		r.live = liveInstance{instance: instance, abort: abort}
		r.unreachable = ""
	})

	var hidden bool
	c, isContainer := instance.(*container.Container)
	if isContainer {
		var err error
		hidden, err = r.checkHidden(ctx, c)
		if err != nil {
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
			r.StartProgress = sockets.Hint(f)
			if time.Since(began) > clearProblemAfter {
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
	r.setPhase(model.Ready, "")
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

// endInstance terminates an instance. It detaches a spatial instance's processes from MPS before it signals them,
// because even a drained replica may have work on the GPU, and killing it then could crash the other MPS clients.
func (r *replica) endInstance(instance instance) {
	p := r.provider
	p.update(func() { r.live = liveInstance{} })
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
