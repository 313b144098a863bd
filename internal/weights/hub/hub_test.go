package hub

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
)

const token = "hf_sesame"

func gguf(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	copy(content, ggufMagic)
	return content
}

func resolve(t *testing.T, c Client, name string, format weights.Format) (weights.Manifest, error) {
	t.Helper()
	source, err := weights.ParseSource(name)
	if err != nil {
		t.Fatal(err)
	}
	return c.Resolve(t.Context(), source, format)
}

func mustResolve(t *testing.T, c Client, name string) *weights.Manifest {
	t.Helper()
	m, err := resolve(t, c, name, "")
	if err != nil {
		t.Fatal(err)
	}
	return &m
}

// expectRefusal also checks that the error shows nothing that is secret.
func expectRefusal(t *testing.T, err error, status int, words string) {
	t.Helper()
	if err == nil || refusal.Status(err) != status || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %d %v, and not %d %q", refusal.Status(err), err, status, words)
	}
	if strings.Contains(err.Error(), "sesame") || strings.Contains(err.Error(), fakehub.Signature) {
		t.Errorf("%q shows a secret", err)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestResolvePinsTheCommitOfAPagedListing(t *testing.T) {
	h := fakehub.Start(t)
	h.PageSize = 2
	const odd = "sub folder/50% #1?.gguf"
	first := h.Add("acme/m", fakehub.Files{
		"README.md": fakehub.Text("old"), "config.json": fakehub.Text("hello\n"), "model.safetensors": fakehub.Text("hello\n"),
		"onnx/model.onnx": fakehub.Text("x"), "vocab.txt": fakehub.Text(""),
	})
	h.AddRevision("acme/m", "refs/pr/1", fakehub.Files{odd: fakehub.Text("GGUF")})
	c := Client{Endpoint: h.URL + "/"}
	m := mustResolve(t, c, "hf://acme/m")
	// These are what "git hash-object" and sha256sum give.
	want := []weights.File{
		{Path: "config.json", Size: 6, Checksum: "git:ce013625030ba8dba906f756967f9e9ca394464a"},
		{Path: "model.safetensors", Size: 6, Checksum: "sha256:5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03"},
		{Path: "vocab.txt", Checksum: "git:e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"},
	}
	if m.Commit != first || m.Endpoint != h.URL || m.Format != weights.Safetensors || !slices.Equal(m.Files, want) {
		t.Errorf("got %+v", m)
	}
	h.Add("acme/m", fakehub.Files{"config.json": fakehub.Text("newer"), "model.safetensors": fakehub.Text("newer")})
	if text, err := fs.ReadFile(c.FS(t.Context(), m), "config.json"); string(text) != "hello\n" {
		t.Errorf("after a push, the pinned file is %q, %v", text, err)
	}
	if again := mustResolve(t, c, "hf://acme/m@"+first[:7]); again.ID() != m.ID() {
		t.Errorf("by its commit it is %+v", again)
	}
	if branch := mustResolve(t, c, "hf://acme/m@refs%2Fpr%2F1"); branch.Main != odd {
		t.Errorf("the branch is %+v", branch)
	}
}

func TestResolveRefusesWithTheCure(t *testing.T) {
	h := fakehub.Start(t)
	for _, repo := range []string{"acme/open", "acme/gated", "acme/private"} {
		h.Add(repo, fakehub.Files{"m.gguf": fakehub.Text("GGUF")})
	}
	h.Add("acme/evil", fakehub.Files{"m.gguf": fakehub.Text("GGUF"), "../../evil.json": fakehub.Text("{}")})
	h.Gate("acme/gated", token)
	h.MakePrivate("acme/private", token)
	for _, c := range []struct{ name, token, want string }{
		{"acme/opne", "", "has no repository acme/opne; check the name, and if it is private, put a token in the secret hf-token"},
		{"acme/private", "other_sesame", "if it is private, let the function's token read it"},
		{"acme/open@v9", "", `has no revision "v9"`},
		{"acme/open/n.gguf", "", `acme/open: it has no file or folder "n.gguf"; name one of m.gguf`},
		{"acme/gated", "", "is gated, and the function has no token; ask for access at " + h.URL + "/acme/gated"},
		{"acme/gated", "other_sesame", "the function's token has no access"},
		{"acme/open", "two\nsesame", "put only the token in its secret"},
		{"acme/evil", "", `lists "../../evil.json", which is not a file within the model's folder`},
	} {
		_, err := resolve(t, Client{Endpoint: h.URL, Token: c.token}, "hf://"+c.name, "")
		expectRefusal(t, err, http.StatusBadRequest, c.want)
	}
	for _, repo := range []string{"acme/gated", "acme/private"} {
		if m := mustResolve(t, Client{Endpoint: h.URL, Token: token + "\n"}, "hf://"+repo); m.Files[0].Checksum == "" {
			t.Errorf("got %+v", m)
		}
	}
	for endpoint, want := range map[string]string{
		"mirror": "is not a hub's address", strings.Replace(h.URL, "//", "//me:sesame@", 1): "has a user name or a password",
	} {
		_, err := resolve(t, Client{Endpoint: endpoint}, "hf://acme/open", "")
		expectRefusal(t, err, http.StatusBadRequest, want)
	}
	h.SetFaults(fakehub.Faults{Status: http.StatusUnauthorized})
	_, err := resolve(t, Client{Endpoint: h.URL, Token: token}, "hf://acme/open", "")
	expectRefusal(t, err, http.StatusBadRequest, "refused the function's token")
}

func TestHubThatFails(t *testing.T) {
	t.Parallel()
	h := fakehub.Start(t)
	h.Add("acme/m", fakehub.Files{"m.gguf": fakehub.Text("GGUF")})
	h.SetFaults(fakehub.Faults{Status: http.StatusServiceUnavailable, Times: 2})
	mustResolve(t, Client{Endpoint: h.URL}, "hf://acme/m")

	h.SetFaults(fakehub.Faults{Status: http.StatusTooManyRequests})
	for endpoint, want := range map[string]string{
		h.URL: "429 Too Many Requests; try again later",
		serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>sesame") }):                     "does not answer as Hugging Face's API",
		serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }):                           "closed the connection early",
		serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/?sesame", http.StatusFound) }): "redirects in a loop",
		serve(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, "SSH-2.0-sesame\r\n")
			conn.Close()
		}): "no valid HTTP reply",
	} {
		_, err := resolve(t, Client{Endpoint: endpoint}, "hf://acme/m", "")
		expectRefusal(t, err, http.StatusBadGateway, want)
	}

	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, errors.New("the deploy is over"))
	defer cancel()
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := Client{Endpoint: silent}.Resolve(ctx, weights.Source{Repo: "acme/m"}, "")
	expectRefusal(t, err, http.StatusBadGateway, "did not answer in time")
}

