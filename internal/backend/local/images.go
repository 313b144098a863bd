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

// image is that of one revision. The first replica finds or pulls it, and gives it a tag of our own. All replicas run that
// tag, so they keep to their code when the user's name moves on, and the engine keeps the image when it loses that name.
type image struct {
	name, tag string
	// mayBeStale says that the registry may have other code under the name than the engine has.
	mayBeStale bool

	turn *semaphore.Weighted // guards note, and lets one replica resolve the image at a time
	note string
}

// imageOf is called with the lock held.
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
			name: f.Image(), tag: p.revisionTag(e, revision), mayBeStale: f.TagMayMove() && revision != e.ReadyRevision, turn: semaphore.NewWeighted(1),
		}
	}
	return images[revision]
}

// awaitImage returns once the replica's image has its tag. A host process has none.
func (r *replica) awaitImage(ctx context.Context) (container.Image, error) {
	p, i := r.provider, r.image
	if i == nil {
		return container.Image{}, nil
	}
	engine, err := p.engine.get()
	if err != nil {
		return container.Image{}, err
	}
	if err := i.turn.Acquire(ctx, 1); err != nil {
		return container.Image{}, err
	}
	defer i.turn.Release(1)
	// A pull that lasts has got past what the last one failed at.
	hope := time.AfterFunc(hopefulAfter, func() { p.update(func() { r.Problem = "" }) })
	defer hope.Stop()
	found := engine.Find(i.tag)
	if found.ID == "" {
		found, err = i.resolve(ctx, engine, &p.pulled, func() { p.update(func() { r.Doing = failure.Pulling }) })
	}
	p.update(func() { r.Doing, r.Note = "", i.note })
	return found, err
}

// resolve chooses between the engine's image of the name and the registry's, and tags the choice.
func (i *image) resolve(ctx context.Context, engine *container.Engine, pulled *sync.Map, pulling func()) (container.Image, error) {
	i.note = ""
	here := engine.Find(i.name)
	lastPulled, _ := pulled.Load(i.name)
	if here.ID != "" {
		origin := here.Origin(i.name)
		if !i.mayBeStale || origin == container.BuiltHere {
			return here, engine.Tag(here.ID, i.tag)
		}
		if origin == container.Unrecorded && lastPulled != here.ID && engine.RegistryLacks(ctx, i.name, here) {
			i.note = "it runs this machine's image of that name, which the registry lacks or does not show to the provider's user; " +
				"to run the registry's, pull it and deploy again"
			return here, engine.Tag(here.ID, i.tag)
		}
		// The pull takes the name away, and Docker's containerd store drops an image that has no name.
		if err := engine.Tag(here.ID, i.tag+spareSuffix); err != nil {
			return here, err
		}
		defer func() { _ = engine.Untag(i.tag + spareSuffix) }() // Else it goes with the revision's own tag.
	}

	pulling()
	err := engine.Pull(ctx, i.name)
	switch {
	case ctx.Err() != nil:
		return here, ctx.Err()
	case err != nil && here.ID == "":
		return here, failure.NoPull(err.Error(), fmt.Sprintf("run %s login as the provider's user", engine.Name()))
	case err != nil:
		i.note = failure.Stale(err.Error())
		return here, engine.Tag(here.ID, i.tag)
	}
	got := engine.Find(i.name)
	pulled.Store(i.name, got.ID)
	// A build that has not been pushed yet must not be lost to the registry's last one.
	if lastPulled != here.ID && here.Created.After(got.Created) {
		i.note = "it runs this machine's image of that name, which is newer than the registry's"
		if err := engine.Tag(here.ID, i.name); err != nil {
			return here, err
		}
		got = here
	}
	return got, engine.Tag(got.ID, i.tag)
}
