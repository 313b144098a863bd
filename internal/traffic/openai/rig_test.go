package openai

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// rig is the base URL before the real router and proxy.
type rig struct {
	*testing.T
	*Handler
	front *httptest.Server
}

// newRig takes changes to the handler, which it makes before any call.
func newRig(t *testing.T, changes ...func(*Handler)) *rig {
	limits := routing.DefaultLimits()
	limits.MaxWaiting, limits.NoReplicaTimeout = 1, time.Millisecond
	table, p := routing.NewTable(limits), proxy.New(time.Minute)
	bodies := memory.NewBodyBudget(memory.DefaultBodies, "body-memory", nil)
	h := New(Config{Models: Models{Table: table}, Limits: DefaultLimits(), Bodies: bodies}, time.Minute,
		func(w http.ResponseWriter, r *http.Request, ref function.Ref, route proxy.Route) {
			route.Lease = func(ctx context.Context) (*routing.Lease, error) { return table.LeaseFor(ctx, ref, route.Target) }
			p.Serve(w, r, route)
		})
	for _, change := range changes {
		change(h)
	}
	r := &rig{T: t, Handler: h, front: httptest.NewServer(withKeys(h))}
	t.Cleanup(r.front.Close)
	return r
}

// withKeys stands in for access control and for /function/NAME. The header Key has a key's name and then its models.
func withKeys(h *Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		trace := &calltrace.Trace{Forwarded: r.Header.Get("From-Predecessor") != ""}
		if words := strings.Fields(r.Header.Get("Key")); len(words) > 0 {
			trace.Key = &apikey.Key{Spec: apikey.Spec{Name: words[0], Models: words[1:]}, Hash: apikey.HashOf(words[0])}
		}
		r = r.WithContext(calltrace.With(r.Context(), trace))
		named, byName := strings.CutPrefix(r.RequestURI, functionPrefix)
		if !byName {
			h.ServeHTTP(w, r)
			return
		}
		name, rest, _ := strings.Cut(named, "/")
		ref, route := function.ParseRef(name, "ns"), proxy.Route{Target: "/" + rest, Bodies: h.Bodies}
		if err := h.Models.CheckFunction(r.Context(), trace.Key, ref, "ns"); err != nil {
			RefuseUnread(w, r, err)
		} else if !h.ServeResponses(w, r, ref, route) {
			h.forward(w, r, ref, route)
		}
	})
}

// deploy sets "name.namespace", with one replica unless serve is nil. A function is as old as its name is short.
// Any aliases follow the names after a "|".
func (r *rig) deploy(name, modelName string, serve http.HandlerFunc, changes ...func(*model.Target)) {
	ref := function.ParseRef(name, "ns")
	names, aliases, _ := strings.Cut(modelName, "|")
	target := model.Target{
		CallSettings: function.DefaultLimits().DefaultCallSettings(),
		ModelNames:   function.ModelNamesOf(ref, &map[string]string{function.KeyOpenAIModel: names, function.KeyOpenAIAliases: aliases}, time.Unix(int64(len(ref.Name)), 0)),
	}
	if serve != nil {
		replica := httptest.NewServer(serve)
		r.Cleanup(replica.Close)
		target.Endpoints = []model.Endpoint{{ID: replica.URL, Name: name, Address: replica.Listener.Addr().String()}}
	}
	for _, change := range changes {
		change(&target)
	}
	r.Models.Table.Set(ref, target)
}

// echo answers with the call's target, its key and its body.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s|%s|%s", r.RequestURI, r.Header.Get("Authorization"), body)
}

// client writes requests as they are given, which Go's own would tidy up.
type client struct {
	*testing.T
	net.Conn
	replies *bufio.Reader
}

// begin sends a request's head. Line is its method and target.
func (r *rig) begin(line string, headers ...string) *client {
	r.Helper()
	conn, err := net.Dial("tcp", r.front.Listener.Addr().String())
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	c := &client{T: r.T, Conn: conn, replies: bufio.NewReader(conn)}
	return c.send(strings.Join(append([]string{line + " HTTP/1.1", "Host: x"}, headers...), "\r\n") + "\r\n\r\n")
}

func length(bytes int) string { return fmt.Sprint("Content-Length: ", bytes) }

func (r *rig) do(line, body string, headers ...string) reply {
	r.Helper()
	return r.begin(line, append(headers, length(len(body)))...).send(body).reply()
}

// send ignores errors, as a refusal may come before the body's end.
func (c *client) send(text string) *client {
	_, _ = io.WriteString(c, text)
	return c
}

type reply struct {
	*testing.T
	status int
	header http.Header
	body   string
}

func (c *client) reply() reply {
	c.Helper()
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		c.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.Fatal(err)
	}
	return reply{T: c.T, status: response.StatusCode, header: response.Header, body: string(body)}
}

func (r reply) is(status int, body string) {
	r.Helper()
	if r.status != status || strings.TrimSuffix(r.body, "\n") != body {
		r.Errorf("got %d %.300q, and not %d %.300q", r.status, r.body, status, body)
	}
}

// refuses expects an error of OpenAI's shape, and gives it.
func (r reply) refuses(status int, words string) map[string]any {
	r.Helper()
	var shape struct{ Error map[string]any }
	err := json.Unmarshal([]byte(r.body), &shape)
	if message, _ := shape.Error["message"].(string); err != nil || r.status != status || !strings.Contains(message, words) ||
		len(shape.Error) != 4 || shape.Error["type"] == nil || r.header.Get("Content-Type") != "application/json" {
		r.Errorf("got %d %.300q, and not an error %d with %q", r.status, r.body, status, words)
	}
	return shape.Error
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			r.Fatalf("it never came about that %s", what)
		}
	}
}

func (r *rig) bufferedBytes() int64 { return r.Bodies.Used() }

// prompt is a body of that length for the model m, with the field at its end.
func prompt(bytes int) string {
	const start, end = `{"prompt":"`, `","model":"m"}`
	return start + strings.Repeat("a", bytes-len(start)-len(end)) + end
}
