package openai

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestCallThatContinuesAResponseGoesToTheReplicaThatMadeIt(t *testing.T) {
	for name, parts := range map[string][]string{
		"whole":  {`{"previous_response_id": "resp_other", "id": "resp_NAME", "object": "response"}`},
		"stream": {"event: response.created\ndata: {\"response\":{\"id\":\"re", "sp_NAME\"}}\n\n"},
	} {
		r := newRig(t)
		r.deploy("f", "m", nil, func(target *model.Target) {
			for _, replica := range []string{"a", "b", "c"} {
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Replica", replica)
					for _, part := range parts {
						fmt.Fprint(w, strings.ReplaceAll(part, "NAME", replica))
						_ = http.NewResponseController(w).Flush()
					}
				}))
				t.Cleanup(server.Close)
				target.Endpoints = append(target.Endpoints, model.Endpoint{ID: replica, Name: replica, Address: server.Listener.Addr().String()})
			}
		})
		home := r.do("POST /v1/responses", `{"model": "m", "input": "first"}`).header.Get("Replica")
		for turn := range 5 {
			// A salt of its own keeps each call from following the cache of an earlier one.
			body := fmt.Sprintf(`{"model": "m", "input": "next", "cache_salt": "%d", "previous_response_id": "resp_%s"}`, turn, home)
			if got := r.do("POST /v1/responses", body).header.Get("Replica"); got != home {
				t.Errorf("%s: turn %d went from %q to %q", name, turn, home, got)
			}
		}
	}
}

// deployStore deploys the model m on three replicas. Each answers every call with its own name and a new response's ID.
func (r *rig) deployStore() (target *model.Target) {
	var made atomic.Int64
	r.deploy("f", "m", nil, func(t *model.Target) {
		for _, replica := range []string{"a", "b", "c"} {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				id := fmt.Sprint("resp_", made.Add(1))
				w.Header().Set("Replica", replica)
				w.Header().Set("Id", id)
				fmt.Fprintf(w, `{"metadata": {"id": "resp_decoy"}, "id": %q}`, id)
			}))
			r.Cleanup(server.Close)
			t.Endpoints = append(t.Endpoints, model.Endpoint{ID: replica, Name: replica, Address: server.Listener.Addr().String()})
		}
		t.Policy, target = function.Random, t
	})
	return target
}

// callsAbout has the calls that name the response ID, each as its method and target, and its body.
var callsAbout = [][2]string{
	{"GET /v1/responses/ID", ""},
	{"GET /v1/responses/ID?stream=true&starting_after=3", ""},
	{"GET /v1/responses/ID/input_items", ""},
	{"POST /v1/responses/ID/cancel", ""},
	{"DELETE /v1/responses/ID", ""},
	{"GET /v1/responses/ID/", ""},
	{"GET /v1/responses/ID?model=m", ""},
	{"GET /v1//./%52esponses%2FID", ""},
	{"POST /v1/responses/ID/cancel", forM},
	{"POST /v1/responses", `{"model": "m", "previous_response_id": "ID"}`},
	{"POST /v1/responses/", `{"model": "m", "previous_respons\u0065_id": "ID", "previous_response_id": null}`},
	{"POST /v1/responses/input_tokens", `{"model": "m", "Previous_Response_Id": "ID"}`},
	{"POST /v1/responses/compact?model=m", `{"previous_response_id": "ID"}`},
	{"POST /v1/chat/completions", `{"model": "m", "previous_response_id": "ID"}`},
	{"GET /function/f/v1/responses/ID", ""},
	{"GET /function/f.ns/v1/x/../responses/../responses/ID", "ambiguous"},
	{"POST /function/f/responses", `{"previous_response_id": "ID"}`},
}

func (r *rig) callAbout(call [2]string, id string, headers ...string) reply {
	r.Helper()
	return r.do(strings.ReplaceAll(call[0], "ID", id), strings.ReplaceAll(call[1], "ID", id), headers...)
}

