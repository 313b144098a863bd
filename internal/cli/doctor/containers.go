package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
)

// The names of the checks that are made in containers.
const deviceCheck, callsCheck, processesCheck, temporalCheck, spatialCheck = "device", "calls", "processes", "temporal", "spatial"

// cleanUpCheck appears only where a container, an image or a file could not be removed.
const cleanUpCheck = "clean-up"

// containerChecks are in the order in which they are made.
var containerChecks = []string{deviceCheck, callsCheck, processesCheck, temporalCheck, spatialCheck}

// containerTrial runs tenants in containers on one card, as faas-slice local runs replicas.
type containerTrial struct {
	*Doctor
	engine *container.Engine
	probe  *container.Probe
	card   model.GPU
	// scratch is a private folder for the probe and for each container's files.
	scratch string
	// leftovers are the errors of removing what the trial has made.
	leftovers []error
}

// tryContainers starts a temporal container and a spatial one, and removes them and their image before it returns.
func (d *Doctor) tryContainers(ctx context.Context, engine *container.Engine, card model.GPU) []finding {
	if engine == nil {
		return skip("needs an engine", containerChecks...)
	}
	scratch, err := os.MkdirTemp("", "doctor-")
	if err != nil {
		return failFirst(err, "see that $TMPDIR, or /tmp, can be written", "needs a container", containerChecks...)
	}
	t := &containerTrial{Doctor: d, engine: engine, card: card, scratch: scratch}
	findings := t.run(ctx)
	if err := errors.Join(append(t.leftovers, os.RemoveAll(scratch))...); err != nil {
		findings = append(findings, warn(cleanUpCheck, err.Error(), "remove it by hand; a provider could not remove its own either"))
	}
	return findings
}

func (t *containerTrial) run(ctx context.Context) []finding {
	var err error
	t.probe, err = t.engine.NewProbe(ctx, t.Self[len(t.Self)-1], t.Containers.Image, t.scratch)
	if err != nil {
		cure := "see that the engine's storage and $TMPDIR have room for a copy of faas-slice, or name an image that is here with --image"
		if t.Containers.Image != "" {
			cure = "build or pull the image first, or leave out --image"
		}
		return failFirst(err, cure, "needs a container", containerChecks...)
	}
	defer func() { t.leftovers = append(t.leftovers, t.probe.Close()) }()

	findings, visible := t.tryTemporal(ctx)
	// No spatial container follows a hidden one, since it could not be taken off MPS safely.
	if !visible || ctx.Err() != nil {
		return append(findings, skip("needs a running container whose processes are visible", containerChecks[len(findings):]...)...)
	}
	return append(findings, t.trySpatial(ctx))
}

// tryTemporal sees that a container reaches the card and the provider, that its processes are visible,
// and that this user can gate and park them.
func (t *containerTrial) tryTemporal(ctx context.Context) (findings []finding, visible bool) {
	booking := temporalBooking(t.card)
	running, err := t.start(ctx, booking, "")
	if running != nil {
		defer t.end(running)
	}
	if err != nil {
		return []finding{t.failStart(deviceCheck, err)}, false
	}
	device := pass(deviceCheck, "a container was given the card, ran a kernel on it, and answered on its published port")
	if t.card.Simulated {
		device = rehearse(deviceCheck, "a container answered on its published port, and was given no device")
	}
	findings = []finding{device, t.tryCalls(ctx, running)}

	reach := running.Reach()
	if reach == container.Hidden || reach == container.NotRunning || t.engine.HidesProcesses() {
		return append(findings, fail(processesCheck,
			"the container's processes are not in this /proc, so spatial slices are refused, and time shares, memory caps and parking are not enforced",
			"run the provider and Docker Engine or Podman side by side on the host, and neither in a virtual machine, "+
				"as Docker Desktop is, nor in a container")), false
	}
	findings = append(findings, pass(processesCheck, "the container's processes are in this machine's /proc"))
	if reach == container.OtherUser {
		return append(findings, fail(temporalCheck,
			fmt.Sprintf("the container runs as UID %d, which is not this user, so its time share and parking are not enforced", running.uid),
			"pass --same-user to doctor and to local, or run both as root")), true
	}
	return append(findings, t.gateAndPark(ctx, running, booking)), true
}

