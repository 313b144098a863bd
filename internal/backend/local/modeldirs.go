package local

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// CheckModelRoot checks that the folder given with --model-root is readable, and returns its absolute path for
// Config.ModelRoot.
func CheckModelRoot(root string) (string, error) {
	if root == "" {
		return "", nil
	}
	if _, err := os.ReadDir(root); err != nil {
		return "", fmt.Errorf("--model-root: %w; name a folder that the provider can read", err)
	}
	return filepath.Abs(root)
}

// modelDir returns the folder of a function's model weights with symbolic links resolved, or "" if the function names
// none. It is called again at each start of a replica, because a link may have changed since the deploy.
func (p *Provider) modelDir(f *function.Function) (string, error) {
	model := f.Server.Model
	if model == nil {
		return "", nil
	}
	if f.Server.Weights != nil {
		return p.weightsDir(f.Server.Weights), nil
	}
	dir, err := p.findModel(model)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		if f.Defaults == nil {
			return "", refuseModel(model, "is a file; name its folder, and the file in %s, or set %s", function.KeyArgs, function.KeyEngine)
		}
		dir = filepath.Dir(dir)
	}
	if !f.OnHost() && strings.Contains(dir, ":") {
		return "", refuseModel(model, "has a colon in its path, which a container engine cannot mount; rename it")
	}
	return dir, nil
}

// findModel returns the folder or the file that a function names as its model. Links are resolved but for one that is the
// file itself, since the file's name and its neighbours matter to an engine.
func (p *Provider) findModel(model *function.Folder) (string, error) {
	written := filepath.Clean(model.Path)
	if !filepath.IsAbs(written) {
		written = filepath.Join(p.config.ModelRoot, written)
	}
	resolved, err := p.resolveModelPath(model, written)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(resolved); err != nil {
		return "", refuseModel(model, "cannot be read: %v", err)
	} else if info.IsDir() {
		return resolved, nil
	}
	dir, err := p.resolveModelPath(model, filepath.Dir(written))
	return filepath.Join(dir, filepath.Base(written)), err
}

// resolveModelPath resolves the links in an absolute path of a function's model, and refuses one that leaves --model-root.
// A file:// URL may lead anywhere if host processes are allowed, since one of those could read the same files.
func (p *Provider) resolveModelPath(model *function.Folder, written string) (string, error) {
	root := p.config.ModelRoot
	resolved, err := filepath.EvalSymlinks(written)
	if model.Anywhere && p.config.AllowHost {
		if err != nil {
			return "", refuseModel(model, "cannot be read on the provider's machine: %v", err)
		}
		return resolved, nil
	}
	if root == "" {
		return "", refuseModel(model, "is not below --model-root, as there is none; "+
			"start the provider with --model-root and the folder that holds your models, or write file:///PATH or hf://ORG/REPO")
	}
	realRoot, rootErr := filepath.EvalSymlinks(root)
	switch {
	// A path outside the root is refused whether or not it exists, so that a deploy cannot be used to probe for files.
	case !isWithin(root, written) && !isWithin(realRoot, written) || err == nil && !isWithin(realRoot, resolved):
		return "", refuseModel(model, "leaves --model-root, which is %s; name a folder below that, with no link out of it", root)
	case errors.Is(err, os.ErrNotExist):
		return "", refuseModel(model, "does not exist below --model-root, which is %s; put the weights there first", root)
	case cmp.Or(rootErr, err) != nil:
		return "", refuseModel(model, "cannot be read: %v", cmp.Or(rootErr, err))
	}
	return resolved, nil
}

func refuseModel(model *function.Folder, why string, args ...any) error {
	return refusal.Invalid("%s: %.200q %s", function.KeyModel, model.Path, fmt.Sprintf(why, args...))
}

// modelMounts returns what a container is given of its model's folder, which modelDir has returned. An engine gets only
// the files that it needs, each with its links resolved. The folder may be a home directory, or a snapshot in Hugging
// Face's cache, whose links lead out of it.
func (p *Provider) modelMounts(f *function.Function, dir string) (mounts []container.Mount, err error) {
	if dir == "" {
		return nil, nil
	}
	if f.Defaults == nil || len(f.Defaults.Files) == 0 {
		return []container.Mount{{From: dir, To: function.ModelPath, ReadOnly: true, KeepLabels: true}}, nil
	}
	for _, name := range f.Defaults.Files {
		file, err := p.resolveModelPath(f.Server.Model, filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if strings.Contains(file+name, ":") {
			return nil, refuseModel(f.Server.Model, "has the file %.200q, whose colon a container engine cannot mount; rename it", file)
		}
		mounts = append(mounts, container.Mount{From: file, To: filepath.Join(function.ModelPath, name), ReadOnly: true, KeepLabels: true})
	}
	return mounts, nil
}

func isWithin(root, path string) bool {
	below, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(below)
}

// cacheDir creates a function's cache folder and returns its path, or "" if the function has no cache. Any UID in the
// container can write to the folder, which is safe because only the provider's user can enter its parent. A temporary
// copy made for profiling shares the cache of its original. Where the disk has no room for a new cache, the instance
// gets one in its temporary folder.
func (p *Provider) cacheDir(f *function.Function, scratch string) (string, error) {
	if f.Server.Cache == nil {
		return "", nil
	}
	owner := cmp.Or((*f.Deployment.Annotations)[function.KeyCopyOf], f.Name)
	dir := filepath.Join(p.config.State.Path, "caches", f.Namespace, owner)
	err := makeWritableByAll(dir)
	if takesNoWrites(err) {
		p.config.Log.Warn("a replica's cache lasts only as long as its process", "function", f.Ref, "error", err)
		dir = filepath.Join(scratch, "cache")
		err = makeWritableByAll(dir)
	}
	return dir, err
}

// makeWritableByAll creates a folder. It changes nothing if the folder is as it should be, and so works on a read-only disk.
func makeWritableByAll(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() && info.Mode().Perm() == 0o777 {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.Chmod(dir, 0o777)
}
