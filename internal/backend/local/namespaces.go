package local

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// namespaceRecord is a namespace on disk, as namespaces/<name>.json. The default namespace needs none.
type namespaceRecord struct {
	Version int `json:"version"`
	types.FunctionNamespace
}

func (p *Provider) namespacePath(name string) string {
	return filepath.Join(p.config.State.Path, "namespaces", name+".json")
}

// loadNamespaces goes by the files' names alone, so that a damaged one takes no function down.
func (p *Provider) loadNamespaces() error {
	p.namespaces = map[string]bool{function.DefaultNamespace: true}
	entries, err := os.ReadDir(filepath.Dir(p.namespacePath("")))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if name, isRecord := strings.CutSuffix(entry.Name(), ".json"); isRecord && function.CheckName("name", name) == nil {
			p.namespaces[name] = true
		}
	}
	return err
}

func (p *Provider) readNamespace(name string) (types.FunctionNamespace, error) {
	var r namespaceRecord
	err := readVersioned(p.namespacePath(name), &r, &r.Version)
	if errors.Is(err, fs.ErrNotExist) {
		marked := map[string]string{function.NamespaceMark: "1"}
		return types.FunctionNamespace{Name: name, Labels: marked, Annotations: marked}, nil
	}
	if err != nil {
		return r.FunctionNamespace, refusal.New(http.StatusConflict, "%v", err)
	}
	return r.FunctionNamespace, nil
}

// CheckNamespace refuses a namespace that has not been created.
func (p *Provider) CheckNamespace(_ context.Context, name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.checkNamespace(name)
}

func (p *Provider) checkNamespace(name string) error {
	if !p.namespaces[name] {
		return refusal.NotFound("namespace %.80q is not one of this provider's; create it with faas-cli namespace create, or use %s",
			name, function.DefaultNamespace)
	}
	return nil
}

// ListNamespaces lists the namespaces, in order.
func (p *Provider) ListNamespaces(context.Context) ([]string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Keys(p.namespaces)), nil
}

// GetNamespace describes a namespace.
func (p *Provider) GetNamespace(_ context.Context, name string) (types.FunctionNamespace, error) {
	return p.readNamespace(name)
}

// CreateNamespace stores a new namespace.
func (p *Provider) CreateNamespace(_ context.Context, namespace types.FunctionNamespace) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.namespaces[namespace.Name] {
		return function.NamespaceExists(namespace.Name)
	}
	return p.saveNamespace(namespace)
}

// UpdateNamespace replaces a namespace's labels and annotations.
func (p *Provider) UpdateNamespace(_ context.Context, namespace types.FunctionNamespace) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, err := p.readNamespace(namespace.Name); err != nil {
		return err
	}
	return p.saveNamespace(namespace)
}

func (p *Provider) saveNamespace(namespace types.FunctionNamespace) error {
	if err := writeJSON(p.namespacePath(namespace.Name), namespaceRecord{Version: formatVersion, FunctionNamespace: namespace}); err != nil {
		return err
	}
	p.namespaces[namespace.Name] = true
	return nil
}

// DeleteNamespace removes a namespace's functions, groups and secrets, and last the namespace, so that a crash leaves none behind unseen.
func (p *Provider) DeleteNamespace(_ context.Context, name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.reconcile()
	refs := slices.DeleteFunc(slices.Collect(maps.Keys(p.functions)), func(ref function.Ref) bool { return ref.Namespace != name })
	_, err := p.readNamespace(name)
	for _, ref := range refs {
		err = cmp.Or(err, p.checkUndamaged(ref))
	}
	if err != nil {
		return err
	}
	for _, ref := range refs {
		if err := removeDurably(p.store.path(ref)); err != nil {
			return err
		}
		p.forget(ref)
	}
	if err := errors.Join(p.deleteGroupsIn(name), os.RemoveAll(filepath.Join(p.secrets.dir, name))); err != nil {
		return err
	}
	if err := removeDurably(p.namespacePath(name)); err != nil {
		return err
	}
	delete(p.namespaces, name)
	return nil
}