// tryCalls sees that a container can connect to a port like the one at which it would call other functions.
func (t *containerTrial) tryCalls(ctx context.Context, running *containerTenant) finding {
	broken := func(why any) finding {
		return warn(callsCheck, fmt.Sprint("a container cannot call another function: ", why),
			"let the firewall accept connections from the engine's default network to this machine, and see that this network has IPv4")
	}
	route, err := t.engine.HostRoute()
	if err != nil {
		return broken(err)
	}
	listener, err := route.Listener(ctx)
	if err != nil {
		return broken(err)
	}
	defer listener.Close()
	address := net.JoinHostPort(route.Host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	reply, err := running.Ask(ctx, tenant.Request{Dial: address})
	if err != nil {
		return broken(err)
	}
	if reply.DialError != "" {
		return broken(reply.DialError)
	}
	return pass(callsCheck, "a container reaches this machine at %s, where it would call other functions", route.Host)
}

func (t *containerTrial) gateAndPark(ctx context.Context, running *containerTenant, booking model.Booking) finding {
	if t.card.NoGate {
		return skip("needs the checkpoint calls", temporalCheck)[0]
	}
	var err error
	running.pid, err = t.awaitListed(ctx, t.card, running.Owns)
	if err != nil {
		return fail(temporalCheck, err.Error(), cureHostPIDs)
	}
	if err := t.lockAndUnlock(running.pid); err != nil {
		return fail(temporalCheck, "this user cannot hold the container's tenant: "+err.Error(), cureCheckpoints)
	}
	w := newWard(ctx, t.Driver, gpu.Daemon{UUID: t.card.UUID}, running, booking)
	defer w.stop()
	wake, err := t.measureWake(ctx, w, t.card)
	switch {
	case err != nil:
		return fail(temporalCheck, err.Error(), cureCheckpoints)
	case wake.verdict == skipped:
		return skip("this user locked a container's tenant, and did not park it: "+wake.text, temporalCheck)[0]
	}
	return t.proved(temporalCheck, fmt.Sprintf("this user locked, parked and woke a container's tenant, which ran as UID %d", running.uid))
}

func (t *containerTrial) lockAndUnlock(pid int) error {
	if err := t.Driver.Checkpoints.Lock(pid, patience); err != nil {
		return err
	}
	return t.Driver.Checkpoints.Unlock(pid)
}

// trySpatial sees that a container joins an MPS daemon of this user's through the mounted pipe directory.
func (t *containerTrial) trySpatial(ctx context.Context) finding {
	if t.card.NoMPS {
		return skip("needs MPS", spatialCheck)[0]
	}
	mps, err := startDaemon(ctx, t.Driver.Control, t.card.UUID)
	if err != nil {
		return fail(spatialCheck, err.Error(), cureMPS)
	}
	defer mps.stop()

	running, err := t.start(ctx, spatialBooking(t.card, askedShare, askedMemory), mps.Pipes())
	if running != nil {
		defer t.end(running)
		defer func() {
			if !running.Finish(t.Window + 5*time.Second) {
				_ = mps.Detach(context.WithoutCancel(ctx), running.Owns) // The server is ours too, and goes next.
			}
		}()
	}
	if err != nil {
		return t.failStart(spatialCheck, mps.explain(err))
	}
	if err := mps.checkJoined(ctx, running.Owns); err != nil {
		return fail(spatialCheck, mps.explain(err).Error(), "an MPS daemon that is not root's takes only its own user's processes, "+
			"so run the provider as root, or turn off the engine's userns-remap; "+cureMPS)
	}
	if _, err := t.awaitListed(ctx, t.card, running.Owns); err != nil {
		return fail(spatialCheck, err.Error(), cureHostPIDs)
	}
	return t.proved(spatialCheck, fmt.Sprintf("a container's tenant, which ran as UID %d, joined MPS through the mounted pipe directory", running.uid))
}

// proved passes a check, which on a simulated GPU has only been rehearsed.
func (t *containerTrial) proved(check, text string) finding {
	if t.card.Simulated {
		return rehearse(check, text)
	}
	return pass(check, "%s", text)
}
