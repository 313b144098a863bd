package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

const (
	// ResolveTimeout bounds Resolve, which a deploy waits for.
	ResolveTimeout = 20 * time.Second

	mainBranch = "main"
	// maxReplyBytes bounds one reply of the hub's API.
	maxReplyBytes = 16 << 20
)

// Resolve pins a source, and chooses the files that an engine of that format needs, as weights.Choose does. It fetches a
// few bytes of them, so a model that the token may not read is refused here.
func (c Client) Resolve(ctx context.Context, source weights.Source, format weights.Format) (weights.Manifest, error) {
	ctx, cancel := context.WithTimeout(ctx, ResolveTimeout)
	defer cancel()
	if source.Repo == "" {
		return resolveURL(ctx, source, format)
	}
	if err := c.check(); err != nil {
		return weights.Manifest{}, err
	}
	revision, err := c.describe(ctx, source)
	if err != nil {
		return weights.Manifest{}, err
	}
	files, err := c.list(ctx, source.Repo, revision)
	if err != nil {
		return weights.Manifest{}, err
	}
	m, err := weights.Choose(files, source.File, format)
	if err != nil {
		return weights.Manifest{}, refusal.Invalid("%s: %v", source.Repo, err)
	}
	m.Endpoint, m.Repo, m.Commit = c.endpoint(), source.Repo, revision.Commit
	if err := c.checkAccess(ctx, &m); err != nil {
		return weights.Manifest{}, err
	}
	return m, nil
}

// revisionInfo is the hub's description of a branch, a tag or a commit.
type revisionInfo struct {
	Commit   string          `json:"sha"`
	Siblings json.RawMessage `json:"siblings"`
}

func (c Client) describe(ctx context.Context, source weights.Source) (info revisionInfo, err error) {
	address := c.endpoint() + "/api/models/" + source.Repo + "/revision/" + url.PathEscape(cmp.Or(source.Revision, mainBranch))
	body, _, err := c.ask(ctx, address+"?blobs=true", subject{repo: source.Repo, revision: source.Revision})
	if err != nil {
		return info, err
	}
	if json.Unmarshal(body, &info) != nil || !gitID.MatchString(info.Commit) {
		return info, c.notAHub()
	}
	return info, nil
}

// ask returns the reply to one request to the hub's API.
func (c Client) ask(ctx context.Context, address string, about subject) ([]byte, http.Header, error) {
	reply, err := c.get(ctx, address, nil)
	if err != nil {
		return nil, nil, err
	}
	defer discard(reply)
	if reply.StatusCode != http.StatusOK {
		return nil, nil, c.explain(reply, about)
	}
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	if err != nil {
		return nil, nil, unreachable(ctx, reply.Request.URL.Host, err)
	}
	return body, reply.Header, nil
}

func (c Client) notAHub() error {
	return badGateway("%s does not answer as Hugging Face's API does; check %s", c.endpoint(), function.EnvHubEndpoint)
}

// checkAccess asks for one byte of the largest file. The hub lists a gated model to everyone, and refuses only its files.
func (c Client) checkAccess(ctx context.Context, m *weights.Manifest) error {
	largest := slices.MaxFunc(m.Files, func(a, b weights.File) int { return cmp.Compare(a.Size, b.Size) })
	body, err := c.Open(ctx, m, largest, 0, min(1, largest.Size))
	if err != nil {
		return err
	}
	return body.Close()
}
