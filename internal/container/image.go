package container

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Image is one that the engine has.
type Image struct {
	ID                    string `json:"Id"`
	RepoTags, RepoDigests []string
	Created               time.Time
}

// BuiltHere tells whether it is plain that no registry has the image. Docker's classic store records a digest once it has pulled or pushed one,
// and Podman puts a name that has no registry under localhost.
func (i Image) BuiltHere(name string) bool {
	return len(i.RepoDigests) == 0 || slices.ContainsFunc(i.RepoTags, func(tag string) bool {
		return tag == "localhost/"+name || tag == "localhost/"+name+":latest"
	})
}

// Find looks an image up by its name or ID. Its ID is empty where the engine has none.
func (e *Engine) Find(name string) Image {
	var found []Image
	if text, err := e.run("image", "inspect", name); err != nil || json.Unmarshal([]byte(text), &found) != nil || len(found) == 0 {
		return Image{}
	}
	found[0].ID = strings.TrimPrefix(found[0].ID, "sha256:")
	return found[0]
}

// Tag gives an image a name.
func (e *Engine) Tag(id, name string) error {
	_, err := e.run("tag", id, name)
	return err
}

// Pull fetches an image with the engine's own login, for as long as that takes.
func (e *Engine) Pull(ctx context.Context, name string) error {
	_, err := e.runUntil(ctx, "pull", "--quiet", name)
	return err
}
