package container

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Image is one that the engine has.
type Image struct {
	ID                    string `json:"Id"`
	RepoTags, RepoDigests []string
	Created               time.Time
	Config                struct {
		User string
		Env  []string
	}
	// Identity comes from Docker's containerd store alone, from API 1.53 on. Pull lists where the image was pulled from or pushed to.
	Identity *struct{ Pull []json.RawMessage }
}

// Origin is what an engine's own records say of where an image came from.
type Origin int

const (
	// FromRegistry images have been pulled or pushed. Podman says the same of a build that is named for a registry.
	FromRegistry Origin = iota
	// BuiltHere images are in no registry.
	BuiltHere
	// Unrecorded is every image of an older containerd store. Only the registry can tell.
	Unrecorded
)

// Origin tells where the image of that name came from.
func (i Image) Origin(name string) Origin {
	// Podman puts a name that has no registry under localhost.
	underLocalhost := slices.Contains(i.RepoTags, "localhost/"+name) || slices.Contains(i.RepoTags, "localhost/"+name+":latest")
	// Docker's classic store records a digest once it has pulled or pushed an image. Its containerd store uses the
	// manifest's digest as the ID, and lists that digest for every tag.
	inContainerdStore := slices.ContainsFunc(i.RepoDigests, func(digest string) bool { return strings.HasSuffix(digest, "@sha256:"+i.ID) })
	switch {
	case underLocalhost || len(i.RepoDigests) == 0 || i.Identity != nil && len(i.Identity.Pull) == 0:
		return BuiltHere
	case inContainerdStore && i.Identity == nil:
		return Unrecorded
	}
	return FromRegistry
}

// Getenv gives a variable that the image sets, or "".
func (i Image) Getenv(name string) string {
	for _, variable := range i.Config.Env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// Find looks an image up by its name or ID. Its ID is empty where the engine has none.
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
	// notInRegistry matches Docker's words for a manifest that is absent. Most registries deny a repository that does not exist.
	notInRegistry = regexp.MustCompile(`(?i)no such manifest|manifest unknown|name unknown|denied:|unauthorized`)
)

// RegistryLacks tells whether the registry of an Unrecorded image's name shows no manifest with the image's digest.
// It gives false where the registry does not answer.
func (e *Engine) RegistryLacks(ctx context.Context, name string, i Image) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	args := []string{"manifest", "inspect", tagSuffix.ReplaceAllString(name, "") + "@sha256:" + i.ID}
	// Docker's daemon lets a registry on loopback speak plain HTTP. Its client, which runs this command, must be told to.
	if onLoopback.MatchString(name) {
		args = append(args, "--insecure")
	}
	_, err := e.runUntil(ctx, args...)
	return err != nil && notInRegistry.MatchString(err.Error())
}

// Tag gives an image a name.
func (e *Engine) Tag(id, name string) error {
	e.naming.Lock()
	defer e.naming.Unlock()
	_, err := e.run("tag", id, name)
	return err
}

// Tags lists the images' names that begin with a prefix.
func (e *Engine) Tags(prefix string) ([]string, error) {
	all, err := e.run("images", "--format={{.Repository}}:{{.Tag}}")
	return slices.DeleteFunc(strings.Fields(all), func(tag string) bool { return !strings.HasPrefix(tag, prefix) }), err
}

// Untag removes a name, and with an image's last name the image. It fails where a container still needs that image.
func (e *Engine) Untag(name string) error {
	e.naming.Lock()
	defer e.naming.Unlock()
	_, err := e.run("rmi", name)
	return err
}

// Pull fetches an image with the engine's own login, for as long as that takes.
func (e *Engine) Pull(ctx context.Context, name string) error {
	_, err := e.runUntil(ctx, "pull", "--quiet", name)
	return err
}
