package access

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
)

func refuse(w http.ResponseWriter, _ *http.Request, err error) { refusal.Write(w, err) }

var (
	modelAPI = Route{ModelAPI: true, Refuse: refuse, IsFree: func(r *http.Request) bool { return r.URL.Path == "/free" }}
	byName   = Route{Refuse: refuse}
)

func addKey(g *Control, spec apikey.Spec) (secret string) {
	secret = apikey.NewSecret()
	g.Keys.Put(apikey.Key{Spec: spec, Hash: apikey.HashOf(secret)})
	return secret
}

func fileKey(t testing.TB, text string) (FileKey, error) {
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadFileKey(path)
}

// tell answers with the name of the call's key, and the headers that a function would get.
func tell(w http.ResponseWriter, r *http.Request) {
	name := "nobody"
	if key := calltrace.KeyOf(r.Context()); key != nil {
		name = key.Name
	}
	_, _ = fmt.Fprint(w, name, " ", r.Header)
}

// send makes a call, which may end in the panic of a reply that breaks off.
func send(g *Control, route Route, next http.HandlerFunc, target string, headers ...string) (reply *httptest.ResponseRecorder) {
	r := httptest.NewRequest(http.MethodPost, target, strings.NewReader("a private prompt"))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	reply = httptest.NewRecorder()
	defer func() {
		if p := recover(); p != nil && p != any(http.ErrAbortHandler) {
			panic(p)
		}
	}()
	g.Guard(route, next).ServeHTTP(reply, r)
	return reply
}

func basic(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func TestKeysAreFoundAndKeptFromTheFunction(t *testing.T) {
	g := NewControl()
	g.FileKey, _ = fileKey(t, " from-file\n")
	a, b := addKey(g, apikey.Spec{Name: "a"}), addKey(g, apikey.Spec{Name: "b"})
	revoked := addKey(g, apikey.Spec{Name: "gone"})
	g.Keys.Remove("gone")
	for want, cases := range map[string][][]string{
		"a map[]": {
			{"Authorization: Bearer " + a}, {"authorization: bearer  " + a}, {"Authorization: " + a}, {basic("user", a)},
			{basic(a, "")}, {basic(a, "x")}, {"x-api-key: " + a, "Authorization: Bearer " + b[:len(b)-1]},
			{"x-api-key: " + a}, {"api-key: " + a}, {"Authorization: Bearer " + a, "x-api-key: " + a},
			{"x-api-key: " + b, "Authorization: Bearer " + a}, {"Authorization: Bearer " + revoked, "x-api-key: " + a},
			{"Authorization: Bearer " + a, "Authorization: Bearer " + b, "Cookie: key=" + b, "x-api-key: from-file"},
		},
		"a map[Authorization:[Bearer its-own]]": {
			{"x-api-key: " + a, "Authorization: Bearer its-own"}, {"Authorization: Bearer its-own", "Authorization: Bearer " + a},
		},
		"a map[X-Api-Key:[its-own]]": {{"x-api-key: its-own", "Authorization: Bearer " + a}},
		"openai-key-file map[]":      {{"Authorization: Bearer from-file"}, {"x-api-key: from-file"}},
	} {
		for _, headers := range cases {
			for _, route := range []Route{modelAPI, byName} {
				if got := send(g, route, tell, "/", headers...).Body.String(); got != want {
					t.Errorf("%q gave %q, not %q", headers, got, want)
				}
			}
		}
	}
}

func TestBadKeysAreRefusedWithTheCause(t *testing.T) {
	g := NewControl()
	g.RequireKey = true
	good := addKey(g, apikey.Spec{Name: "good"})
	expired := addKey(g, apikey.Spec{Name: "old", Expires: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)})
	replaced := addKey(g, apikey.Spec{Name: "again"})
	addKey(g, apikey.Spec{Name: "again"})
	for _, c := range []struct{ target, header, why string }{
		{"/", "X-Other: " + good, "missing"}, {"/", "Authorization: Bearer its-own", "wrong"}, {"/", "x-api-key: ", "missing"},
		{"/", "Authorization: Bearer " + good[:len(good)-1], "wrong"}, {"/", "x-api-key: " + good + "A", "wrong"},
		{"/", "x-api-key: " + replaced, "revoked"}, {"/", "x-api-key: " + expired, "old expired at 2020-01-02T03:04:05Z"},
		{"/?key=" + good, "x-api-key: " + good, "in the URL"},
		{"/" + strings.ReplaceAll(good, "-", "%2D"), "x-api-key: " + good, "in the URL"},
		{fmt.Sprintf("/?odd=%%zz%%&key=%s%%%x", good[:len(good)-1], good[len(good)-1]), "x-api-key: " + good, "in the URL"},
	} {
		reply := send(g, byName, tell, c.target, c.header)
		text := reply.Body.String()
		if reply.Code != 401 || !strings.Contains(text, c.why) || strings.Contains(text, "sk-") || reply.Header().Get("WWW-Authenticate") == "" {
			t.Errorf("%s with %q gave %d %s", c.target, c.header, reply.Code, text)
		}
	}
	if got := g.Refusals(); !maps.Equal(got, map[Refusal]uint64{{"", 401}: 9, {"old", 401}: 1}) {
		t.Errorf("the refusals are %v", got)
	}
	g.Keys.Remove("old")
	if got := g.Refusals(); len(got) != 1 {
		t.Errorf("after a key is revoked, the refusals are %v", got)
	}
}

