// Package run turns a model's name into an ordinary function, and deploys that through package apply.
package run

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// Model is what the user has named. Either its Source or its Path is set.
type Model struct {
	// Text is the value of the annotation faas-slice/model.
	Text   string
	Source *weights.Source
	// Path is the absolute path of a file or a folder.
	Path string
}

const howToNameAModel = "write hf://ORG/REPO, a GGUF file's URL, or the path of a file or a folder"

// ParseModel reads a model's name. A path that exists wins over a repository that is spelt the same.
func ParseModel(text string) (Model, error) {
	if !utf8.ValidString(text) || strings.ContainsFunc(strings.TrimSpace(text), unicode.IsControl) {
		return Model{}, fmt.Errorf("%.200q has a character that is not text; %s", text, howToNameAModel)
	}
	text = strings.TrimSpace(text)
	switch scheme, rest, hasScheme := strings.Cut(text, "://"); {
	case text == "":
		return Model{}, errors.New("the model's name is empty; " + howToNameAModel)
	case hasScheme && strings.EqualFold(scheme, "file"):
		return localModel(rest)
	case hasScheme && strings.EqualFold(scheme, "hf"):
		return hubModel(rest)
	case weights.IsRemote(text):
		if name, isHub := nameOnHub(text); isHub {
			return hubModel(name)
		}
		return remoteModel(text)
	case hasScheme:
		return Model{}, fmt.Errorf("no model is read from %.20s://; %s", scheme, howToNameAModel)
	}
	if _, err := os.Lstat(text); !errors.Is(err, fs.ErrNotExist) || looksLikePath(text) {
		return localModel(text)
	}
	if name, isHub := nameOnHub("https://" + text); isHub {
		return hubModel(name)
	}
	return hubModel(text)
}

// looksLikePath keeps a misspelt path from being sent to the hub as a repository's name.
func looksLikePath(text string) bool {
	extension := strings.ToLower(path.Ext(text))
	isFile := strings.Count(text, "/") < 2 && (extension == ".gguf" || extension == ".safetensors")
	return isFile || !strings.Contains(text, "/") || strings.ContainsAny(text[:1], "./~")
}

func localModel(name string) (Model, error) {
	absolute, err := filepath.Abs(name)
	if err == nil {
		_, err = os.Stat(absolute)
	}
	if about, ok := errors.AsType[*fs.PathError](err); ok {
		err = about.Err
	}
	if err != nil {
		return Model{}, fmt.Errorf("%.200q: %w; %s", name, err, howToNameAModel)
	}
	return Model{Text: "file://" + absolute, Path: absolute}, nil
}

func hubModel(name string) (Model, error) {
	return remoteModel("hf://" + weights.PlainHubName(name))
}

func remoteModel(text string) (Model, error) {
	source, err := weights.ParseSource(text)
	if err != nil {
		return Model{}, fmt.Errorf("the model: %w", err)
	}
	return Model{Text: text, Source: &source}, nil
}

// nameOnHub turns the address of a model's page on Hugging Face, or of a folder or a file of it, into ORG/REPO[@REV][/FILE].
func nameOnHub(text string) (name string, isHub bool) {
	address, err := url.Parse(text)
	if err != nil || !slices.Contains([]string{"huggingface.co", "www.huggingface.co", "hf.co"}, strings.ToLower(address.Host)) {
		return "", false
	}
	parts := strings.SplitN(strings.Trim(address.EscapedPath(), "/"), "/", 5)
	switch {
	case parts[0] == "datasets" || parts[0] == "spaces" || strings.HasPrefix(address.Fragment, "sha256="):
		return "", false
	case len(parts) < 4 || !slices.Contains([]string{"tree", "blob", "resolve"}, parts[2]):
		return strings.Join(parts[:min(len(parts), 2)], "/"), true
	}
	name = parts[0] + "/" + parts[1]
	if parts[3] != "main" {
		name += "@" + parts[3]
	}
	if len(parts) == 5 {
		file, _ := url.PathUnescape(parts[4]) // EscapedPath is always valid.
		name += "/" + file
	}
	return name, true
}

func (m Model) isOnHub() bool { return m.Source != nil && m.Source.Repo != "" }

var (
	// formatSuffix matches what the name of a file or a repository says of its format, and not of its model.
	formatSuffix = regexp.MustCompile(`(-\d{5}-of-\d{5})?([._-](gguf|safetensors))+$`)
	// cachedSnapshot matches a model's folder in Hugging Face's cache, whose own name is only a commit.
	cachedSnapshot = regexp.MustCompile(`/models--[^/]+--([^/]+)/snapshots/[^/]+(?:/[^/]+\.safetensors)?$`)
	notInName      = regexp.MustCompile(`[^a-z0-9]+`)
)

// FunctionName derives a valid name from the model's: its GGUF file's if that is named, or else its repository's or folder's.
func (m Model) FunctionName() string {
	const longest = 63
	isGGUF := func(name string) bool { return strings.EqualFold(path.Ext(name), ".gguf") }
	var name string
	switch snapshot := cachedSnapshot.FindStringSubmatch(m.Path); {
	case snapshot != nil:
		name = snapshot[1]
	case m.Source == nil && strings.EqualFold(filepath.Ext(m.Path), ".safetensors"):
		name = filepath.Base(filepath.Dir(m.Path))
	case m.Source == nil:
		name = filepath.Base(m.Path)
	case !m.isOnHub():
		address, _ := url.Parse(m.Source.URL) // ParseSource has parsed it.
		name = path.Base(address.Path)
	case isGGUF(m.Source.File):
		name = path.Base(m.Source.File)
	default:
		name = formatSuffix.ReplaceAllString(strings.ToLower(path.Base(m.Source.Repo)), "") + "-" + m.Source.File
	}
	name = notInName.ReplaceAllString(formatSuffix.ReplaceAllString(strings.ToLower(name), ""), "-")
	name = strings.TrimLeft(name, "-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), longest)], "-"), "model")
}
