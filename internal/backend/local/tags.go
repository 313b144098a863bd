package local

import (
	"context"
	"fmt"
	"strings"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// backupTagSuffix is appended to a revision's tag to keep the engine's image while the registry's is pulled in its
// place.
const backupTagSuffix = "-spare"

// tagPrefix is the start of all image tags that this provider creates. It begins with localhost, so that no engine
// looks for such a tag in a public registry.
func (p *Provider) tagPrefix() string { return "localhost/faas-slice-" + p.config.State.ID + "/" }

func (p *Provider) repository(ref function.Ref) string {
	return p.tagPrefix() + ref.Namespace + "/" + ref.Name
}

// revisionTag returns the tag that pins one revision's image. The tag includes the function's creation time, since a
// function that is deleted and deployed again has the same revisions as before, but may have other code.
func (p *Provider) revisionTag(e *entry, revision string) string {
	return fmt.Sprintf("%s:%s-%x", p.repository(e.ref()), revision, e.Created.UnixNano())
}

// neededTags returns the tags that a replica runs or may yet run. For an invalid function, whose revisions are unknown,
// it returns the whole repository.
func (p *Provider) neededTags() map[string]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	needed := map[string]bool{}
	for ref, e := range p.functions {
		needed[p.repository(ref)] = e.function == nil
		for _, revision := range control.PinnedRevisions(e.revision, e.History) {
			needed[p.revisionTag(e, revision)] = true
		}
	}
	for _, replicas := range p.replicas {
		for _, r := range replicas {
			if r.image != nil {
				needed[r.image.tag] = true
			}
		}
	}
	return needed
}

// removeUnneededTags removes the tags of past revisions, so that the engine can free their images. It does so each time
// that tagsChanged is raised, until the context ends.
func (p *Provider) removeUnneededTags(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.tagsChanged:
		}
		engine := p.engine.cached()
		if engine == nil {
			continue
		}
		// The existing tags are listed before the needed ones, so that a tag created in between is not taken for
		// unneeded.
		tags, err := engine.Tags(p.tagPrefix())
		if err != nil {
			p.config.Log.Warn("the images of past revisions cannot be listed", "error", err)
		}
		needed := p.neededTags()
		for _, tag := range tags {
			repository, _, _ := strings.Cut(tag, ":")
			if needed[repository] || needed[strings.TrimSuffix(tag, backupTagSuffix)] {
				continue
			}
			if err := engine.Untag(tag); err != nil {
				p.config.Log.Warn("the image of a past revision is kept for now", "tag", tag, "error", err)
			}
		}
	}
}
