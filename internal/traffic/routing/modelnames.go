package routing

import (
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// ModelClaims returns the claims of all functions to an OpenAI model name. The first claim is that of the name's owner.
// The caller must not change the list.
func (t *Table) ModelClaims(model string) []function.ModelName {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.modelClaims[model]
}

// ModelNames returns the OpenAI model names that any function claims, sorted.
func (t *Table) ModelNames() []string {
	t.mu.RLock()
	models := slices.Collect(maps.Keys(t.modelClaims))
	t.mu.RUnlock()
	slices.Sort(models)
	return models
}

// ClaimsOf returns a function's claims to model names. The caller must not change the list.
func (t *Table) ClaimsOf(ref function.Ref) []function.ModelName {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if p := t.pools[ref]; p != nil {
		return p.modelNames
	}
	return nil
}

// ModelServer reports whether a function has a model name or runs a known engine, and how it reports a stream's tokens.
func (t *Table) ModelServer(ref function.Ref) (streams engine.StreamUsage, isModelServer bool) {
	if p := t.pool(ref); p != nil {
		p.mu.Lock()
		streams = p.settings.StreamUsage
		p.mu.Unlock()
	}
	return streams, streams != engine.StreamUsage{} || len(t.ClaimsOf(ref)) > 0
}

// Status returns a function's status, or the zero value if the function is not in the table.
func (t *Table) Status(ref function.Ref) function.Status {
	p := t.pool(ref)
	if p == nil {
		return function.Status{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

// setModelNames replaces a function's claims to model names. It copies each list that it changes, because readers keep
// the old lists without a lock. The caller holds the table's lock.
func (t *Table) setModelNames(p *pool, names []function.ModelName) {
	for _, old := range p.modelNames {
		isOld := func(claim function.ModelName) bool { return claim == old }
		t.modelClaims[old.Model] = slices.DeleteFunc(slices.Clone(t.modelClaims[old.Model]), isOld)
		if len(t.modelClaims[old.Model]) == 0 {
			delete(t.modelClaims, old.Model)
		}
	}
	p.modelNames = names
	for _, name := range names {
		claims := append(slices.Clone(t.modelClaims[name.Model]), name)
		slices.SortFunc(claims, function.ModelName.Compare)
		t.modelClaims[name.Model] = claims
	}
}
