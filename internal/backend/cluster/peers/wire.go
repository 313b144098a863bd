package peers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/traffic/ratelimit"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// These are the routes that providers call on each other. Each takes a POST with a JSON body. Two releases talk to each
// other during an upgrade, so fields may be added to the bodies, but never changed.
const (
	pathDone     = "/v1/done"
	pathAwait    = "/v1/await"
	pathLoads    = "/v1/loads"
	pathActivity = "/v1/activity"
	pathWaiting  = "/v1/waiting"
	pathCalls    = "/v1/calls"
	pathLimits   = "/v1/limits"
)

// functionLoad is one entry in the reply to pathLoads.
type functionLoad struct {
	Ref  function.Ref `json:"function"`
	Load model.Load   `json:"load"`
}

// client ignores the environment's HTTP proxy, because a pod's address is never behind one.
var client = &http.Client{
	Transport: &http.Transport{IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 8}, Timeout: 2 * time.Second,
}

// call posts input to a peer as JSON, and decodes the peer's reply into output.
func (g *Group) call(ctx context.Context, peer Peer, path string, input, output any) error {
	body, err := json.Marshal(input)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+peer.Address+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header["Authorization"] = g.tokens(peer.Name)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return json.NewDecoder(response.Body).Decode(output)
}

// Handler serves the requests of the other providers, and refuses any request that lacks this provider's token.
func (g *Group) Handler() http.Handler {
	mux := http.NewServeMux()
	handleJSON(mux, pathDone, g.locallyDrained)
	handleJSON(mux, pathAwait, func(ctx context.Context, write Write) struct{} {
		g.Router.Await(ctx, write)
		return struct{}{}
	})
	handleJSON(mux, pathLoads, func(context.Context, struct{}) (list []functionLoad) {
		for ref, load := range g.Table.Loads() {
			list = append(list, functionLoad{Ref: ref, Load: load})
		}
		return list
	})
	handleJSON(mux, pathActivity, func(context.Context, struct{}) activity.Report { return g.Recorder.Report() })
	handleJSON(mux, pathWaiting, func(context.Context, struct{}) struct{} {
		g.pollNow().Raise()
		return struct{}{}
	})
	handleJSON(mux, pathCalls, func(_ context.Context, report routing.Report) routing.Report { return g.Table.Receive(report) })
	handleJSON(mux, pathLimits, func(_ context.Context, report ratelimit.Report) ratelimit.Report { return g.Limiter.Receive(report) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.accepts(r.Header.Values("Authorization")) {
			http.Error(w, "this port is for faas-slice's own providers", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// handleJSON registers a POST route that decodes the request's body, calls respond, and encodes the result.
func handleJSON[In, Out any](mux *http.ServeMux, path string, respond func(context.Context, In) Out) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var input In
		if err := json.NewDecoder(r.Body).Decode(&input); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(respond(r.Context(), input)) // A caller that gets no reply sees an error of its own.
	})
}
