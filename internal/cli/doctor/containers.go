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
const (
	deviceCheck    = "device"
	callsCheck     = "calls"
	processesCheck = "processes"
	temporalCheck  = "temporal"
	spatialCheck   = "spatial"
)

// cleanUpCheck names a finding that appears only if a container, an image or a file could not be removed.
const cleanUpCheck = "clean-up"

// containerChecks lists the checks that need a container, in the order in which they run.
var containerChecks = []string{deviceCheck, callsCheck, processesCheck, temporalCheck, spatialCheck}

// containerTrial runs test tenants in containers on one GPU, in the same way as "faas-slice local" runs replicas.
type containerTrial struct {
	*Doctor
	engine *container.Engine
	// probe supplies the image and the copy of this binary that the containers run.
	probe *container.Probe
	card  model.GPU
	// scratchDir is a private temporary directory for the probe's files and each container's.
	scratchDir string
	// cleanupErrors collects the results of removing the trial's containers and image.
	cleanupErrors []error
}

// tryContainers runs the container checks, with one temporal container and then one spatial container. It removes the
// containers and their image before it returns.
func (d *Doctor) tryContainers(ctx context.Context, engine *container.Engine, card model.GPU) []finding {
	if engine == nil {
		return skip("needs an engine", containerChecks...)
	}
	scratchDir, err := os.MkdirTemp("", "doctor-")
	if err != nil {
		return failFirstAndSkipRest(err, "see that $TMPDIR, or /tmp, can be written", "needs a container",
			containerChecks...)
	}
	t := &containerTrial{Doctor: d, engine: engine, card: card, scratchDir: scratchDir}
	findings := t.run(ctx)
	if err := errors.Join(append(t.cleanupErrors, os.RemoveAll(scratchDir))...); err != nil {
		findings = append(findings,
			warn(cleanUpCheck, err.Error(), "remove it by hand; a provider could not remove its own either"))
	}
	return findings
}

func (t *containerTrial) run(ctx context.Context) []finding {
	var err error
	t.probe, err = t.engine.NewProbe(ctx, t.Self[len(t.Self)-1], t.Containers.Image, t.scratchDir)
	if err != nil {
		remedy := "see that the engine's storage and $TMPDIR have room for a copy of faas-slice, " +
			"or name an image that is here with --image"
		if t.Containers.Image != "" {
			remedy = "build or pull the image first, or leave out --image"
		}
		return failFirstAndSkipRest(err, remedy, "needs a container", containerChecks...)
	}
	defer func() { t.cleanupErrors = append(t.cleanupErrors, t.probe.Close()) }()

	findings, visible := t.tryTemporal(ctx)
	// Taking a container off MPS safely needs its PIDs, so no spatial container is started if the temporal container's
	// processes were not visible.
	if !visible || ctx.Err() != nil {
		return append(findings, skip("needs a running container whose processes are visible",
			containerChecks[len(findings):]...)...)
	}
	return append(findings, t.trySpatial(ctx))
}

// tryTemporal checks that a container can use the GPU and reach the provider, and that this user can pause and park the
// container's processes. The result visible reports whether those processes appear in this machine's /proc.
func (t *containerTrial) tryTemporal(ctx context.Context) (findings []finding, visible bool) {
	booking := temporalBooking(t.card)
	running, err := t.start(ctx, booking, "")
	if running != nil {
		defer t.removeTenant(running)
	}
	if err != nil {
		return []finding{t.startFailure(deviceCheck, err)}, false
	}
	device := pass(deviceCheck, "a container was given the card, ran a kernel on it, and answered on its published port")
	if t.card.Simulated {
		device = passSimulated(deviceCheck, "a container answered on its published port, and was given no device")
	}
	findings = []finding{device, t.tryCalls(ctx, running)}

	visibility := running.Access()
	if visibility == container.Hidden || visibility == container.NotRunning || t.engine.HidesProcesses() {
		return append(findings, fail(processesCheck,
			"the container's processes are not in this /proc, so spatial slices are refused, and time shares, "+
				"memory caps and parking are not enforced",
			"run the provider and Docker Engine or Podman side by side on the host, and neither in a virtual machine, "+
				"as Docker Desktop is, nor in a container")), false
	}
	findings = append(findings, pass(processesCheck, "the container's processes are in this machine's /proc"))
	if visibility == container.OtherUser {
		return append(findings, fail(temporalCheck,
			fmt.Sprintf("the container runs as UID %d, which is not this user, "+
				"so its time share and parking are not enforced", running.uid),
			"pass --same-user to doctor and to local, or run both as root")), true
	}
	return append(findings, t.gateAndPark(ctx, running, booking)), true
}

