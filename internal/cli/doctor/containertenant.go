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

// containerTenant is a tenant in a container, with what the host knows of it.
type containerTenant struct {
	*tenant.Contained
	// pid is the tenant's PID on the host, once the driver has listed it. Its uid is the one inside the container.
	pid, uid int
}

func (c *containerTenant) PID() int        { return c.pid }
func (c *containerTenant) Is(pid int) bool { return c.Owns(pid) }

var errNoAccount = errors.New("a model server would die on import")

// start runs a tenant in a container, and waits until it has run its kernel. Whoever gets a tenant must end it, also with an error.
func (t *containerTrial) start(ctx context.Context, booking model.Booking, pipes string) (*containerTenant, error) {
	spec, err := t.spec(booking, pipes)
	if err != nil {
		return nil, err
	}
	contained, err := tenant.StartContained(t.engine, t.probe, spec, t.card.Simulated)
	if err != nil {
		return nil, err
	}
	running := &containerTenant{Contained: contained}
	if err := running.Connect(ctx); err != nil {
		return running, err
	}
	reply, err := running.Ask(ctx, tenant.Request{Work: t.Window / 4, Account: true})
	if err != nil {
		return running, err
	}
	running.uid = reply.Account.UID
	// An image's own user has the account that the image gives it.
	if reply.Account.Lacks != "" && (spec.AsCaller || spec.UID != 0) {
		return running, fmt.Errorf("%w as UID %d, where %s", errNoAccount, running.uid, reply.Account.Lacks)
	}
	return running, nil
}

func (t *containerTrial) end(running *containerTenant) {
	t.leftovers = append(t.leftovers, running.End())
}

// spec is the container that faas-slice local would start for a replica with this booking.
func (t *containerTrial) spec(booking model.Booking, pipes string) (container.Spec, error) {
	scratch, err := os.MkdirTemp(t.scratch, "")
	if err != nil {
		return container.Spec{}, err
	}
	spec := container.Spec{Name: fmt.Sprintf("faas-slice-%s-%s", filepath.Base(t.scratch), booking.Mode), Hostname: "doctor", Scratch: scratch}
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
		spec.GPU = t.card.UUID
	}
	return spec, nil
}

// failStart is the finding for a tenant that did not come to run its kernel in a container.
func (t *containerTrial) failStart(check string, err error) finding {
	if notStarted, is := errors.AsType[tenant.NotStartedError](err); is {
		if cause, cure, known := failure.NoGPU(notStarted.Said); known {
			return fail(check, cause+": "+err.Error(), cure)
		}
		return fail(check, err.Error(), "mend what the engine names, until this user can run a container with "+t.engine.Name()+" run")
	}
	cure := "see that NVIDIA's container toolkit mounts the driver's libraries and lets this user open /dev/nvidia*; " +
		"after a driver upgrade, generate its CDI specification again; rootless Docker needs its setting no-cgroups"
	switch {
	case errors.Is(err, tenant.ErrUnreachable):
		cure = "use an engine on this machine, and see that no firewall drops what it publishes on 127.0.0.1"
	case errors.Is(err, errNoAccount):
		cure = "let any user write to the HOME that the image sets, or set HOME to " + function.HomePath + " in the function's environment"
	case check == spatialCheck:
		// The temporal container has reached the card, so what differs is MPS.
		cure = cureMPS
	}
	return fail(check, err.Error(), cure)
}
