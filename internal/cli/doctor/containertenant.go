package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
	"github.com/faas-slice/faas-slice/internal/gpu/sliceenv"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// containerTenant is a test tenant that runs in a container, together with its PID and UID.
type containerTenant struct {
	*tenant.InContainer
	// pid is the tenant's PID on the host. It is 0 until NVML has listed the process.
	pid int
	// uid is the user that the tenant runs as inside the container.
	uid int
}

func (c *containerTenant) PID() int { return c.pid }

// errNoAccount means that the container's user has no name or no writable home, which Python model servers need.
var errNoAccount = errors.New("a model server would die on import")

// start runs a tenant in a container, and waits until the tenant has run its kernel. If the returned tenant is not nil,
// the caller must pass it to removeTenant, even when start also returns an error.
func (t *containerTrial) start(ctx context.Context, booking model.Booking, pipes string) (*containerTenant, error) {
	spec, err := t.spec(booking, pipes)
	if err != nil {
		return nil, err
	}
	contained, err := tenant.StartInContainer(t.engine, t.probe, spec, t.card.Simulated)
	if err != nil {
		return nil, err
	}
	running := &containerTenant{InContainer: contained}
	if err := running.Connect(ctx); err != nil {
		return running, err
	}
	reply, err := running.Ask(ctx, tenant.Request{Work: t.Window / 4, Account: true})
	if err != nil {
		return running, err
	}
	running.uid = reply.Account.UID
	// The account matters only where faas-slice chose the UID. The image is responsible for its own user's account.
	if reply.Account.Problem != "" && (spec.AsCaller || spec.UID != 0) {
		return running, fmt.Errorf("%w as UID %d, where %s", errNoAccount, running.uid, reply.Account.Problem)
	}
	return running, nil
}

func (t *containerTrial) removeTenant(running *containerTenant) {
	t.cleanupErrors = append(t.cleanupErrors, running.End())
}

// spec describes the container that "faas-slice local" would start for a replica with this booking.
func (t *containerTrial) spec(booking model.Booking, pipes string) (container.Spec, error) {
	scratchDir, err := os.MkdirTemp(t.scratchDir, "")
	if err != nil {
		return container.Spec{}, err
	}
	name := fmt.Sprintf("faas-slice-%s-%s", filepath.Base(t.scratchDir), booking.Mode)
	spec := container.Spec{Name: name, Hostname: "doctor", Scratch: scratchDir}
	env, err := t.Containers.Users.Assign(t.engine, &spec, booking.Mode, t.probe.Image)
	if err != nil {
		return container.Spec{}, err
	}
	maps.Copy(env, sliceenv.For(&booking, t.card, sliceenv.ContainerPipes))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		spec.Env = append(spec.Env, name+"="+env[name])
	}
	if booking.Mode == slice.Spatial {
		spec.Mounts = append(spec.Mounts, container.Mount{From: pipes, To: sliceenv.ContainerPipes})
	}
	if !t.card.Simulated {
		spec.GPUs = []string{t.card.UUID}
	}
	return spec, nil
}

// startFailure returns the finding for a containerized tenant that failed before it had run its kernel.
func (t *containerTrial) startFailure(check string, err error) finding {
	if notStarted, is := errors.AsType[tenant.NotStartedError](err); is {
		if cause, remedy, known := failure.ExplainGPUError(notStarted.Output); known {
			return fail(check, cause+": "+err.Error(), remedy)
		}
		return fail(check, err.Error(),
			"mend what the engine names, until this user can run a container with "+t.engine.Name()+" run")
	}
	remedy := "see that NVIDIA's container toolkit mounts the driver's libraries and lets this user open /dev/nvidia*; " +
		"after a driver upgrade, generate its CDI specification again; rootless Docker needs its setting no-cgroups"
	switch {
	case errors.Is(err, tenant.ErrUnreachable):
		remedy = "use an engine on this machine, and see that no firewall drops what it publishes on 127.0.0.1"
	case errors.Is(err, errNoAccount):
		remedy = "let any user write to the HOME that the image sets, or set HOME to " + function.HomePath +
			" in the function's environment"
	case check == spatialCheck:
		// The temporal container has already used the GPU, and MPS is all that the spatial container adds.
		remedy = remedyMPS
	}
	return fail(check, err.Error(), remedy)
}
