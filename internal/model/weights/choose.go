package weights

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// MaxFiles is the most files of one model. Their list is stored in an annotation, which Kubernetes bounds.
const MaxFiles = 1000

// Choose picks, from the listing of a repository or a folder, the files that a server needs. Paths stay as they are listed.
//
// asked is empty, or names a file, a folder or a quantisation. format is the one that the engine reads. Where it is empty,
// GGUF is preferred to safetensors, and a listing with neither gives all that some server could need. Errors are refusals
// that speak of the repository as "it".
func Choose(files []File, asked string, format Format) (Manifest, error) {
	all := newListing(files)
	if len(all) == 0 {
		return Manifest{}, refusal.Invalid("it has no files; check its name and its revision")
	}
	m, err := all.choose(strings.Trim(asked, "/"), format)
	if err != nil {
		return Manifest{}, err
	}
	if len(m.Files) > MaxFiles {
		return Manifest{}, refusal.Invalid("it has %d files to fetch, and the limit is %d; add the folder or the file that you need to its name",
			len(m.Files), MaxFiles)
	}
	m.Files = newListing(m.Files)
	return m, nil
}

// listing holds files in the order of their paths, each once.
type listing []File

// newListing leaves out hidden files, and names that could not be written below a folder.
func newListing(files []File) listing {
	l := listing(files).where(func(file File) bool {
		return IsLocalPath(file.Path) && file.Size >= 0 && !strings.Contains("/"+file.Path, "/.")
	})
	slices.SortStableFunc(l, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(l, func(a, b File) bool { return a.Path == b.Path })
}

func (l listing) where(keep func(File) bool) (kept listing) {
	for _, file := range l {
		if keep(file) {
			kept = append(kept, file)
		}
	}
	return kept
}

func (l listing) find(name string) (File, bool) {
	i, found := slices.BinarySearchFunc(l, name, func(file File, name string) int { return strings.Compare(file.Path, name) })
	if !found {
		return File{}, false
	}
	return l[i], true
}

func (l listing) has(name string) bool {
	_, found := l.find(name)
	return found
}

// below returns the files at any depth in a folder. The top folder is "".
func (l listing) below(folder string) listing {
	return l.where(func(file File) bool { return folder == "" || strings.HasPrefix(file.Path, folder+"/") })
}

// in returns the files that are directly in a folder.
func (l listing) in(folder string) listing {
	return l.where(func(file File) bool { return folderOf(file.Path) == folder })
}

func (l listing) paths() (paths []string) {
	for _, file := range l {
		paths = append(paths, file.Path)
	}
	return paths
}

func folderOf(name string) string {
	folder, _ := path.Split(name)
	return strings.TrimSuffix(folder, "/")
}

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

func (l listing) choose(asked string, format Format) (Manifest, error) {
	if file, found := l.find(asked); found {
		return l.chooseFile(file, format)
	}
	scope := l.below(asked)
	if len(scope) == 0 {
		return l.chooseQuantisation(asked, format)
	}
	if models := scope.ggufModels(); len(models) > 0 && format != Safetensors {
		return l.ggufManifest(models)
	}
	folders := scope.safetensorsFolders()
	switch {
	case format == GGUF:
		return Manifest{}, scope.lacks(GGUF)
	case slices.Contains(folders, asked):
		return l.safetensorsManifest(asked, ""), nil
	case len(folders) == 1 && !l.has(path.Join(asked, pipelineIndex)):
		return l.safetensorsManifest(folders[0], ""), nil
	case format == "":
		return scope.generalManifest(asked)
	case len(folders) > 0:
		return Manifest{}, refusal.Invalid("it has models only in the folders %s; add one of them to its name", some(folders))
	}
	return Manifest{}, scope.lacks(Safetensors)
}

func (l listing) chooseFile(file File, format Format) (Manifest, error) {
	folder := folderOf(file.Path)
	isGGUF := hasExtension(file.Path, ".gguf")
	isOfModel := (isSafetensors(file) || isModelConfig(file)) && slices.Contains(l.safetensorsFolders(), folder)
	switch {
	case isGGUF && format != Safetensors:
		return l.chooseGGUFFile(file, format)
	case isOfModel && format != GGUF:
		return l.safetensorsManifest(folder, file.Path), nil
	case format == "":
		return Manifest{Files: []File{file}, Main: file.Path}, nil
	case format == GGUF:
		return Manifest{}, refusal.Invalid("%s is not a GGUF file, which this engine needs; %s", file.Path, l.offer())
	}
	return Manifest{}, refusal.Invalid("%s is not one of a model's safetensors with a config.json, which this engine needs; %s",
		file.Path, l.offer())
}

// lacks is the refusal for a listing that has no model in the engine's format.
func (l listing) lacks(format Format) error {
	if format == GGUF {
		return refusal.Invalid("it has no GGUF file, which this engine needs; %s, or name a repository of GGUF files, "+
			"which usually ends in -GGUF", l.offer())
	}
	return refusal.Invalid("it has no safetensors with a config.json, which this engine needs; %s, or name a repository that has them",
		l.offer())
}

// offer says what a listing has, and how that can be served.
func (l listing) offer() string {
	if models := l.ggufModels(); len(models) > 0 {
		return fmt.Sprintf("it has %s: serve one with the engine llama.cpp", some(firstParts(models)))
	}
	if len(l.safetensorsFolders()) > 0 {
		return "it has safetensors: serve them with the engine vllm or sglang"
	}
	largest := slices.Clone(l)
	slices.SortStableFunc(largest, func(a, b File) int { return cmp.Compare(b.Size, a.Size) })
	return fmt.Sprintf("it has %s: serve them with an image of your own and no engine", some(largest.paths()))
}

// some shortens a list of names for a refusal.
func some(names []string) string { return firstNames(names, 8) }

// ListNames joins names for a person to choose from. It gives the first 30, and counts the rest.
func ListNames(names []string) string { return firstNames(names, 30) }

func firstNames(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
