package local

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/faas-slice/faas-slice/internal/container"
	"github.com/faas-slice/faas-slice/internal/failure"
	"github.com/faas-slice/faas-slice/internal/function"
)

// image is that of one revision. Its replicas pull it once, and keep to it when its tag moves on.
type image struct {
	name string
	// mayBeStale says that the registry may have other code under the name than the engine has.
	mayBeStale bool

	turn     *semaphore.Weighted // guards the rest
	id, note string
}

// imageOf is called with the lock held.
func (p *Provider) imageOf(f *function.Function, revision string) *image {
	e := p.functions[f.Ref]
	if p.images[f.Ref] == nil {
		p.images[f.Ref] = map[string]*image{}
	}
	images := p.images[f.Ref]
	maps.DeleteFunc(images, func(of string, _ *image) bool { return of != e.revision && of != e.ReadyRevision })
	if images[revision] == nil {
		images[revision] = &image{name: f.Image(), mayBeStale: f.TagMayMove() && revision != e.ReadyRevision, turn: semaphore.NewWeighted(1)}
	}
	return images[revision]
}

// awaitImage gives the ID of the replica's image, or "" for a host process.
func (r *replica) awaitImage(ctx context.Context) (string, error) {
	p, i := r.provider, r.image
	if i == nil {
		return "", nil
	}
	engine, err := p.engine.get()
	if err != nil {
		return "", err
	}
	if err := i.turn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer i.turn.Release(1)
	// A pull that lasts has got past what the last one failed at.
	hope := time.AfterFunc(hopefulAfter, func() { p.update(func() { r.Problem = "" }) })
	defer hope.Stop()
	err = i.resolve(ctx, engine, &p.pulled, func() { p.update(func() { r.Doing = failure.Pulling }) })
	p.update(func() { r.Doing, r.Note = "", i.note })
	return i.id, err
}

func (i *image) resolve(ctx context.Context, engine *container.Engine, pulled *sync.Map, pulling func()) error {
	if i.id != "" && engine.Find(i.id).ID != "" {
		return nil
	}
	here := engine.Find(i.name)
	if i.id, i.note = here.ID, ""; here.ID != "" && (!i.mayBeStale || here.BuiltHere(i.name)) {
		return nil
	}
	pulling()
	switch err := engine.Pull(ctx, i.name); {
	case ctx.Err() != nil:
		i.id = ""
		return ctx.Err()
	case err == nil:
		// A build that has not been pushed yet must not be lost to the registry's last one.
		got := engine.Find(i.name)
		if last, _ := pulled.Swap(i.name, got.ID); last != here.ID && here.Created.After(got.Created) {
			i.note = "it runs this machine's image of that name, which is newer than the registry's"
			return engine.Tag(here.ID, i.name)
		}
		i.id = got.ID
	case here.ID == "":
		return failure.NoPull(err.Error(), fmt.Sprintf("run %s login as the provider's user", filepath.Base(engine.Program)))
	default:
		i.note = failure.Stale(err.Error())
	}
	return nil
}