func TestTokenGoesOnlyToItsOwnHost(t *testing.T) {
	h, other := fakehub.Start(t), fakehub.Start(t)
	for _, each := range []*fakehub.Hub{h, other} {
		each.Add("acme/m", fakehub.Files{"m.gguf": fakehub.Text("GGUF")})
	}
	c := Client{Endpoint: h.URL, Token: token}
	// A plain URL gets no token, even on the hub's own host.
	mustResolve(t, c, h.URL+"/acme/m/resolve/main/m.gguf")
	if counts := h.Counts(); counts.Tokens != nil {
		t.Errorf("for a URL: %+v", counts)
	}
	// The storage has the hub's host and another port, to which net/http by itself would pass the token on.
	mustResolve(t, c, "hf://acme/m")
	if counts := h.Counts(); !slices.Equal(counts.Tokens, []string{token}) || counts.StorageTokens != nil {
		t.Errorf("for a repository: %+v", counts)
	}
	_, err := fs.ReadFile(c.FS(t.Context(), mustResolve(t, Client{Endpoint: other.URL}, "hf://acme/m")), "m.gguf")
	if counts := other.Counts(); err != nil || counts.Tokens != nil {
		t.Errorf("for another hub's manifest: %+v, %v", counts, err)
	}

	for address, want := range map[string]bool{
		"https://HUB.example:443/x": true, "http://hub.example": false, "http://hub.example:443": false, "https://cdn.hub.example": false,
		"https://hub.example:8443": false, "https://hub.example.evil.example": false, "https://hub.example@evil.example": false,
	} {
		if parsed, _ := url.Parse(address); (Client{Endpoint: "https://hub.example"}).isOwn(parsed) != want {
			t.Errorf("%s is not %v", address, want)
		}
	}
	asJSON, _ := json.Marshal(c)
	if shown := fmt.Sprintf("%v %+v %#v %s", c, &c, c, asJSON); strings.Contains(shown, token) {
		t.Errorf("a client prints as %s", shown)
	}
}

