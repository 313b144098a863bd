// Package fakehub is a stand-in for Hugging Face in tests. It has the three routes that a download needs, with the real
// hub's statuses, headers, paging and redirects:
//
//	/api/models/ORG/REPO[/revision/REVISION]
//	/api/models/ORG/REPO/tree/REVISION
//	/ORG/REPO/resolve/REVISION/FILE
//
// A test starts one, and gives its URL to a provider or a function as HF_ENDPOINT:
//
//	hub := fakehub.Start(t)
//	hub.Add("acme/tiny-GGUF", fakehub.Files{"tiny-Q4_K_M.gguf": fakehub.FromDisk(path)})
package fakehub

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"io"
	"maps"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// File is the content of one file.
type File struct {
	content []byte
	onDisk  string
	size    int64
	// checksum is a SHA-256 for a file in LFS, and otherwise the Git blob's ID.
	checksum string
	inLFS    bool
}

// Bytes is a file with that content.
func Bytes(content []byte) File { return File{content: content} }

// Text is a file with that content.
func Text(content string) File { return Bytes([]byte(content)) }

// FromDisk is a file that is read from path whenever it is served.
func FromDisk(path string) File { return File{onDisk: path} }

func (f File) open() (io.ReadSeeker, func()) {
	if f.onDisk == "" {
		return bytes.NewReader(f.content), func() {}
	}
	file, err := os.Open(f.onDisk)
	if err != nil {
		panic(fmt.Sprintf("fakehub: %v", err))
	}
	return file, func() { _ = file.Close() } // It was only read.
}

// measured fills in the size and the checksum. As on the real hub, weights and all files over 10 MB are in LFS.
func (f File) measured(name string) File {
	content, done := f.open()
	defer done()
	f.size, _ = content.Seek(0, io.SeekEnd) // A file that cannot seek fails the copy below.
	f.inLFS = f.size > 10e6 || slices.Contains([]string{".gguf", ".safetensors", ".bin", ".onnx", ".model"}, path.Ext(name))
	prefix := weights.GitPrefix
	if f.inLFS {
		prefix = weights.SHA256Prefix
	}
	digest := weights.File{Size: f.size, Checksum: prefix}.NewHash()
	if _, err := io.Copy(digest, io.NewSectionReader(content.(io.ReaderAt), 0, f.size)); err != nil {
		panic(fmt.Sprintf("fakehub: %v", err))
	}
	f.checksum = fmt.Sprintf("%x", digest.Sum(nil))
	return f
}

// Files are a commit's files by their paths.
type Files map[string]File

type repository struct {
	// commits are by ID, and branches have those IDs.
	commits  map[string]Files
	branches map[string]string
	// readers, where it is not nil, has the tokens that may read the files.
	readers   []string
	isPrivate bool
}

// Hub is the stand-in. Its methods may be called while it serves.
type Hub struct {
	// URL is the hub's address, and StorageURL that of the second host, to which it redirects requests for files in LFS.
	// Start sets both. Where StorageURL is empty, the hub serves those files itself.
	URL, StorageURL string
	// PageSize is the number of entries in one page of a listing.
	PageSize int

	mu     sync.Mutex
	repos  map[string]*repository
	blobs  map[string]File
	faults Faults
	// changed is closed and replaced whenever the faults are set.
	changed chan struct{}
	counts  Counts
}

// New returns an empty hub, as a handler for a server of the caller's own.
func New() *Hub {
	return &Hub{
		PageSize: 1000, repos: map[string]*repository{}, blobs: map[string]File{}, changed: make(chan struct{}),
		counts: Counts{BytesOf: map[string]int64{}},
	}
}

// Start serves an empty hub and its storage on two loopback ports, until the test ends.
func Start(t testing.TB) *Hub {
	h := New()
	serve := func(server *httptest.Server) string {
		t.Cleanup(func() {
			h.SetFaults(Faults{})
			server.CloseClientConnections()
			server.Close()
		})
		return server.URL
	}
	h.StorageURL = serve(httptest.NewServer(h.Storage()))
	h.URL = serve(httptest.NewServer(h))
	return h
}

// Add makes files the newest commit of a repository's main branch, and returns the commit's ID. Earlier commits stay.
func (h *Hub) Add(repo string, files Files) (commit string) {
	return h.AddRevision(repo, "main", files)
}

// AddRevision is Add for another branch or a tag.
func (h *Hub) AddRevision(repo, revision string, files Files) (commit string) {
	files = maps.Clone(files)
	digest := sha1.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		files[name] = files[name].measured(name)
		fmt.Fprintln(digest, repo, name, files[name].checksum)
	}
	commit = fmt.Sprintf("%x", digest.Sum(nil))

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.repos[repo] == nil {
		h.repos[repo] = &repository{commits: map[string]Files{}, branches: map[string]string{}}
	}
	h.repos[repo].commits[commit], h.repos[repo].branches[revision] = files, commit
	for _, file := range files {
		h.blobs[file.checksum] = file
	}
	return commit
}

// Gate lets only these tokens read the files of a repository that has been added. Everyone can still list it.
func (h *Hub) Gate(repo string, tokens ...string) { h.restrict(repo, tokens, false) }

// MakePrivate hides a repository that has been added from all but these tokens.
func (h *Hub) MakePrivate(repo string, tokens ...string) { h.restrict(repo, tokens, true) }

func (h *Hub) restrict(repo string, tokens []string, isPrivate bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.repos[repo].readers, h.repos[repo].isPrivate = append([]string{}, tokens...), isPrivate
}

// Counts is what a hub has seen and sent.
type Counts struct {
	// Requests counts those to the hub and to its storage.
	Requests int
	// Bytes is the files' content that was sent, in all and by path. What a socket still buffers counts as sent.
	Bytes   int64
	BytesOf map[string]int64
	// Sending counts the replies with a file that are open now, such as those that are held.
	Sending int
	// Tokens are the different ones that the hub was sent, and StorageTokens those that its storage was.
	Tokens, StorageTokens []string
}

// Counts returns the counts since the start.
func (h *Hub) Counts() Counts {
	h.mu.Lock()
	defer h.mu.Unlock()
	counts := h.counts
	counts.BytesOf = maps.Clone(counts.BytesOf)
	return counts
}
