package fakehub

import (
	"cmp"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	infoRoute = regexp.MustCompile(`^/api/models/([^/]+/[^/]+)(?:/revision/([^/]+))?$`)
	treeRoute = regexp.MustCompile(`^/api/models/([^/]+/[^/]+)/tree/([^/]+)/?$`)
	fileRoute = regexp.MustCompile(`^/([^/]+/[^/]+)/resolve/([^/]+)/(.+)$`)
)

// view is one commit, as one request may see it.
type view struct {
	repo, commit     string
	files            Files
	isGated, mayRead bool
}

func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.admit(w, r, &h.counts.Tokens) {
		return
	}
	address := r.URL.EscapedPath()
	if match := infoRoute.FindStringSubmatch(address); match != nil {
		if v, found := h.find(w, r, match[1], match[2]); found {
			serveInfo(w, v)
		}
	} else if match := treeRoute.FindStringSubmatch(address); match != nil {
		if v, found := h.find(w, r, match[1], match[2]); found {
			h.serveTree(w, r, v)
		}
	} else if match := fileRoute.FindStringSubmatch(address); match != nil {
		if v, found := h.find(w, r, match[1], match[2]); found {
			h.serveFile(w, r, v, unescaped(match[3]))
		}
	} else {
		http.NotFound(w, r)
	}
}

// Storage is the second host, which serves the files in LFS to whoever has a link from the hub.
func (h *Hub) Storage() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !h.admit(w, r, &h.counts.StorageTokens) {
			return
		}
		h.mu.Lock()
		file, found := h.blobs[path.Base(r.URL.Path)]
		h.mu.Unlock()
		if !found || r.URL.Query().Get("Signature") != Signature {
			http.Error(w, "AccessDenied", http.StatusForbidden)
			return
		}
		h.serveContent(w, r, r.URL.Query().Get("filename"), file)
	})
}

// Signature is in the query of each link to the storage. No message should show it.
const Signature = "c2lnbmVkLWxpbms"

func unescaped(text string) string {
	plain, _ := url.PathUnescape(text) // net/http has refused a path that is escaped wrongly.
	return plain
}

func tokenOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// admit counts a request and notes its token. It answers the request itself where the faults say so.
func (h *Hub) admit(w http.ResponseWriter, r *http.Request, tokens *[]string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts.Requests++
	if token := tokenOf(r); token != "" && !slices.Contains(*tokens, token) {
		*tokens = append(*tokens, token)
	}
	if h.faults.Status == 0 {
		return true
	}
	w.WriteHeader(h.faults.Status)
	h.spendFault()
	return false
}

// refuse answers as the real hub does, which gives a caller without a token 401 whatever the cause.
func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	if tokenOf(r) == "" && (code == "RepoNotFound" || code == "GatedRepo") {
		status = http.StatusUnauthorized
	}
	w.Header().Set("X-Error-Code", code)
	writeJSON(w, status, map[string]string{"error": code})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // It fails only if the caller has left.
}

// find looks up a revision, and answers the request where it cannot.
func (h *Hub) find(w http.ResponseWriter, r *http.Request, name, revision string) (view, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	repo := h.repos[name]
	mayRead := repo != nil && (repo.readers == nil || slices.Contains(repo.readers, tokenOf(r)))
	if repo == nil || repo.isPrivate && !mayRead {
		refuse(w, r, http.StatusNotFound, "RepoNotFound")
		return view{}, false
	}
	revision = cmp.Or(unescaped(revision), "main")
	for commit, files := range repo.commits {
		if commit == repo.branches[revision] || len(revision) >= 7 && strings.HasPrefix(commit, revision) {
			return view{repo: name, commit: commit, files: files, isGated: repo.readers != nil && !repo.isPrivate, mayRead: mayRead}, true
		}
	}
	refuse(w, r, http.StatusNotFound, "RevisionNotFound")
	return view{}, false
}

func serveInfo(w http.ResponseWriter, v view) {
	siblings := []map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(v.files)) {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	info := map[string]any{"id": v.repo, "sha": v.commit, "gated": false, "siblings": siblings}
	if v.isGated {
		info["gated"] = "manual"
	}
	writeJSON(w, http.StatusOK, info)
}

func (h *Hub) serveTree(w http.ResponseWriter, r *http.Request, v view) {
	query := r.URL.Query()
	byPath := map[string]map[string]any{}
	for name, file := range v.files {
		entry := map[string]any{"type": "file", "path": name, "size": file.size, "oid": file.checksum}
		if file.inLFS {
			checksum := file.checksum
			if !v.mayRead {
				checksum = strings.Repeat("*", len(checksum))
			}
			entry["oid"] = fmt.Sprintf("%x", sha1.Sum([]byte(file.checksum))) // It stands for the ID of the pointer's blob.
			entry["lfs"] = map[string]any{"oid": checksum, "size": file.size, "pointerSize": 134}
		}
		byPath[name] = entry
		for folder := path.Dir(name); folder != "." && folder != "/"; folder = path.Dir(folder) {
			byPath[folder] = map[string]any{"type": "directory", "path": folder, "size": 0, "oid": strings.Repeat("0", 40)}
		}
	}
	entries := []map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		if strings.EqualFold(query.Get("recursive"), "true") || !strings.Contains(name, "/") {
			entries = append(entries, byPath[name])
		}
	}
	cursor, _ := strconv.Atoi(query.Get("cursor")) // The first page has none.
	entries = entries[min(max(cursor, 0), len(entries)):]
	if len(entries) > h.PageSize {
		entries = entries[:h.PageSize]
		query.Set("cursor", strconv.Itoa(cursor+h.PageSize))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
	}
	writeJSON(w, http.StatusOK, entries)
}

func (h *Hub) serveFile(w http.ResponseWriter, r *http.Request, v view, name string) {
	file, found := v.files[name]
	w.Header().Set("X-Repo-Commit", v.commit)
	switch {
	case !v.mayRead:
		refuse(w, r, http.StatusForbidden, "GatedRepo")
	case !found:
		refuse(w, r, http.StatusNotFound, "EntryNotFound")
	case file.inLFS && h.StorageURL != "":
		w.Header().Set("X-Linked-Etag", strconv.Quote(file.checksum))
		w.Header().Set("X-Linked-Size", strconv.FormatInt(file.size, 10))
		query := url.Values{"filename": {name}, "Signature": {Signature}}
		http.Redirect(w, r, h.StorageURL+"/blobs/"+file.checksum+"?"+query.Encode(), http.StatusFound)
	default:
		h.serveContent(w, r, name, file)
	}
}
