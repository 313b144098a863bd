package local

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Create stores a new function and starts its replicas.
func (p *Provider) Create(_ context.Context, f *function.Function) error {
	admitErr := p.admit(f)
	return p.write(f.Ref, func(old *entry) (*record, error) {
		if old != nil {
			return nil, f.Exists()
		}
		return &record{Deployment: f.Deployment, Desired: f.InitialDesired(), Created: time.Now().UTC()}, admitErr
	})
}

// Update replaces a function.
func (p *Provider) Update(_ context.Context, f *function.Function) error {
	admitErr := p.admit(f)
	return p.edit(f.Ref, func(r *record, old *entry) error {
		r.replace(f, f.DesiredAfterDeploy(old.Deployment, old.Desired))
		return admitErr
	})
}

// Admit makes the checks of Create and Update, and stores nothing.
func (p *Provider) Admit(_ context.Context, f *function.Function) error { return p.admit(f) }

// replace puts a new version into a record, and drops a profile that was measured on other code.
func (r *record) replace(f *function.Function, desired function.Desired) {
	r.Deployment, r.Desired = f.Deployment, desired
	if f.CodeHash(desired.Pushes, nil) != r.Profile.Code {
		r.Profile = v1.FunctionProfileStatus{}
	}
}

// Scale sets a function's count of replicas by hand.
func (p *Provider) Scale(_ context.Context, ref function.Ref, replicas int) error {
	count := function.ByHand(replicas, time.Now())
	err := p.edit(ref, func(r *record, _ *entry) error {
		r.Count = count
		return nil
	})
	if _, byDisk := errors.AsType[diskError](err); byDisk && p.wakeByScale(ref, count) {
		p.sync()
		return nil
	}
	return err
}

// edit applies a change to a copy of an existing function's record, and stores the result.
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

// Get describes a function.
func (p *Provider) Get(_ context.Context, ref function.Ref) (types.FunctionStatus, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.functions[ref] == nil {
		return types.FunctionStatus{}, ref.NotFound()
	}
	return p.describe(p.functions[ref]), nil
}

// List describes a namespace's functions, sorted by name.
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
