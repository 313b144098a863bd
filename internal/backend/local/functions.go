package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Create stores a new function and starts its replicas.
func (p *Provider) Create(_ context.Context, f *function.Function) error {
	unfit := p.admit(f)
	return p.write(f.Ref, func(old *entry) (*record, error) {
		if old != nil {
			return nil, f.Exists()
		}
		return &record{Deployment: f.Deployment, Desired: f.First(), Created: time.Now().UTC()}, unfit
	})
}

// Update replaces a function.
func (p *Provider) Update(_ context.Context, f *function.Function) error {
	unfit := p.admit(f)
	return p.edit(f.Ref, func(r *record, old *entry) error {
		r.replace(old, f, f.After(old.Deployment, old.Desired))
		return unfit
	})
}

// replace puts a new version into a copy of the old one's record.
func (r *record) replace(old *entry, f *function.Function, desired function.Desired) {
	if old.function != nil && old.revision == old.ReadyRevision {
		r.Previous = &version{Deployment: old.Deployment, Deploys: old.Deploys}
	}
	if r.Deployment, r.Desired = f.Deployment, desired; f.Code(desired.Pushes, nil) != r.Profile.Code {
		r.Profile = v1.FunctionProfileStatus{}
	}
}

// Scale sets a function's count of replicas by hand.
func (p *Provider) Scale(_ context.Context, ref function.Ref, replicas int) error {
	return p.edit(ref, func(r *record, _ *entry) error {
		r.Count = function.ByHand(replicas, time.Now())
		return nil
	})
}

// Wake gives a function that is at zero its minimum count.
func (p *Provider) Wake(_ context.Context, ref function.Ref) error {
	return p.edit(ref, func(r *record, old *entry) error {
		if old.function != nil {
			r.Count = old.function.Woken(r.Count)
		}
		return nil
	})
}

// edit changes a copy of a function's record, and writes it.
func (p *Provider) edit(ref function.Ref, change func(r *record, old *entry) error) error {
	return p.write(ref, func(old *entry) (*record, error) {
		if old == nil {
			return nil, ref.NotFound()
		}
		r := old.record
		return &r, change(&r, old)
	})
}

// Delete removes a function. Its replicas finish their calls first.
func (p *Provider) Delete(_ context.Context, ref function.Ref) error {
	return p.write(ref, func(old *entry) (*record, error) {
		if old == nil {
			return nil, ref.NotFound()
		}
		return nil, nil
	})
}

// write puts a change on disk and then into effect. The change gives the new record, or nil to delete it.
func (p *Provider) write(ref function.Ref, change func(old *entry) (*record, error)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := cmp.Or(p.checkNamespace(ref.Namespace), p.checkUndamaged(ref)); err != nil {
		return err
	}
	r, err := change(p.functions[ref])
	if err != nil {
		return err
	}
	if r == nil {
		if err := removeDurably(p.store.path(ref)); err != nil {
			return fmt.Errorf("deleting %s: %w", ref, err)
		}
		p.forget(ref)
	} else {
		if err := p.store.save(*r); err != nil {
			return fmt.Errorf("storing %s: %w", ref, err)
		}
		e := p.newEntry(*r)
		if old := p.functions[ref]; old != nil {
			p.announceCount(ref, old.Count, r.Count)
			e.status = old.status
		}
		p.functions[ref] = e
	}
	p.reconcile()
	return nil
}

func (p *Provider) forget(ref function.Ref) {
	delete(p.functions, ref)
	p.journal(ref).close()
	delete(p.journals, ref)
	delete(p.images, ref)
	p.tagsChanged.Raise()
	p.config.Table.Remove(ref)
}

// checkUndamaged keeps a damaged file from being written over, until the user has moved it away.
func (p *Provider) checkUndamaged(ref function.Ref) error {
	e := p.functions[ref]
	if e == nil || !e.damaged {
		return nil
	}
	if _, err := os.Lstat(p.store.path(ref)); errors.Is(err, fs.ErrNotExist) {
		p.forget(ref)
		return nil
	}
	return refusal.New(http.StatusConflict, "%s", e.invalid)
}

// Get describes a function.
func (p *Provider) Get(_ context.Context, ref function.Ref) (types.FunctionStatus, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.functions[ref] == nil {
		return types.FunctionStatus{}, ref.NotFound()
	}
	return p.describe(p.functions[ref]), nil
}

// List describes a namespace's functions, by name.
func (p *Provider) List(_ context.Context, namespace string) ([]types.FunctionStatus, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var list []types.FunctionStatus
	for _, ref := range slices.SortedFunc(maps.Keys(p.functions), function.Ref.Compare) {
		if ref.Namespace == namespace {
			list = append(list, p.describe(p.functions[ref]))
		}
	}
	return list, nil
}

func (p *Provider) describe(e *entry) types.FunctionStatus {
	return function.Describe(e.Deployment, e.Created, e.status, uint64(p.config.Table.Load(e.ref()).Ended))
}
