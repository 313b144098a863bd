package function

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// The annotations that give a function its folders, and where a container finds those.
const (
	KeyModel = "faas-slice/model"
	KeyCache = "faas-slice/cache"

	ModelPath = "/var/faas-slice/model"
	CachePath = "/var/faas-slice/cache"

	envModelDir = "FAAS_SLICE_MODEL_DIR"
	envCacheDir = "FAAS_SLICE_CACHE_DIR"
)

var folderVariables = []string{envModelDir, envCacheDir}

// Folder is a function's weights or its cache.
type Folder struct {
	// Key is the annotation that asks for it.
	Key string
	// Claim is empty on one machine. Path is within the claim, or else leads below --model-root; a cache there has none.
	Claim, Path string
}

// Folders lists those that the server has.
func (s *Server) Folders() []*Folder {
	return slices.DeleteFunc([]*Folder{s.Model, s.Cache}, func(folder *Folder) bool { return folder == nil })
}

// FolderEnv gives the variables that tell the server where its folders are. The function's own variables come after them.
func (s *Server) FolderEnv(model, cache string) map[string]string {
	env := map[string]string{}
	if s.Model != nil {
		env[envModelDir] = model
	}
	if s.Cache != nil {
		// Hugging Face's libraries, PyTorch, vLLM and llama.cpp all download to below XDG_CACHE_HOME.
		env[envCacheDir], env["XDG_CACHE_HOME"] = cache, cache
	}
	return env
}

// CheckFolders refuses a folder that is written for the other back end.
func (s *Server) CheckFolders(oneMachine bool) error {
	for _, folder := range s.Folders() {
		switch {
		case oneMachine && folder.Claim != "":
			instead := map[string]string{KeyModel: "a folder's path below --model-root", KeyCache: "true"}
			return refusal.Invalid("%s: one machine has no claims; write %s", folder.Key, instead[folder.Key])
		case !oneMachine && folder.Claim == "":
			return refusal.Invalid("%s: in a cluster it is on a PersistentVolumeClaim; write pvc://CLAIM or pvc://CLAIM/PATH", folder.Key)
		}
	}
	return nil
}

func (f *Function) readFolders() error {
	var modelErr, cacheErr error
	f.Server.Model, modelErr = readFolder(KeyModel, (*f.Deployment.Annotations)[KeyModel])
	f.Server.Cache, cacheErr = readFolder(KeyCache, (*f.Deployment.Annotations)[KeyCache])
	return cmp.Or(modelErr, cacheErr)
}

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
	case key == KeyModel && hasScheme:
		return nil, refusal.Invalid("%s: nothing is downloaded from %.20s://; write pvc://CLAIM/PATH or a folder below --model-root, "+
			"or let the server download to its %s", key, scheme, KeyCache)
	case key == KeyModel:
		return &Folder{Key: key, Path: text}, nil
	}
	var wanted bool
	if readSwitch(map[string]string{key: text}, key, &wanted) != nil {
		return nil, refusal.Invalid("%s: %.80q is not a cache; write pvc://CLAIM in a cluster, and true on one machine", key, text)
	} else if !wanted {
		return nil, nil
	}
	return &Folder{Key: key}, nil
}