// tryCalls checks that a container can connect to a port on the host, as a replica does to call other functions.
func (t *containerTrial) tryCalls(ctx context.Context, running *containerTenant) finding {
	failedWith := func(why any) finding {
		return warn(callsCheck, fmt.Sprint("a container cannot call another function: ", why),
			"let the firewall accept connections from the engine's default network to this machine, "+
				"and see that this network has IPv4")
	}
	route, err := t.engine.HostRoute()
	if err != nil {
		return failedWith(err)
	}
	listener, err := route.Listener(ctx)
	if err != nil {
		return failedWith(err)
	}
	defer listener.Close()
	address := net.JoinHostPort(route.Host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	reply, err := running.Ask(ctx, tenant.Request{Dial: address})
	if err != nil {
		return failedWith(err)
	}
	if reply.DialError != "" {
		return failedWith(reply.DialError)
	}
	return pass(callsCheck, "a container reaches this machine at %s, where it would call other functions", route.Host)
}

// gateAndPark checks that this user can pause, resume, park and wake the tenant that runs in a container.
func (t *containerTrial) gateAndPark(ctx context.Context, running *containerTenant, booking model.Booking) finding {
	if t.card.NoGate {
		return skip("needs the checkpoint calls", temporalCheck)[0]
	}
	var err error
	running.pid, err = t.awaitListedByNVML(ctx, t.card, running.Owns)
	if err != nil {
		return fail(temporalCheck, err.Error(), remedyHostPIDs)
	}
	if err := t.lockAndUnlock(running.pid); err != nil {
		return fail(temporalCheck, "this user cannot hold the container's tenant: "+err.Error(), remedyCheckpoints)
	}
	isolated := isolateTenant(ctx, t.Driver, gpu.Daemon{UUID: t.card.UUID}, running, booking)
	defer isolated.stop()
	wake, err := t.measureWake(ctx, isolated, t.card)
	switch {
	case err != nil:
		return fail(temporalCheck, err.Error(), remedyCheckpoints)
	case wake.verdict == skipped:
		return skip("this user locked a container's tenant, and did not park it: "+wake.text, temporalCheck)[0]
	}
	return t.passOnCard(temporalCheck,
		fmt.Sprintf("this user locked, parked and woke a container's tenant, which ran as UID %d", running.uid))
}

func (t *containerTrial) lockAndUnlock(pid int) error {
	if err := t.Driver.Checkpoints.Lock(pid, stepTimeout); err != nil {
		return err
	}
	return t.Driver.Checkpoints.Unlock(pid)
}

// trySpatial checks that a container can join this user's MPS daemon through the mounted pipe directory.
func (t *containerTrial) trySpatial(ctx context.Context) finding {
	if t.card.NoMPS {
		return skip("needs MPS", spatialCheck)[0]
	}
	mps, err := startPrivateMPS(ctx, t.Driver.Control, t.card.UUID)
	if err != nil {
		return fail(spatialCheck, err.Error(), remedyMPS)
	}
	defer mps.stop()

	running, err := t.start(ctx, spatialBooking(t.card, testShare, testMemory), mps.Pipes())
	if running != nil {
		defer t.removeTenant(running)
		defer func() {
			if !running.Finish(t.Window + 5*time.Second) {
				// A failure to detach is harmless: the MPS server is the doctor's own, and is stopped next.
				_ = mps.Detach(context.WithoutCancel(ctx), running.Owns)
			}
		}()
	}
	if err != nil {
		return t.startFailure(spatialCheck, mps.withLogTail(err))
	}
	if err := mps.checkJoined(ctx, running.Owns); err != nil {
		return fail(spatialCheck, mps.withLogTail(err).Error(),
			"an MPS daemon that is not root's takes only its own user's processes, "+
				"so run the provider as root, or turn off the engine's userns-remap; "+remedyMPS)
	}
	if _, err := t.awaitListedByNVML(ctx, t.card, running.Owns); err != nil {
		return fail(spatialCheck, err.Error(), remedyHostPIDs)
	}
	return t.passOnCard(spatialCheck, fmt.Sprintf("a container's tenant, which ran as UID %d, "+
		"joined MPS through the mounted pipe directory", running.uid))
}

// passOnCard returns a pass on a real GPU. On a simulated GPU it returns a finding that says nothing was measured.
func (t *containerTrial) passOnCard(check, text string) finding {
	if t.card.Simulated {
		return passSimulated(check, text)
	}
	return pass(check, "%s", text)
}
