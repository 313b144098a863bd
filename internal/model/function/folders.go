package function

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// KeyModel and KeyCache are the annotations that give a function a folder of model weights and a cache folder.
// ModelPath and CachePath are where those folders are mounted in a container.
const (
	KeyModel = "faas-slice/model"
	KeyCache = "faas-slice/cache"
	// KeyWeights is on a pod whose weights were fetched, and has their ID.
	KeyWeights = "faas-slice/weights"

	ModelPath = "/var/faas-slice/model"
	CachePath = "/var/faas-slice/cache"

	envModelDir = "FAAS_SLICE_MODEL_DIR"
	envCacheDir = "FAAS_SLICE_CACHE_DIR"
)

var folderVariables = []string{envModelDir, envCacheDir}

// Folder is a directory that is given to a function's replicas, with either its model weights or its cache.
type Folder struct {
	// Key is the annotation that asks for the folder: KeyModel or KeyCache.
	Key string
	// Claim is the PersistentVolumeClaim that has the folder. It is empty on one machine.
	Claim string
	// Path is the folder's path within the claim. On one machine it is a model's path below --model-root, and empty for
	// a cache and for fetched weights.
	Path string
	// Anywhere says that Path was written as a file:// URL, and so need not be below --model-root.
	Anywhere bool
}

// SplitGGUF returns the folder's path and, if that ends in the name of a GGUF file, the two apart.
func (f *Folder) SplitGGUF() (dir, file string) {
	if !strings.EqualFold(path.Ext(f.Path), ".gguf") {
		return f.Path, ""
	}
	dir, file = path.Split(f.Path)
	return strings.TrimSuffix(dir, "/"), file
}

// Folders returns the server's model folder and cache folder, leaving out any that it does not have.
func (s *Server) Folders() []*Folder {
	return slices.DeleteFunc([]*Folder{s.Model, s.Cache}, func(folder *Folder) bool { return folder == nil })
}

// FolderEnv returns the variables that tell the server the paths of its folders. The function's own variables override
// these.
func (s *Server) FolderEnv(model, cache string) map[string]string {
	env := map[string]string{}
	if s.Model != nil {
		env[envModelDir] = model
	}
	if s.Cache != nil {
		// Hugging Face's libraries, PyTorch, vLLM and llama.cpp all keep their downloads below XDG_CACHE_HOME.
		env[envCacheDir], env["XDG_CACHE_HOME"] = cache, cache
	}
	return env
}

// CheckFolders refuses a folder that is written for the other back end: a claim on one machine, or a plain path in a
// cluster.
func (s *Server) CheckFolders(oneMachine bool) error {
	if s.Weights != nil && !oneMachine && (s.Cache == nil || s.Cache.Claim == "") {
		return refusal.Invalid("%s: in a cluster the weights are fetched to the function's cache; set %s: pvc://CLAIM", KeyModel, KeyCache)
	}
	for _, folder := range s.Folders() {
		switch {
		case oneMachine && folder.Claim != "":
			instead := map[string]string{KeyModel: "a folder's path below --model-root", KeyCache: "true"}
			return refusal.Invalid("%s: one machine has no claims; write %s", folder.Key, instead[folder.Key])
		case !oneMachine && folder.Claim == "":
			return refusal.Invalid("%s: in a cluster it is on a PersistentVolumeClaim; "+
				"write pvc://CLAIM or pvc://CLAIM/PATH", folder.Key)
		}
	}
	return nil
}

func (f *Function) readFolders() error {
	s := &f.Server
	var modelErr, cacheErr error
	s.Cache, cacheErr = readFolder(KeyCache, (*f.Deployment.Annotations)[KeyCache])
	if f.Defaults == nil || f.Defaults.Weights == nil {
		s.Model, modelErr = readFolder(KeyModel, (*f.Deployment.Annotations)[KeyModel])
		// An engine is given the file's name, and the other parts of a split file must be mounted with it.
		if f.Defaults != nil && s.Model != nil && s.Model.Claim != "" {
			s.Model.Path, _ = s.Model.SplitGGUF()
		}
		return cmp.Or(modelErr, cacheErr)
	}
	s.Weights, s.Model = f.Defaults.Weights, &Folder{Key: KeyModel}
	if s.Cache != nil && s.Cache.Claim != "" {
		// The folder's key is the cache's, since that is where the user has named the claim.
		s.Model = &Folder{Key: KeyCache, Claim: s.Cache.Claim, Path: path.Join(s.Cache.Path, weights.CacheFolder, s.Weights.ID())}
	}
	return cacheErr
}

// readFolder parses the value of the annotation key. It returns nil if the value asks for no folder.
func readFolder(key, text string) (*Folder, error) {
	text = strings.TrimSpace(text)
	scheme, rest, hasScheme := strings.Cut(text, "://")
	switch {
	case text == "":
		return nil, nil
	case strings.ContainsRune(text, 0):
		return nil, refusal.Invalid("%s: it holds a NUL byte, which no path can; remove it", key)
	case hasScheme && strings.EqualFold(scheme, "pvc"):
		claim, within, _ := strings.Cut(rest, "/")
		if slices.Contains(strings.Split(within, "/"), "..") {
			return nil, refusal.Invalid("%s: %.200q may leave its claim; write the path without ..", key, text)
		}
		return &Folder{Key: key, Claim: claim, Path: path.Clean("/" + within)[1:]}, CheckObjectName(key, claim)
	case key == KeyModel && strings.EqualFold(scheme, "file") && path.IsAbs(rest):
		return &Folder{Key: key, Path: rest, Anywhere: true}, nil
	case key == KeyModel && hasScheme:
		return nil, refusal.Invalid("%s: nothing is read from %.20s://; "+
			"write hf://ORG/REPO, an http(s) URL, pvc://CLAIM/PATH, file:///PATH or a folder below --model-root", key, scheme)
	case key == KeyModel:
		return &Folder{Key: key, Path: text}, nil
	}
	var wanted bool
	if readBool(map[string]string{key: text}, key, &wanted) != nil {
		return nil, refusal.Invalid("%s: %.80q is not a cache; write pvc://CLAIM in a cluster, and true on one machine",
			key, text)
	}
	if !wanted {
		return nil, nil
	}
	return &Folder{Key: key}, nil
}