// The check is called directly, so that a broken one opens no connection.
func TestLinkLocalAddressesAreRefused(t *testing.T) {
	for address, want := range map[string]error{
		"169.254.7.7:80": errLinkLocal, "[::ffff:169.254.7.7]:80": errLinkLocal, "[fe80::7%eth0]:80": errLinkLocal, "10.0.0.7:80": nil,
	} {
		if err := refuseLinkLocal("tcp", address, nil); !errors.Is(err, want) {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestResolveURL(t *testing.T) {
	content := gguf(100_000)
	var referer atomic.Value
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved/m.gguf":
			http.Redirect(w, r, "/blob", http.StatusFound)
		case "/chunked.gguf":
			_, _ = w.Write(content)
		case "/page":
			fmt.Fprint(w, "<html>sesame</html>")
		case "/text.gguf", "/m.onnx":
			fmt.Fprint(w, "sesame")
		case "/denied", "/absent":
			http.Error(w, "sesame", map[string]int{"/denied": 403, "/absent": 404}[r.URL.Path])
		default:
			referer.Store(r.Referer())
			w.Header().Set("ETag", `"v1"`)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		}
	})
	for path, want := range map[string]string{
		"/a%20b.gguf":              `a b.gguf 100000 gguf "v1"`,
		"/download":                `download.gguf 100000 gguf "v1"`,
		"/..%2F..":                 `model.gguf 100000 gguf "v1"`,
		"/moved/m.gguf?sig=sesame": `m.gguf 100000 gguf "v1"`,
		"/chunked.gguf":            "chunked.gguf 100000 gguf ",
		"/m.onnx":                  "m.onnx 6  ",
	} {
		m := mustResolve(t, Client{}, address+path)
		if got := fmt.Sprint(m.Main, " ", m.Size(), " ", m.Format, " ", m.Version); got != want || cmp.Or(referer.Load(), "") != "" {
			t.Errorf("%s gave %s, with the referer %q", path, got, referer.Load())
		}
	}
	for _, c := range []struct {
		path   string
		format weights.Format
		want   string
	}{
		{"/page", "", "leads to a web page"}, {"/text.gguf", "", "not a GGUF file"}, {"/m.onnx", weights.GGUF, "not a GGUF file"},
		{"/m.gguf", weights.Safetensors, "write hf://ORG/REPO"}, {"/m-00001-of-00002.gguf", "", "one of several parts"},
		{"/denied", "", "403 Forbidden; a URL gets no token"}, {"/absent", "", "404 Not Found; check the URL"},
	} {
		_, err := resolve(t, Client{}, address+c.path+"?sig=sesame", c.format)
		expectRefusal(t, err, http.StatusBadRequest, c.want)
	}
}

func TestFileThatChangesAtItsURL(t *testing.T) {
	for _, header := range []string{"ETag", "Last-Modified"} {
		var changes atomic.Int64
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			modified := time.Unix(1e9+changes.Load(), 0)
			if header == "ETag" {
				w.Header().Set("ETag", fmt.Sprintf(`"%d"`, changes.Load()))
				modified = time.Time{}
			}
			http.ServeContent(w, r, "", modified, bytes.NewReader(gguf(100)))
		})
		m := mustResolve(t, Client{}, address+"/m.gguf")
		if _, err := fs.ReadFile(Client{}.FS(t.Context(), m), m.Main); err != nil {
			t.Fatal(err)
		}
		changes.Add(1)
		_, err := Client{}.Open(t.Context(), m, m.Files[0], 50, 50)
		expectRefusal(t, err, http.StatusBadRequest, "has changed since the deploy; deploy the function again")
	}
}

