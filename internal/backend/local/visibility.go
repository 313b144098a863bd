package local

import (
	"context"
	"fmt"
	"os"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// These are the cause and the fix that the user is told when a container's processes are not in the provider's /proc.
const (
	hiddenCause = "the provider cannot see its container's processes, " +
		"as happens with Docker Desktop or with a provider that is itself in a container"
	hiddenFix = "run the provider and Docker Engine or Podman side by side on the host"
)

// refuseIfHidden refuses a spatial slice if the engine hides its containers' processes from the provider. The provider
// could not detach such a container from MPS before ending it, and killing an MPS client that has work in flight can
// crash all other clients on its GPU.
func refuseIfHidden(engine *container.Engine, f *function.Function) error {
	if f.Slice == nil || f.Slice.Mode != slice.Spatial || !engine.HidesProcesses() {
		return nil
	}
	return refusal.Invalid("%s: a spatial slice is refused, as it could not be taken off MPS safely: %s; set %s to %s, or %s",
		slice.KeySharing, hiddenCause, slice.KeySharing, slice.Temporal, hiddenFix)
}

// checkHidden tells whether a container's processes are hidden from the provider. Unless the engine is already known to
// show them, it has to wait for the container to run. It marks a hidden replica as unreachable, and returns an error
// for a hidden spatial one.
func (r *replica) checkHidden(ctx context.Context, c *container.Container) (hidden bool, err error) {
	engine := r.provider.engine.cached()
	if engine.ShowsProcesses() {
		return false, nil
	}
	late := failure.NotStarted(fmt.Sprintf("%s did not start it within %s", engine.Name(), r.function.StartTimeout))
	ctx, cancel := context.WithTimeoutCause(ctx, r.function.StartTimeout, late)
	defer cancel()
	if c.AwaitAccess(ctx) != container.Hidden {
		return false, context.Cause(ctx)
	}
	r.provider.update(func() {
		r.unreachable = hiddenCause + ", and so cannot watch its GPU memory either; " + hiddenFix
	})
	return true, refuseIfHidden(engine, r.function)
}

// checkUser marks a gated replica as unreachable if its container runs as a user whose processes the provider may
// not pause. Call it once the container is ready, since an entry point may start as root and then drop its privileges.
func (r *replica) checkUser(c *container.Container) {
	if r.initialBooking == nil || !r.initialBooking.IsGated() || c.Access() != container.OtherUser {
		return
	}
	r.provider.update(func() {
		r.unreachable = fmt.Sprintf("its container runs as another user than the provider, which is not root; "+
			"start the provider with --same-user or as root, or build the image with USER %d", os.Geteuid())
	})
}