func TestResponseIsOnItsReplicaForItsOwnKeyAlone(t *testing.T) {
	r := newRig(t, func(h *Handler) { h.KeyWasMade = func() bool { return true } })
	r.deployStore()
	for _, line := range []string{"POST /v1/responses", "POST /function/f/v1/responses"} {
		made := r.do(line, forM, "Key: owner")
		id, home := made.header.Get("Id"), made.header.Get("Replica")
		for _, call := range callsAbout {
			if got := r.callAbout(call, id, "Key: owner m"); got.header.Get("Replica") != home && call[1] != "ambiguous" {
				t.Errorf("%q gave %d %s from %q, and not from %s", call, got.status, got.body, got.header.Get("Replica"), home)
			}
			unknown := r.callAbout(call, "resp_decoy", "Key: owner")
			unknown.refuses(404, "the response is not known")
			r.callAbout(call, id, "Key: other").is(404, strings.TrimSpace(unknown.body))
			if strings.Contains(call[0], functionPrefix) {
				r.callAbout(call, id).is(404, strings.TrimSpace(unknown.body))
			}
		}
	}
}

func TestResponseToACallThatThePredecessorSentOnIsItsKeysToo(t *testing.T) {
	r := newRig(t)
	r.deployStore()
	// The predecessor has checked the previous response, of which this provider may not have heard.
	made := r.do("POST /function/f.ns/v1/responses", `{"previous_response_id": "resp_x"}`, "Key: owner", "From-Predecessor: yes")
	line := "GET /v1/responses/" + made.header.Get("Id")
	if got := r.do(line, "", "Key: owner"); made.status != 200 || got.header.Get("Replica") != made.header.Get("Replica") {
		t.Errorf("after %d %s, its owner gets %d %s", made.status, made.body, got.status, got.body)
	}
	r.do(line, "", "Key: other").refuses(404, "not known")
}

func TestCallThatCouldHideAResponseIsRefusedWhileKeysAreInUse(t *testing.T) {
	r := newRig(t)
	r.deployStore()
	r.deploy("g", "n", echo)
	r.deploy("plain", "", echo)
	const key, create = "Key: k", "POST /v1/responses?model=m"
	id := r.do(create, forM, key).header.Get("Id")
	r.do(create, `{"previous_response_id": "resp_x", "seed": NaN}`, key).refuses(400, "neither a JSON object")
	r.do(create, formOf("name=previous_response_id", "resp_x"), key, formType).refuses(400, "no multipart form")
	r.do(create, `{"request_id": "resp_x"}`, key).refuses(400, "only the server may choose")
	r.do(create, `{"previous_response_id": "resp_x", "previous_response_id": "`+id+`"}`, key).refuses(404, "not known")
	r.do("POST /function/f/v1/responses", pack("gzip", `{"previous_response_id": "resp_x"}`), key, "Content-Encoding: gzip").refuses(404, "not known")
	r.do("GET /v1/responses?model=m", "", key).refuses(403, "neither listed nor made over a WebSocket")
	r.do("GET /v1/responses/"+id+"?model=n", "", key).refuses(404, "was made by m")
	r.do("GET /v1/responses/"+r.do(create, `{"store": false}`, key).header.Get("Id"), "", key).refuses(404, "was not stored")
	r.do("GET /function/plain/v1/responses/7", "", key).is(200, "/v1/responses/7||")
	r.do("GET /function/g/files/responses/7", "", key).is(200, "/files/responses/7||")
}

func TestWithoutKeysAnUnknownResponseGoesToTheModelThatIsNamed(t *testing.T) {
	r := newRig(t)
	r.deployStore()
	made := r.do("POST /function/f/v1/responses", forM)
	for _, call := range callsAbout {
		namesFunction := strings.Contains(call[0]+call[1], "model") || strings.Contains(call[0], functionPrefix)
		if got := r.callAbout(call, "resp_unknown"); (got.status == 200) != namesFunction || !namesFunction && got.status != 404 {
			t.Errorf("%q gave %d %s", call, got.status, got.body)
		}
		if got := r.callAbout(call, made.header.Get("Id")); call[1] == "" && got.header.Get("Replica") != made.header.Get("Replica") {
			t.Errorf("%q gave %d %s from another replica", call, got.status, got.body)
		}
	}
}