func TestFSReadsRangesWithReadAhead(t *testing.T) {
	content := gguf(12 << 20)
	h := fakehub.Start(t)
	h.Add("acme/m", fakehub.Files{"m.gguf": fakehub.Bytes(content)})
	c := Client{Endpoint: h.URL}
	files := c.FS(t.Context(), mustResolve(t, c, "hf://acme/m"))
	if _, err := files.Open("absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	opened, _ := files.Open("m.gguf")
	file, before := opened.(io.ReadSeeker), h.Counts()
	expectAt := func(offset, length int) {
		t.Helper()
		got := make([]byte, length)
		_, seekErr := file.Seek(int64(offset), io.SeekStart)
		if _, err := io.ReadFull(file, got); cmp.Or(seekErr, err) != nil || !bytes.Equal(got, content[offset:offset+length]) {
			t.Fatalf("at %d: %v, %v", offset, seekErr, err)
		}
	}
	for offset := 0; offset < 2<<20; offset += 1000 { // This is how a header is read: a little, and then a skip.
		expectAt(offset, 8)
	}
	const requestsPerRange = 2 // The hub redirects to its storage.
	if after := h.Counts(); after.Requests-before.Requests > 3*requestsPerRange || after.Bytes > 6<<20 {
		t.Errorf("2 MiB took %+v", after)
	}
	h.SetFaults(fakehub.Faults{CutAfter: 10, Times: 1})
	expectAt(len(content)-300_000, 300_000)
	h.SetFaults(fakehub.Faults{IgnoreRange: true})
	expectAt(1_000_000, 10)
}

func TestEndpoint(t *testing.T) {
	t.Setenv("HF_ENDPOINT", "")
	got := []string{Endpoint("")}
	t.Setenv("HF_ENDPOINT", "https://providers.example/")
	got = append(got, Endpoint(" "), Endpoint("https://own.example"))
	if !slices.Equal(got, []string{HuggingFace, "https://providers.example", "https://own.example"}) {
		t.Errorf("got %q", got)
	}
}

// FuzzReplyHeaders checks what is taken from a server's headers and a URL: a file's name stays in its folder, and a version
// that has been stored still matches the reply that it came from.
func FuzzReplyHeaders(f *testing.F) {
	f.Add("http://x/a%2F..%2F..", `"v1"`, "Sun, 09 Sep 2001 01:46:40 GMT", `<http://x/y?cursor=a%3D>; rel="next"`)
	f.Add("http://x/\\", `W/"v1"`, "Sun, 09 Sep 2001 01:46:40 GMT", `<#?>; rel=next`)
	f.Add("http://x/.git", "\"\xff\"", "", "")
	f.Fuzz(func(t *testing.T, address, tag, modified, link string) {
		if name := fileNameOf(address); !weights.IsLocalPath(name) || strings.Contains(name, "/") {
			t.Errorf("the file is named %q", name)
		}
		header := http.Header{"Etag": {tag}, "Last-Modified": {modified}, "Link": {link}}
		var version string
		stored, _ := json.Marshal(versionOf(header))
		if json.Unmarshal(stored, &version) != nil || hasChanged(header, version) {
			t.Errorf("the version %q is not that of its own reply", version)
		}
		if next, err := url.Parse("https://hub.example/tree?" + nextQuery(header)); err != nil || next.Host != "hub.example" || next.Path != "/tree" {
			t.Errorf("the next page is %v, %v", next, err)
		}
	})
}

// withListing is a hub that has one commit, and leaves its listing to a handler.
func withListing(t *testing.T, list http.HandlerFunc) Client {
	return Client{Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/tree/") {
			list(w, r)
			return
		}
		fmt.Fprintf(w, `{"sha": "%040d"}`, 0)
	})}
}

func TestMirrorWithNoTreeIsReadByItsSiblings(t *testing.T) {
	sum := strings.Repeat("ab", 32)
	for siblings, want := range map[string]string{
		`[{"rfilename": "m.gguf", "size": 4, "lfs": {"sha256": "` + sum + `"}}]`: "sha256:" + sum,
		`[{"rfilename": "m.gguf"}]`:               "does not list its files",
		`[{"rfilename": "../m.gguf", "size": 4}]`: "not a file within the model's folder",
	} {
		c := Client{Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case strings.Contains(r.URL.Path, "/revision/") && r.FormValue("blobs") == "true":
				fmt.Fprintf(w, `{"sha": "%040d", "siblings": %s}`, 0, siblings)
			case strings.Contains(r.URL.Path, "/resolve/"):
				fmt.Fprint(w, "GGUF")
			default:
				http.NotFound(w, r)
			}
		})}
		if m, err := resolve(t, c, "hf://acme/m", ""); !strings.Contains(fmt.Sprint(m, err), want) {
			t.Errorf("%s gives %v, %v", siblings, m, err)
		}
	}
}

func TestListingIsReadInBoundedMemory(t *testing.T) {
	for want, page := range map[string][]byte{
		"more than 100000 files": []byte("[" + strings.Repeat("{},", 2<<20) + "{}]"),
		"over 8 MiB of names":    fmt.Appendf(nil, `[{"type": "file", "path": "%s"}]`, strings.Repeat("a", 100_000)),
	} {
		c := withListing(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", `<?cursor=again>; rel="next"`)
			_, _ = w.Write(page)
		})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := resolve(t, c, "hf://acme/m", "")
		runtime.ReadMemStats(&after)
		if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; mib > 100 {
			t.Errorf("%s took %d MiB", want, mib)
		}
		expectRefusal(t, err, http.StatusBadRequest, want)
	}
}

func TestMirrorThatListsNoFiles(t *testing.T) {
	_, err := resolve(t, withListing(t, http.NotFound), "hf://acme/m", "")
	expectRefusal(t, err, http.StatusBadRequest, "has acme/m, but does not list its files")
	for _, page := range []string{`{"error": "sesame"}`, `[{"type": "file", "path": "m.gguf", "size": 4}`} {
		_, err = resolve(t, withListing(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) }), "hf://acme/m", "")
		expectRefusal(t, err, http.StatusBadGateway, "does not answer as Hugging Face's API")
	}
}
