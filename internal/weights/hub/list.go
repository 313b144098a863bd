package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// These bound a repository's entries, and the bytes of all its files' names, and so the memory that its listing takes.
const (
	maxListed    = 100_000
	maxNameBytes = 8 << 20
)

var (
	gitID    = regexp.MustCompile(`^[0-9a-f]{40}$`)
	sha256ID = regexp.MustCompile(`^[0-9a-f]{64}$`)
	nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next\b`)
)

var errNoTree = errors.New("the hub has no route for a tree")

// treeEntry is a file or a folder, as the hub lists it.
type treeEntry struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	// OID is the ID of the Git blob. For a large file that blob is only a pointer, and LFS has the content's SHA-256.
	OID string    `json:"oid"`
	LFS *lfsEntry `json:"lfs"`
}

type lfsEntry struct {
	OID string `json:"oid"`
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

// listing collects a repository's files.
type listing struct {
	repo               string
	files              []weights.File
	entries, nameBytes int
}

func (l *listing) add(entry treeEntry) error {
	const cure = "which is the limit; give the URL of the file that you need"
	l.entries++
	l.nameBytes += len(entry.Path)
	switch {
	case l.entries > maxListed:
		return refusal.Invalid("%s lists more than %d files, %s", l.repo, maxListed, cure)
	case l.nameBytes > maxNameBytes:
		return refusal.Invalid("%s lists over %d MiB of names, %s", l.repo, maxNameBytes>>20, cure)
	case entry.Type != "file":
		return nil
	case !fs.ValidPath(entry.Path) || entry.Size < 0 || entry.Size > weights.MaxFileSize:
		return refusal.Invalid("%s lists %.200q, which is not a file within the model's folder; use another repository or hub",
			l.repo, entry.Path)
	}
	l.files = append(l.files, entry.file())
	return nil
}

// list returns all files of a commit. It takes the revision's siblings only where a mirror has no tree.
func (c Client) list(ctx context.Context, repo string, revision revisionInfo) ([]weights.File, error) {
	files, err := c.listTree(ctx, repo, revision.Commit)
	if !errors.Is(err, errNoTree) {
		return files, err
	}
	siblings := &listing{repo: repo}
	if usable, siblingsErr := readSiblings(revision.Siblings, siblings); usable || siblingsErr != nil {
		return siblings.files, siblingsErr
	}
	return nil, refusal.Invalid("%s has %s, but does not list its files; set %s to a mirror that serves /api/models/ORG/REPO/tree, "+
		"or give the URL of the file that you need", c.endpoint(), repo, function.EnvHubEndpoint)
}

// listTree reads the pages of a commit's tree. Only ctx ends a series of empty pages.
func (c Client) listTree(ctx context.Context, repo, commit string) ([]weights.File, error) {
	tree := c.endpoint() + "/api/models/" + repo + "/tree/" + commit + "?"
	all := &listing{repo: repo}
	for query := "recursive=true&expand=false"; query != ""; {
		page, header, err := c.ask(ctx, tree+query, subject{repo: repo, revision: commit, isListing: true})
		if err != nil {
			return nil, err
		}
		if err := c.readPage(page, all); err != nil {
			return nil, err
		}
		query = nextQuery(header)
	}
	return all.files, nil
}

// readPage decodes one entry at a time, since a page of tiny entries would take a hundred times its size as a whole.
func (c Client) readPage(page []byte, into *listing) error {
	decoder := json.NewDecoder(bytes.NewReader(page))
	if start, err := decoder.Token(); err != nil || start != json.Delim('[') {
		return c.notAHub()
	}
	for decoder.More() {
		var entry treeEntry
		if decoder.Decode(&entry) != nil {
			return c.notAHub()
		}
		if err := into.add(entry); err != nil {
			return err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return c.notAHub()
	}
	return nil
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