func TestWhichRoutesNeedAKey(t *testing.T) {
	for name, c := range map[string]struct {
		setUp func(*Control)
		want  string
	}{
		"no key":        {func(*Control) {}, "200 200"},
		"a key":         {func(g *Control) { addKey(g, apikey.Spec{Name: "k"}) }, "401 200"},
		"all revoked":   {func(g *Control) { addKey(g, apikey.Spec{Name: "k"}); g.Keys.Remove("k") }, "401 200"},
		"a file":        {func(g *Control) { g.FileKey, _ = fileKey(t, "k") }, "401 200"},
		"--require-key": {func(g *Control) { g.RequireKey = true }, "401 401"},
	} {
		g := NewControl()
		c.setUp(g)
		const own = "Authorization: Bearer its-own"
		first, second := send(g, modelAPI, tell, "/", own), send(g, byName, tell, "/", own)
		if got := fmt.Sprint(first.Code, second.Code); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
		if second.Code == 200 && second.Body.String() != "nobody map[Authorization:[Bearer its-own]]" {
			t.Errorf("%s: the function got %s", name, second.Body)
		}
		unknown := apikey.NewSecret()
		for _, secret := range []string{unknown, unknown[:len(unknown)-1], strings.ToLower(unknown)} {
			if got := send(g, byName, tell, "/", "x-api-key: "+secret).Code; got != 401 {
				t.Errorf("%s: the unknown key %s gave %d", name, secret, got)
			}
		}
	}
}

func TestKeysAreTakenOutOfTrailers(t *testing.T) {
	g := NewControl()
	g.FileKey, _ = fileKey(t, "from-file")
	secret := addKey(g, apikey.Spec{Name: "k"})
	for _, c := range []struct{ name, headers string }{
		{"announced, with a key", "X-Api-Key: " + secret + "\r\nTrailer: X-Api-Key, X-Other, X-Sum\r\n"},
		{"announced, without a key", "Trailer: X-Api-Key, X-Other, X-Sum\r\n"},
		{"unannounced, with a key", "X-Api-Key: " + secret + "\r\n"},
		{"unannounced, without a key", ""},
	} {
		text := "POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n" + c.headers + "\r\n2\r\nhi\r\n0\r\n" +
			"X-Api-Key: from-file\r\nX-Other: " + secret + "\r\nX-Sum: 1\r\n\r\n"
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
		if err != nil {
			t.Fatal(err)
		}
		var got string
		g.Guard(byName, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			got = fmt.Sprint(string(body), " ", err, " ", r.Trailer)
		})).ServeHTTP(httptest.NewRecorder(), r)
		if got != "hi <nil> map[X-Sum:[1]]" {
			t.Errorf("%s: the function got %s", c.name, got)
		}
	}
}

