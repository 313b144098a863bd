package local

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// A function's record changes in two ways. A request through the API is on disk before it takes effect: see write.
// What the provider decides by itself, such as a count or the outcome of an update, takes effect at once and is saved in
// the background, so that no call waits for the disk: see saveSoon. Neither way holds the provider's lock while it writes.

// write stores a change to a function on disk, puts it into effect, and waits for a pass to act on it. The callback
// gets a copy of the function's entry, or nil for a new function. It returns the new record, or nil to delete the
// function.
func (p *Provider) write(ref function.Ref, change func(old *entry) (*record, error)) error {
	if err := p.writeFile(ref, change); err != nil {
		return err
	}
	p.sync()
	return nil
}

func (p *Provider) writeFile(ref function.Ref, change func(old *entry) (*record, error)) error {
	defer p.files.lock(ref.Namespace, p.store.path(ref))()
	old, err := p.copyForWriting(ref)
	if err != nil {
		return err
	}
	r, err := change(old)
	if err != nil {
		return err
	}
	if r == nil {
		return p.removeFunction(ref)
	}
	e := p.newEntry(*r)
	_ = p.checkWeights(e.function) // The next pass starts the download of weights that are missing.
	err = p.store.save(e.onDisk())
	if tookEffect(err) {
		p.install(e, old)
	}
	return p.disk.wrote("the function "+ref.String(), err)
}

// copyForWriting gives a copy of a function's entry, or nil where there is no such function.
func (p *Provider) copyForWriting(ref function.Ref) (*entry, error) {
	p.forgetMovedAway(ref)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := cmp.Or(p.checkNamespace(ref.Namespace), p.checkUndamaged(ref)); err != nil {
		return nil, err
	}
	if e := p.functions[ref]; e != nil {
		return new(*e), nil
	}
	return nil, nil
}

// install makes e the function's live entry. The entry e was derived from the copy old, and the provider may have
// changed the live entry while e was being written to disk. Those changes are carried over, except that a count which
// the request set takes precedence.
func (p *Provider) install(e, old *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ref := e.ref()
	if live := p.functions[ref]; live != nil {
		written := e.onDisk()
		e.History, e.Previous = live.History, live.Previous
		e.status, e.loggedState = live.status, live.loggedState
		if e.Count == old.Count {
			e.Count = live.Count
		}
		if now := e.onDisk(); now.History != written.History || now.Previous != written.Previous || now.Count != written.Count {
			p.saveSoon(ref)
		}
		p.recordCountChange(ref, live.Count, e.Count)
	}
	p.functions[ref] = e
}

// removeFunction deletes a function's file, and then the function. The caller has locked that file.
func (p *Provider) removeFunction(ref function.Ref) error {
	err := removeDurably(p.store.path(ref))
	if tookEffect(err) {
		p.update(func() { p.forget(ref) })
	}
	return p.disk.removed("the function "+ref.String(), err)
}

// forget drops a function from memory. The next pass stops its replicas. It is called with the lock held.
func (p *Provider) forget(ref function.Ref) {
	p.logBuffer(ref).close()
	delete(p.functions, ref)
	delete(p.logBuffers, ref)
	delete(p.images, ref)
	delete(p.unsaved, ref)
	p.tagsChanged.Raise()
	p.loop.Trigger()
}

// forgetMovedAway forgets a damaged function once the user has moved its file away. It looks at the disk without the
// provider's lock, which every pass needs.
func (p *Provider) forgetMovedAway(ref function.Ref) {
	p.mu.Lock()
	e := p.functions[ref]
	damaged := e != nil && e.damaged
	p.mu.Unlock()
	if !damaged {
		return
	}
	if _, err := os.Lstat(p.store.path(ref)); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.functions[ref] == e {
		p.forget(ref)
	}
}

// checkUndamaged keeps a damaged file from being written over, until forgetMovedAway has found it gone.
// It is called with the lock held.
func (p *Provider) checkUndamaged(ref function.Ref) error {
	e := p.functions[ref]
	if e == nil || !e.damaged {
		return nil
	}
	return refusal.New(http.StatusConflict, "%s", e.invalid)
}

// saveSoon marks a function as unsaved, so that the next pass updates its file in the background, or removes the file
// if the function is gone. It is called with the lock held.
func (p *Provider) saveSoon(ref function.Ref) {
	p.unsaved[ref] = true
	p.loop.Trigger()
}

// unsavedWrites returns a background write for each unsaved function. It is called with the lock held.
func (p *Provider) unsavedWrites() (writes []control.Write) {
	for ref := range p.unsaved {
		writes = append(writes, control.Write{
			Kind: "function_file", Key: ref, Owner: ref, Do: func(context.Context) error { return p.save(ref) },
		})
	}
	return writes
}

// save writes a function's file as the function is now. After a failure the function counts as unsaved again.
func (p *Provider) save(ref function.Ref) error {
	defer p.files.lock(ref.Namespace, p.store.path(ref))()
	p.mu.Lock()
	needed := p.unsaved[ref]
	delete(p.unsaved, ref)
	var r *record
	if e := p.functions[ref]; e != nil {
		r = new(e.onDisk())
	}
	p.mu.Unlock()
	if !needed {
		return nil
	}

	var err error
	if r != nil {
		err = p.disk.wrote("the function "+ref.String(), p.store.save(*r))
	} else {
		err = p.disk.removed("the function "+ref.String(), removeDurably(p.store.path(ref)))
	}
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.unsaved[ref] = true
	}
	return err
}

// saveAll writes what is still unsaved once the loop has ended.
func (p *Provider) saveAll() {
	p.writer.Wait()
	p.mu.Lock()
	refs := slices.Collect(maps.Keys(p.unsaved))
	p.mu.Unlock()
	for _, ref := range refs {
		if err := p.save(ref); err != nil {
			p.config.Log.Error("a function's latest count or update is not stored", "function", ref, "error", err)
		}
	}
}
