package local

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// groupRecord is a declared group on disk, as groups/<namespace>/<name>.json.
type groupRecord struct {
	Version int                  `json:"version"`
	Spec    v1.FunctionGroupSpec `json:"spec"`
}

func (p *Provider) groupStore() store {
	return store{dir: filepath.Join(p.config.State.Path, "groups")}
}

func (p *Provider) loadGroups() error {
	refs, err := p.groupStore().list()
	for _, ref := range refs {
		if object, err := p.readGroup(ref); err == nil {
			p.groups = append(p.groups, object)
		} else {
			p.config.Log.Error("a stored group is not used", "error", err)
		}
	}
	return err
}

func (p *Provider) readGroup(ref function.Ref) (object v1.FunctionGroup, err error) {
	var r groupRecord
	if err := readVersioned(p.groupStore().path(ref), &r, &r.Version); err != nil {
		return object, refusal.New(http.StatusConflict, "%v", err)
	}
	object.Name, object.Namespace, object.Spec = ref.Name, ref.Namespace, r.Spec
	return object, nil
}

// ListGroups gives a namespace's groups, and the dependencies of all functions.
func (p *Provider) ListGroups(_ context.Context, namespace string) ([]v1.FunctionGroup, group.Calls, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls := group.Calls{}
	for ref, e := range p.functions {
		if e.function != nil && len(e.function.Dependencies) > 0 {
			calls[ref] = e.function.Dependencies
		}
	}
	inOtherNamespace := func(g v1.FunctionGroup) bool { return g.Namespace != namespace }
	return slices.DeleteFunc(slices.Clone(p.groups), inOtherNamespace), calls, nil
}

// PutGroup stores a group. It never writes over a file that it cannot read.
func (p *Provider) PutGroup(_ context.Context, object v1.FunctionGroup) error {
	ref := group.RefOf(&object)
	path := p.groupStore().path(ref)
	defer p.sync()
	defer p.files.lock(ref.Namespace, path)()
	if _, err := os.Lstat(path); err == nil {
		if _, err := p.readGroup(ref); err != nil {
			return err
		}
	}
	err := writeJSON(path, groupRecord{Version: formatVersion, Spec: object.Spec})
	if tookEffect(err) {
		p.editGroups(func() {
			if i := slices.IndexFunc(p.groups, declaredAs(ref)); i >= 0 {
				p.groups[i].Spec = object.Spec
			} else {
				p.groups = append(p.groups, object)
			}
		})
	}
	return p.disk.wrote("the group "+ref.String(), err)
}

// DeleteGroup removes a declared group, and leaves its functions alone.
func (p *Provider) DeleteGroup(_ context.Context, ref function.Ref) error {
	path := p.groupStore().path(ref)
	defer p.sync()
	defer p.files.lock(ref.Namespace, path)()
	p.mu.Lock()
	exists := slices.ContainsFunc(p.groups, declaredAs(ref))
	p.mu.Unlock()
	if !exists {
		return group.NotFound(ref)
	}
	err := removeDurably(path)
	if tookEffect(err) {
		p.editGroups(func() { p.groups = slices.DeleteFunc(p.groups, declaredAs(ref)) })
	}
	return p.disk.removed("the group "+ref.String(), err)
}

// declaredAs returns a predicate for the group that a user declared under this name. It does not match a group that was
// derived from the functions' dependencies.
func declaredAs(ref function.Ref) func(v1.FunctionGroup) bool {
	return func(g v1.FunctionGroup) bool { return group.RefOf(&g) == ref && !group.Derived(&g) }
}

// editGroups changes the groups in memory, and keeps a pass that is under way from putting the old ones back.
func (p *Provider) editGroups(edit func()) {
	p.update(func() {
		edit()
		p.groupEdits++
	})
}

// deleteGroupsIn removes all of a namespace's groups. The caller has locked the namespace's files.
func (p *Provider) deleteGroupsIn(namespace string) error {
	if err := os.RemoveAll(filepath.Join(p.groupStore().dir, namespace)); err != nil {
		return err
	}
	p.editGroups(func() {
		p.groups = slices.DeleteFunc(p.groups, func(g v1.FunctionGroup) bool { return g.Namespace == namespace })
	})
	return nil
}
