package weights

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"
)

// Format is the file format of a model's weights, which decides the engines that can serve it.
type Format string

// The formats that an engine can serve.
const (
	GGUF        Format = "gguf"
	Safetensors Format = "safetensors"
)

// File is one file of a model.
type File struct {
	// Path is the file's place below the model's folder, with slashes.
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Checksum is "sha256:" or, for a Git blob's ID, "git:", followed by hexadecimal digits. It is empty where none is known.
	Checksum string `json:"checksum,omitempty"`
}

// Manifest lists the files of one model at one revision. It is made at a deploy, and stored with the function.
type Manifest struct {
	// Endpoint, Repo and Commit are set for a repository. Endpoint is the hub's base URL.
	Endpoint string `json:"endpoint,omitempty"`
	Repo     string `json:"repo,omitempty"`
	Commit   string `json:"commit,omitempty"`
	// URL is set for a single file. Version is then its ETag or its time of change, if its server gives one.
	URL     string `json:"url,omitempty"`
	Version string `json:"version,omitempty"`

	// Format is empty where the files are not of a format that an engine serves.
	Format Format `json:"format,omitempty"`
	Files  []File `json:"files,omitempty"`
	// Main is the path that a server is given: the first GGUF file, or the folder of config.json, which is empty for the top.
	Main string `json:"main,omitempty"`
	// Projector, where set, is the GGUF file with which the model reads images or sound.
	Projector string `json:"projector,omitempty"`
	// Others are the GGUF files that could have been chosen in the place of Main.
	Others []string `json:"others,omitempty"`
}

// Size adds up the files' sizes.
func (m *Manifest) Size() (bytes int64) {
	for _, file := range m.Files {
		bytes += file.Size
	}
	return bytes
}

// Name says which weights these are, for a person. It leaves out a URL's query, which may be a signature.
func (m *Manifest) Name() string {
	if m.Repo == "" {
		name, _, _ := strings.Cut(m.URL, "?")
		return name
	}
	return strings.TrimSuffix(fmt.Sprintf("hf://%s@%.7s/%s", m.Repo, m.Commit, m.Main), "/")
}

// ID identifies the files' names and contents, and names their folder in a store. Two manifests with the same files share
// it, wherever they come from, if every file has a checksum. A change to this hash would make every store fetch again.
func (m *Manifest) ID() string {
	digest := sha256.New()
	for _, file := range slices.SortedFunc(slices.Values(m.Files), func(a, b File) int { return strings.Compare(a.Path, b.Path) }) {
		fmt.Fprintf(digest, "%q %d %q\n", file.Path, file.Size, file.Checksum)
		if file.Checksum == "" {
			fmt.Fprintf(digest, "%q\n", []string{m.Endpoint, m.Repo, m.Commit, m.URL, m.Version})
		}
	}
	return fmt.Sprintf("%.16x", digest.Sum(nil))
}

// Check refuses a manifest that has no files, or whose files could not all be written below one folder.
func (m *Manifest) Check() error {
	if len(m.Files) == 0 {
		return errors.New("it lists no file")
	}
	for _, file := range m.Files {
		if !IsLocalPath(file.Path) || file.Size < 0 {
			return fmt.Errorf("it lists %.200q, which is not a file within the model's folder", file.Path)
		}
	}
	return nil
}

// IsLocalPath tells whether a path with slashes names something strictly below a folder, and has no control characters.
// It must also be short enough to leave room for that folder within the 4,096 bytes that Linux allows a path.
func IsLocalPath(path string) bool {
	const maxLength = 1024
	return len(path) <= maxLength && fs.ValidPath(path) && path != "." &&
		!strings.Contains(path, `\`) && !strings.ContainsFunc(path, unicode.IsControl)
}

// CacheFolder is the folder of a function's cache claim that holds fetched weights in a cluster, each below its ID.
const CacheFolder = "weights"
