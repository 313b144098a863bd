package local

import (
	"context"
	"fmt"
	"strings"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// spareSuffix makes the tag that keeps the engine's image while the registry's is pulled in its place.
const spareSuffix = "-spare"

// tagPrefix begins all of this provider's tags. No engine asks a public registry for a name below localhost.
func (p *Provider) tagPrefix() string { return "localhost/faas-slice-" + p.config.State.ID + "/" }

func (p *Provider) repository(ref function.Ref) string {
	return p.tagPrefix() + ref.Namespace + "/" + ref.Name
}

// revisionTag names the image of one revision. It holds the function's time of creation, since a function that is deleted
// and deployed again has the same revisions as before, and may have other code.
func (p *Provider) revisionTag(e *entry, revision string) string {
	return fmt.Sprintf("%s:%s-%x", p.repository(e.ref()), revision, e.Created.UnixNano())
}

// neededTags lists the tags that a replica runs or may yet run, and the repositories of the functions that cannot be read.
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

// removeUnneededTags lets the engine free the images of past revisions, each time that some may have become unneeded.
func (p *Provider) removeUnneededTags(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.tagsChanged:
		}
		engine := p.engine.ifFound()
		if engine == nil {
			continue
		}
		// The tags are listed first, so that one which is made meanwhile is not taken for unneeded.
		tags, err := engine.Tags(p.tagPrefix())
		if err != nil {
			p.config.Log.Warn("the images of past revisions cannot be listed", "error", err)
		}
		needed := p.neededTags()
		for _, tag := range tags {
			repository, _, _ := strings.Cut(tag, ":")
			if needed[repository] || needed[strings.TrimSuffix(tag, spareSuffix)] {
				continue
			}
			if err := engine.Untag(tag); err != nil {
				p.config.Log.Warn("the image of a past revision is kept for now", "tag", tag, "error", err)
			}
		}
	}
}
