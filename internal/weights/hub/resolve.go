package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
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
	// maxReplyBytes bounds one reply of the hub's API, and maxListed the entries of a repository.
	maxReplyBytes = 16 << 20
	maxListed     = 100_000
)

var (
	gitID    = regexp.MustCompile(`^[0-9a-f]{40}$`)
	sha256ID = regexp.MustCompile(`^[0-9a-f]{64}$`)
	nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next\b`)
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
	commit, err := c.commitOf(ctx, source)
	if err != nil {
		return weights.Manifest{}, err
	}
	files, err := c.list(ctx, source.Repo, commit)
	if err != nil {
		return weights.Manifest{}, err
	}
	m, err := weights.Choose(files, source.File, format)
	if err != nil {
		return weights.Manifest{}, refusal.Invalid("%s: %v", source.Repo, err)
	}
	m.Endpoint, m.Repo, m.Commit = c.endpoint(), source.Repo, commit
	if err := c.checkAccess(ctx, &m); err != nil {
		return weights.Manifest{}, err
	}
	return m, nil
}

func (c Client) commitOf(ctx context.Context, source weights.Source) (string, error) {
	var info struct {
		Commit string `json:"sha"`
	}
	address := c.endpoint() + "/api/models/" + source.Repo + "/revision/" + url.PathEscape(cmp.Or(source.Revision, mainBranch))
	if _, err := c.getJSON(ctx, address, subject{repo: source.Repo, revision: source.Revision}, &info); err != nil {
		return "", err
	}
	if !gitID.MatchString(info.Commit) {
		return "", c.notAHub()
	}
	return info.Commit, nil
}

// treeEntry is a file or a folder, as the hub lists it.
type treeEntry struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	// OID is the ID of the Git blob. For a large file that blob is only a pointer, and LFS has the content's SHA-256.
	OID string `json:"oid"`
	LFS *struct {
		OID string `json:"oid"`
	} `json:"lfs"`
}

func (e treeEntry) file() weights.File {
	file := weights.File{Path: e.Path, Size: e.Size}
	switch {
	case e.LFS != nil && sha256ID.MatchString(e.LFS.OID):
		file.Checksum = weights.SHA256Prefix + e.LFS.OID
	case e.LFS == nil && gitID.MatchString(e.OID):
		file.Checksum = weights.GitPrefix + e.OID
	}
	return file
}

// list returns all files of a commit.
func (c Client) list(ctx context.Context, repo, commit string) (files []weights.File, _ error) {
	tree := c.endpoint() + "/api/models/" + repo + "/tree/" + commit + "?"
	listed := 0
	for query := "recursive=true&expand=false"; query != ""; {
		var page []treeEntry
		header, err := c.getJSON(ctx, tree+query, subject{repo: repo, revision: commit}, &page)
		if err != nil {
			return nil, err
		}
		listed += max(len(page), 1)
		if listed > maxListed {
			return nil, refusal.Invalid("%s lists more than %d files, which is the limit; give the URL of the file that you need", repo, maxListed)
		}
		for _, entry := range page {
			if entry.Type != "file" {
				continue
			}
			if !fs.ValidPath(entry.Path) || entry.Size < 0 || entry.Size > weights.MaxFileSize {
				return nil, refusal.Invalid("%s lists %.200q, which is not a file within the model's folder; use another repository or hub",
					repo, entry.Path)
			}
			files = append(files, entry.file())
		}
		query = nextQuery(header)
	}
	return files, nil
}

// nextQuery returns the query of a listing's next page, or "". The link's host is not followed, since a mirror may pass on
// the links of the hub behind it.
func nextQuery(header http.Header) string {
	for _, links := range header.Values("Link") {
		if match := nextLink.FindStringSubmatch(links); match != nil {
			if next, err := url.Parse(match[1]); err == nil {
				return next.RawQuery
			}
		}
	}
	return ""
}

func (c Client) getJSON(ctx context.Context, address string, about subject, into any) (http.Header, error) {
	reply, err := c.get(ctx, address, nil)
	if err != nil {
		return nil, err
	}
	defer discard(reply)
	if reply.StatusCode != http.StatusOK {
		return nil, c.explain(reply, about)
	}
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	if err != nil {
		return nil, unreachable(ctx, reply.Request.URL.Host, err)
	}
	if json.Unmarshal(body, into) != nil {
		return nil, c.notAHub()
	}
	return reply.Header, nil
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
