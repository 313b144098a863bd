package routing

import (
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Named gives the functions that ask for a model's name, its holder first. The caller must not change the list.
func (t *Table) Named(model string) []function.ModelName {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.named[model]
}

// ModelNames lists the names that are asked for, in order.
func (t *Table) ModelNames() []string {
	t.mu.RLock()
	models := slices.Collect(maps.Keys(t.named))
	t.mu.RUnlock()
	slices.Sort(models)
	return models
}

// setModelName makes new lists, since readers keep the old ones. The caller holds the table's lock.
func (t *Table) setModelName(p *pool, name function.ModelName) {
	old := p.modelName
	if name == old {
		return
	}
	p.modelName = name
	t.named[old.Model] = slices.DeleteFunc(slices.Clone(t.named[old.Model]), func(n function.ModelName) bool { return n == old })
	if len(t.named[old.Model]) == 0 {
		delete(t.named, old.Model)
	}
	if name.Model != "" {
		rivals := append(slices.Clone(t.named[name.Model]), name)
		slices.SortFunc(rivals, function.ModelName.Compare)
		t.named[name.Model] = rivals
	}
}
