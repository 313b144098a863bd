package local

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// image is the container image of one revision. The first replica finds or pulls the image, and pins it with a tag of
// the provider's own. All replicas run that tag, so they run the same code even if the user's tag moves to another
// image, and the engine keeps the image even if it loses the user's tag.
type image struct {
	// name is the image reference that the user deployed.
	name string
	// tag is the provider's own tag, which pins the image.
	tag string
	// mayBeStale says that the registry may have a different image under name than the engine has.
	mayBeStale bool

	resolving *semaphore.Weighted // guards note, and lets one replica resolve the image at a time
	// note tells the user why the replicas do not run the registry's image. It is normally empty.
	note string
}

// imageOf returns the image that all of a revision's replicas share, and forgets the images of the function's revisions
// that are no longer pinned. It is called with the provider's lock held.
func (p *Provider) imageOf(f *function.Function, revision string) *image {
	e := p.functions[f.Ref]
	if p.images[f.Ref] == nil {
		p.images[f.Ref] = map[string]*image{}
	}
	images := p.images[f.Ref]
	pinned := control.PinnedRevisions(e.revision, e.History)
	maps.DeleteFunc(images, func(of string, _ *image) bool { return !slices.Contains(pinned, of) })
	if images[revision] == nil {
		images[revision] = &image{
			name: f.Image(), tag: p.revisionTag(e, revision),
			mayBeStale: f.TagMayMove() && revision != e.ReadyRevision,
			resolving:  semaphore.NewWeighted(1),
		}
	}
	return images[revision]
}

// awaitImage returns the replica's image once it is on this machine and pinned. For a host process it returns the zero
// value.
func (r *replica) awaitImage(ctx context.Context) (container.Image, error) {
	p, i := r.provider, r.image
	if i == nil {
		return container.Image{}, nil
	}
	engine, err := p.engine.get()
	if err != nil {
		return container.Image{}, err
	}
	if err := i.resolving.Acquire(ctx, 1); err != nil {
		return container.Image{}, err
	}
	defer i.resolving.Release(1)
	// A pull that runs for this long has got past whatever made the last attempt fail, so that failure is no longer
	// shown.
	clearProblem := time.AfterFunc(clearProblemAfter, func() { p.update(func() { r.Problem = "" }) })
	defer clearProblem.Stop()
	found := engine.Find(i.tag)
	if found.ID == "" {
		found, err = i.resolve(ctx, engine, &p.lastPulledIDs, func() { p.update(func() { r.StartProgress = failure.Pulling }) })
	}
	p.update(func() { r.StartProgress, r.Note = "", i.note })
	return found, err
}

// resolve chooses between the engine's and the registry's image of that name, and pins the choice with i.tag. It calls
// onPull before it pulls. lastPulledIDs maps each image name to the ID that its last pull gave.
func (i *image) resolve(
	ctx context.Context, engine *container.Engine, lastPulledIDs *sync.Map, onPull func(),
) (container.Image, error) {
	i.note = ""
	localImage := engine.Find(i.name)
	lastPulledID, _ := lastPulledIDs.Load(i.name)
	if localImage.ID != "" {
		origin := localImage.Origin(i.name)
		if !i.mayBeStale || origin == container.BuiltHere {
			return localImage, engine.Tag(localImage.ID, i.tag)
		}
		if origin == container.Unrecorded && lastPulledID != localImage.ID && engine.RegistryLacks(ctx, i.name, localImage) {
			i.note = "it runs this machine's image of that name, which the registry lacks " +
				"or does not show to the provider's user; " +
				"to run the registry's, pull it and deploy again"
			return localImage, engine.Tag(localImage.ID, i.tag)
		}
		// The pull moves the name to the registry's image, and Docker's containerd store deletes an image that has no
		// name. A backup tag keeps the local image meanwhile.
		if err := engine.Tag(localImage.ID, i.tag+backupTagSuffix); err != nil {
			return localImage, err
		}
		// If this fails, the backup tag is removed later, together with the revision's own tag.
		defer func() { _ = engine.Untag(i.tag + backupTagSuffix) }()
	}

	onPull()
	err := engine.Pull(ctx, i.name)
	switch {
	case ctx.Err() != nil:
		return localImage, ctx.Err()
	case err != nil && localImage.ID == "":
		return localImage, failure.PullFailed(err.Error(), fmt.Sprintf("run %s login as the provider's user", engine.Name()))
	case err != nil:
		i.note = failure.StaleImageNote(err.Error())
		return localImage, engine.Tag(localImage.ID, i.tag)
	}
	chosen := engine.Find(i.name)
	lastPulledIDs.Store(i.name, chosen.ID)
	// A local build that has not been pushed yet must not be replaced by an older image from the registry.
	if lastPulledID != localImage.ID && localImage.Created.After(chosen.Created) {
		i.note = "it runs this machine's image of that name, which is newer than the registry's"
		if err := engine.Tag(localImage.ID, i.name); err != nil {
			return localImage, err
		}
		chosen = localImage
	}
	return chosen, engine.Tag(chosen.ID, i.tag)
}