func TestFileWithoutOneKeyIsRefusedUnquoted(t *testing.T) {
	for _, text := range []string{"", "\n", "sk-one\nsk-two\n"} {
		if _, err := fileKey(t, text); err == nil || strings.Contains(err.Error(), "sk-") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

// abandoned is a stream that waits for a replica, sends a little, and breaks off.
func abandoned(w http.ResponseWriter, r *http.Request) {
	trace := calltrace.From(r.Context())
	trace.Model, trace.Function, trace.Replica = "m\"\n", function.Ref{Name: "f", Namespace: "ns"}, "f-1"
	trace.Queued, trace.Tokens = time.Second, model.Tokens{Input: 7, Cached: 2, Output: 3}
	time.Sleep(1500 * time.Millisecond)
	_, _ = io.WriteString(w, "a private reply")
	time.Sleep(time.Second)
	panic(http.ErrAbortHandler)
}

func TestTokensOfABrokenReplyCountAgainstTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewControl()
		key := "x-api-key: " + addKey(g, apikey.Spec{Name: "k", TokensPerMinute: 10})
		send(g, modelAPI, abandoned, "/", key)
		if reply := send(g, byName, tell, "/", key); reply.Code != 429 || reply.Header().Get("Retry-After") != "60" {
			t.Errorf("got %d %v", reply.Code, reply.Header())
		}
		if code := send(g, modelAPI, tell, "/free", key).Code; code != 200 {
			t.Errorf("a request that reaches no function gave %d", code)
		}
	})
}

func TestLogHasALineForEachCallAndNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		g := NewControl()
		g.Log = NewLog(&out)
		secret := addKey(g, apikey.Spec{Name: "k"})
		send(g, modelAPI, abandoned, "/v1/chat?token=private", "x-api-key: "+secret, "X-Call-Id: 1")
		send(g, modelAPI, tell, "/v1/"+secret)
		send(g, byName, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "/"+strings.Repeat("x", 9000))
		g.Log.Flush(time.Second)

		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		want := `{"time":"2000-01-01T00:00:00Z","callId":"1","client":"192.0.2.1:1234","key":"k","method":"POST","path":"/v1/chat",` +
			`"model":"m\"\n","function":"f.ns","replica":"f-1","status":200,"aborted":true,"queueSeconds":1,"firstByteSeconds":1.5,` +
			`"seconds":2.5,"bytes":15,"tokens":{"input":7,"cached":2,"output":3}}`
		if len(lines) != 3 || lines[0] != want || strings.Contains(out.String(), secret) || out.Len() > 2000 {
			t.Fatalf("the log is %s", &out)
		}
		for i, status := range []int{200, 401, 499} {
			var line logLine
			if err := json.Unmarshal([]byte(lines[i]), &line); err != nil || line.Status != status {
				t.Errorf("%s: %v", lines[i], err)
			}
		}
	})
}

func TestLogLetsACallFlushAndSwitchProtocols(t *testing.T) {
	lines, out := io.Pipe()
	g := NewControl()
	g.Log = NewLog(out)
	server := httptest.NewServer(g.Guard(byName, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		control := http.NewResponseController(w)
		if err := control.SetWriteDeadline(time.Time{}); err != nil {
			t.Error(err)
		}
		conn, _, _ := control.Hijack()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
		_ = conn.Close()
	})))
	defer server.Close()
	response, err := http.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	var line logLine
	if err := json.NewDecoder(lines).Decode(&line); err != nil || line.Status != 101 {
		t.Errorf("%+v: %v", line, err)
	}
}

func FuzzNoKeyPassesInAnyHeader(f *testing.F) {
	f.Add("Authorization", "Bearer ", "")
	f.Add("Authorization", "Token token=\"", "\"")
	f.Add("Sec-Websocket-Protocol", "realtime, openai-insecure-api-key.", ", v1")
	f.Add("X-Api-Key", "sk-slice-", "AAA")
	g := NewControl()
	secret := addKey(g, apikey.Spec{Name: "k"})
	f.Fuzz(func(t *testing.T, name, before, after string) {
		header := http.Header{name: {before + secret + after}}
		g.takeKeys(header)
		if len(header) > 0 || strings.Contains(apikey.Redact(before+secret+after), secret) {
			t.Errorf("%v passes", header)
		}
	})
}
