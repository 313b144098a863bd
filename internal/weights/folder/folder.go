// Package folder finds a model's files among those on this machine, by the same rules as in a repository.
package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// A folder that is beyond these limits is not one model's, but perhaps a home directory.
const (
	maxDepth   = 3
	maxEntries = 10_000
)

// Resolve chooses the files that an engine for that format needs, or by what is there if the format is empty. The path
// names a model's folder, or a file in it. The returned fs.FS is that folder.
func Resolve(path string, format weights.Format) (weights.Manifest, fs.FS, error) {
	info, err := os.Stat(path)
	if err != nil {
		return weights.Manifest{}, nil, err
	}
	dir, asked, wanted := path, "", func(string) bool { return true }
	if !info.IsDir() {
		dir, asked = filepath.Split(path)
		switch extension := strings.ToLower(filepath.Ext(asked)); {
		case extension == ".gguf":
			// The folder may hold many models, so only the other parts of a split file belong to this one.
			wanted = func(name string) bool {
				return partNumber.ReplaceAllString(name, "") == partNumber.ReplaceAllString(asked, "")
			}
		case extension == ".safetensors" || asked == "config.json":
			// One safetensors file is no use without the others, and config.json.
			asked, format = "", cmp.Or(format, weights.Safetensors)
		default:
			return weights.Manifest{}, nil, errors.New("it is neither a .gguf file nor a .safetensors file; " +
				"name one of those or the model's folder, or link to the file under such a name")
		}
	}
	root := os.DirFS(filepath.Clean(dir))
	files, err := list(root, wanted)
	if err != nil {
		return weights.Manifest{}, nil, fmt.Errorf("%.200q cannot be listed: %w", dir, err)
	}
	manifest, err := weights.Choose(files, asked, format)
	return manifest, root, err
}

var partNumber = regexp.MustCompile(`-\d{5}-of-\d{5}`)

// list returns the wanted files, and enters only wanted folders. It follows links to files, as Hugging Face's cache has them.
func list(root fs.FS, wanted func(path string) bool) (files []weights.File, err error) {
	entries := 0
	err = fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if path == "." {
			return err
		}
		if err != nil || !wanted(path) || !weights.IsLocalPath(path) || entry.IsDir() && isSkipped(path) {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil // What cannot be read, such as lost+found, is no part of the model.
		}
		entries++
		if entries > maxEntries {
			return fmt.Errorf("it has more than %d entries; name the model's own folder", maxEntries)
		}
		if info, err := fs.Stat(root, path); err == nil && info.Mode().IsRegular() {
			files = append(files, weights.File{Path: path, Size: info.Size()})
		}
		return nil
	})
	return files, err
}

func isSkipped(dir string) bool {
	return strings.Count(dir, "/") >= maxDepth || strings.HasPrefix(filepath.Base(dir), ".")
}
