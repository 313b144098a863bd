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

// loadNamespaces learns the namespaces from their files' names. It does not read the files, so that a damaged file does
// not stop the namespace's functions.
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

// readNamespace reads a namespace's file. A namespace that has no file, such as the default one, gets the standard
// label and annotation.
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
		return refusal.Public(http.StatusNotFound, "namespace %.80q is not one of this provider's; "+
			"create it with faas-cli namespace create, or use %s",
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
func (p *Provider) CreateNamespace(ctx context.Context, namespace types.FunctionNamespace) error {
	defer p.files.lock(namespace.Name, p.namespacePath(namespace.Name))()
	if p.CheckNamespace(ctx, namespace.Name) == nil {
		return function.NamespaceExists(namespace.Name)
	}
	return p.saveNamespace(namespace)
}

// UpdateNamespace replaces a namespace's labels and annotations.
func (p *Provider) UpdateNamespace(ctx context.Context, namespace types.FunctionNamespace) error {
	defer p.files.lock(namespace.Name, p.namespacePath(namespace.Name))()
	if err := p.CheckNamespace(ctx, namespace.Name); err != nil {
		return err // The namespace was deleted while this request waited.
	}
	if _, err := p.readNamespace(namespace.Name); err != nil {
		return err
	}
	return p.saveNamespace(namespace)
}

func (p *Provider) saveNamespace(namespace types.FunctionNamespace) error {
	r := namespaceRecord{Version: formatVersion, FunctionNamespace: namespace}
	err := writeJSON(p.namespacePath(namespace.Name), r)
	if tookEffect(err) {
		p.update(func() { p.namespaces[namespace.Name] = true })
	}
	return p.disk.wrote("the namespace "+namespace.Name, err)
}

// DeleteNamespace removes a namespace's functions, groups and secrets. It removes the namespace itself last, so that
// a crash leaves none of them behind where no request can see them.
func (p *Provider) DeleteNamespace(_ context.Context, name string) error {
	defer p.sync()
	defer p.files.lockNamespace(name)()
	_, unreadable := p.readNamespace(name)
	refs, err := p.functionsToDelete(name)
	if err := cmp.Or(unreadable, err); err != nil {
		return err
	}
	for _, ref := range refs {
		if err := p.removeFunction(ref); err != nil {
			return err
		}
	}
	if err := errors.Join(p.deleteGroupsIn(name), os.RemoveAll(filepath.Join(p.secrets.dir, name))); err != nil {
		return p.disk.removed("the namespace "+name, err)
	}
	err = removeDurably(p.namespacePath(name))
	if tookEffect(err) {
		p.update(func() { delete(p.namespaces, name) })
	}
	return p.disk.removed("the namespace "+name, err)
}

// functionsToDelete lists a namespace's functions. It returns an error if any of them has a damaged file.
func (p *Provider) functionsToDelete(namespace string) (refs []function.Ref, err error) {
	p.mu.Lock()
	for ref := range p.functions {
		if ref.Namespace == namespace {
			refs = append(refs, ref)
		}
	}
	p.mu.Unlock()
	for _, ref := range refs {
		p.forgetMovedAway(ref)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, ref := range refs {
		err = cmp.Or(err, p.checkUndamaged(ref))
	}
	return refs, err
}
