package local

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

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
	model, root := f.Server.Model, p.config.ModelRoot
	if model == nil {
		return "", nil
	}
	refuse := func(why string, args ...any) (string, error) {
		return "", refusal.Invalid("%s: %.200q %s", function.KeyModel, model.Path, fmt.Sprintf(why, args...))
	}
	if root == "" {
		return refuse("is not below --model-root, as there is none; " +
			"start the provider with --model-root and the folder that holds your models")
	}
	written := filepath.Clean(model.Path)
	if !filepath.IsAbs(written) {
		written = filepath.Join(root, written)
	}
	realRoot, rootErr := filepath.EvalSymlinks(root)
	dir, err := filepath.EvalSymlinks(written)
	// A path outside the root is refused whether or not it exists, so that a deploy cannot be used to probe for files.
	if !isWithin(root, written) && !isWithin(realRoot, written) || err == nil && !isWithin(realRoot, dir) {
		return refuse("leaves --model-root, which is %s; name a folder below that, with no link out of it", root)
	}
	switch info, statErr := os.Stat(dir); {
	case errors.Is(err, os.ErrNotExist):
		return refuse("does not exist below --model-root, which is %s; put the weights there first", root)
	case cmp.Or(rootErr, err, statErr) != nil:
		return refuse("cannot be read: %v", cmp.Or(rootErr, err, statErr))
	case !info.IsDir():
		return refuse("is a file; name its folder, and the file in %s", function.KeyArgs)
	case !f.OnHost() && strings.Contains(dir, ":"):
		return refuse("has a colon in its path, which a container engine cannot mount; rename it")
	}
	return dir, nil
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