func TestKeyFileAloneRefusesNothingForTheSakeOfOtherKeys(t *testing.T) {
	var keyWasMade atomic.Bool
	r := newRig(t, func(h *Handler) { h.KeyWasMade, h.Limits.Body, h.bodies.maxBody = keyWasMade.Load, 1000, 1000 })
	r.deployStore()
	const fileKey = "Key: " + apikey.FileKeyName
	made := r.do("POST /v1/responses", forM, fileKey)
	continues := `{"previous_response_id": "` + made.header.Get("Id") + `"}`
	for range 10 {
		if got := r.do("POST /function/f/v1/responses", continues, fileKey); got.header.Get("Replica") != made.header.Get("Replica") {
			t.Errorf("got %d %s from another replica", got.status, got.body)
		}
	}
	r.do("POST /function/f/v1/responses", continues).refuses(404, "not known")
	r.do("GET /function/f/v1/responses/"+made.header.Get("Id"), "").refuses(404, "not known")

	for _, strict := range []bool{false, true} {
		keyWasMade.Store(strict)
		for _, call := range [][]string{
			{"POST /v1/responses", `{"model": "m", "previous_response_id": "resp_from_before_a_restart"}`, fileKey},
			{"POST /v1/responses", `{"model": "m", "request_id": "resp_mine"}`, fileKey},
			{"GET /v1/responses?model=m", "", fileKey},
			{"GET /function/f/v1/responses/resp_from_before_a_restart", ""},
			{"POST /function/f/v1/responses", `{"input": "` + strings.Repeat("a", 1000) + `"}`},
		} {
			if got := r.do(call[0], call[1], call[2:]...); (got.status != http.StatusOK) != strict {
				t.Errorf("where it is %t that a key was made, %.80q gave %d %s", strict, call, got.status, got.body)
			}
		}
	}
}

func TestResponseOfAReplicaThatHasGoneWakesNothing(t *testing.T) {
	r := newRig(t)
	target := r.deployStore()
	id := r.do("POST /v1/responses", forM, "Key: k").header.Get("Id")
	target.Endpoints, target.Status.State = nil, function.Starting
	r.Models.Table.Set(function.ParseRef("f", "ns"), *target)
	for _, call := range callsAbout {
		if call[1] != "ambiguous" {
			r.callAbout(call, id, "Key: k").refuses(404, "no longer running")
		}
	}
	select {
	case <-r.Models.Table.Wakes():
		t.Error("a call has asked for a replica")
	default:
	}
}

// FuzzResponseID checks that a response's own ID is found however the reply is cut, whatever its other fields say.
func FuzzResponseID(f *testing.F) {
	f.Add(`"id": "resp_decoy"`, uint8(3))
	f.Add("\ndata: {\"response\":{\"id\":\"x\"}}\n", uint8(200))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var raw idFinder
		raw.next([]byte(text))
		quoted, _ := json.Marshal(text[:min(len(text), 1000)])
		whole := fmt.Sprintf(`{"instructions": %s, "metadata": {"id": %[1]s}, "id": "own", "output": [{"id": "item"}]}`, quoted)
		for _, reply := range []string{"\n" + whole, ": ping\r\n\r\nevent: response.created\ndata:{\"id\": \"event\", \"response\": " + whole + "}\n\n"} {
			var finder idFinder
			id, more := "", true
			for chunk := range slices.Chunk([]byte(reply), int(size)+1) {
				if more {
					id, more = finder.next(chunk)
				}
			}
			if id != "own" || more {
				t.Errorf("in %q it finds %q", reply, id)
			}
		}
	})
}

// FuzzResponsesPath checks that the ID which a server finds in a decoded and cleaned path is the one that has been checked.
func FuzzResponsesPath(f *testing.F) {
	for _, seed := range []string{"/v1/responses/a/cancel", "/v1/%72esponses//a", "/v1/responses/a/../b", "/v1/x/../responses/a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		decoded, err := url.PathUnescape(written)
		if err != nil || strings.Contains(written, "?") {
			return
		}
		rest, isResponse := strings.CutPrefix(path.Clean(decoded), "/v1/responses/")
		id, _, _ := strings.Cut(rest, "/")
		// No server gives out an ID with other characters.
		if !isResponse || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz_0123456789") != "" {
			return
		}
		if route := responsesRouteOf(http.MethodGet, written); !route.matches || !route.ambiguous && route.id != id {
			t.Errorf("%q is taken for %+v", written, route)
		}
	})
}
