package container

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Image describes an image in the engine's local store, as "image inspect" reports it.
type Image struct {
	ID                    string `json:"Id"`
	RepoTags, RepoDigests []string
	Created               time.Time
	Config                struct {
		User string
		Env  []string
	}
	// Identity is reported only by Docker's containerd image store, from API 1.53 on. Its Pull field lists the
	// registries that the image was pulled from or pushed to.
	Identity *struct{ Pull []json.RawMessage }
}

// Origin is where an image came from, according to the engine's own records.
type Origin int

const (
	// FromRegistry means that the image has been pulled or pushed. Podman reports the same for a local build whose name
	// includes a registry.
	FromRegistry Origin = iota
	// BuiltHere means that the image was built on this machine, and is in no registry.
	BuiltHere
	// Unrecorded means that the engine does not record origins, as with Docker's older containerd store.
	// Engine.RegistryLacks can then ask the registry.
	Unrecorded
)

// Origin returns where the image came from. The name is the one by which the image was found.
func (i Image) Origin(name string) Origin {
	// Podman puts a name that has no registry under localhost.
	underLocalhost := slices.Contains(i.RepoTags, "localhost/"+name) || slices.Contains(i.RepoTags, "localhost/"+name+":latest")
	// Docker's classic store records a digest once it has pulled or pushed an image. Its containerd store uses the
	// manifest's digest as the ID, and lists that digest for every tag.
	inContainerdStore := slices.ContainsFunc(i.RepoDigests, func(digest string) bool {
		return strings.HasSuffix(digest, "@sha256:"+i.ID)
	})
	switch {
	case underLocalhost || len(i.RepoDigests) == 0 || i.Identity != nil && len(i.Identity.Pull) == 0:
		return BuiltHere
	case inContainerdStore && i.Identity == nil:
		return Unrecorded
	}
	return FromRegistry
}

// Getenv returns the value of an environment variable that the image sets, or "".
func (i Image) Getenv(name string) string {
	for _, variable := range i.Config.Env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// Find looks up a local image by name or ID. The result's ID is empty if the engine has no such image.
func (e *Engine) Find(name string) Image {
	text, err := e.run("image", "inspect", name)
	if err != nil {
		return Image{}
	}
	return parseImage([]byte(text))
}

func parseImage(text []byte) Image {
	var found []Image
	if json.Unmarshal(text, &found) != nil || len(found) == 0 {
		return Image{}
	}
	found[0].ID = strings.TrimPrefix(found[0].ID, "sha256:")
	return found[0]
}

var (
	tagSuffix  = regexp.MustCompile(`:[^:/]*$`)
	onLoopback = regexp.MustCompile(`^(localhost|127(\.\d+){3})(:\d+)?/`)
	// notInRegistry matches Docker's error messages for a missing manifest. It includes denials, because most
	// registries deny access to a repository that does not exist.
	notInRegistry = regexp.MustCompile(`(?i)no such manifest|manifest unknown|name unknown|denied:|unauthorized`)
)

// RegistryLacks reports whether the registry in an image's name has no manifest with the image's digest. It is for
// images whose origin is Unrecorded. It returns false if the registry does not answer.
func (e *Engine) RegistryLacks(ctx context.Context, name string, i Image) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	args := []string{"manifest", "inspect", tagSuffix.ReplaceAllString(name, "") + "@sha256:" + i.ID}
	// Docker's daemon allows plain HTTP to a registry on loopback. This command runs in the client, which needs a flag
	// for that.
	if onLoopback.MatchString(name) {
		args = append(args, "--insecure")
	}
	_, err := e.runContext(ctx, args...)
	return err != nil && notInRegistry.MatchString(err.Error())
}

// Tag gives an image a name.
func (e *Engine) Tag(id, name string) error {
	e.tagMu.Lock()
	defer e.tagMu.Unlock()
	_, err := e.run("tag", id, name)
	return err
}

// Tags lists the local image names that begin with a prefix.
func (e *Engine) Tags(prefix string) ([]string, error) {
	all, err := e.run("images", "--format={{.Repository}}:{{.Tag}}")
	return slices.DeleteFunc(strings.Fields(all), func(tag string) bool { return !strings.HasPrefix(tag, prefix) }), err
}

// Untag removes an image's name. Removing the last name also removes the image, and fails if a container still uses the
// image.
func (e *Engine) Untag(name string) error {
	e.tagMu.Lock()
	defer e.tagMu.Unlock()
	_, err := e.run("rmi", name)
	return err
}

// Pull fetches an image with the engine's own registry credentials. Only the context limits how long that may take.
func (e *Engine) Pull(ctx context.Context, name string) error {
	_, err := e.runContext(ctx, "pull", "--quiet", name)
	return err
}
