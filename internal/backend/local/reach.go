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

// These say what is wrong, and the cure, where a container's processes are not in our /proc.
const (
	hiddenCause = "the provider cannot see its container's processes, as happens with Docker Desktop or with a provider that is itself in a container"
	hiddenCure  = "run the provider and Docker Engine or Podman side by side on the host"
)

// refuseIfHidden refuses a spatial slice in a container that we could not take off MPS before it ends.
// Killing a client that has work in flight can take down all others on its GPU.
func refuseIfHidden(engine *container.Engine, f *function.Function) error {
	if f.Slice == nil || f.Slice.Mode != slice.Spatial || !engine.HidesProcesses() {
		return nil
	}
	return refusal.Invalid("%s: a spatial slice is refused, as it could not be taken off MPS safely: %s; set %s to %s, or %s",
		slice.KeySharing, hiddenCause, slice.KeySharing, slice.Temporal, hiddenCure)
}

// checkHidden tells whether a container's processes are hidden from us. Until the engine is known to show them,
// that means waiting for the container to run.
func (r *replica) checkHidden(ctx context.Context, c *container.Container) (hidden bool, err error) {
	engine := r.provider.engine.ifFound()
	if engine.ShowsProcesses() {
		return false, nil
	}
	late := failure.NotStarted(fmt.Sprintf("%s did not start it within %s", engine.Name(), r.function.StartTimeout))
	ctx, cancel := context.WithTimeoutCause(ctx, r.function.StartTimeout, late)
	defer cancel()
	if c.AwaitReach(ctx) != container.Hidden {
		return false, context.Cause(ctx)
	}
	r.provider.update(func() {
		r.unreachable = hiddenCause + ", and so cannot watch its GPU memory either; " + hiddenCure
	})
	return true, refuseIfHidden(engine, r.function)
}

// checkUser notes where a temporal container runs as a user on whose processes we may not act. It is for a container
// that is ready, since an entry point may start as root and then give that up.
func (r *replica) checkUser(c *container.Container) {
	if r.first == nil || r.spatial() || c.Reach() != container.OtherUser {
		return
	}
	r.provider.update(func() {
		r.unreachable = fmt.Sprintf("its container runs as another user than the provider, which is not root; "+
			"start the provider with --same-user or as root, or build the image with USER %d", os.Geteuid())
	})
}
