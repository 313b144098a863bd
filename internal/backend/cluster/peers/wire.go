package peers

import (
	"bytes"
	"context"
	"crypto/hmac"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
)

// Each question is a POST of JSON. Two releases talk during an upgrade, so fields may be added, and none changed.
const (
	pathDone     = "/v1/done"
	pathAwait    = "/v1/await"
	pathLoads    = "/v1/loads"
	pathActivity = "/v1/activity"
)

type functionLoad struct {
	Ref  function.Ref `json:"function"`
	Load model.Load   `json:"load"`
}

// A pod's address is never behind the environment's proxy.
var client = &http.Client{Transport: &http.Transport{IdleConnTimeout: 30 * time.Second}, Timeout: 2 * time.Second}

func (g *Group) ask(ctx context.Context, peer Peer, path string, question, answer any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+peer.Address+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", g.token(peer.Name))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

// Handler answers the other providers.
func (g *Group) Handler() http.Handler {
	mux := http.NewServeMux()
	answer(mux, pathDone, g.doneWith)
	answer(mux, pathAwait, func(ctx context.Context, write Write) struct{} {
		g.Router.Await(ctx, write)
		return struct{}{}
	})
	answer(mux, pathLoads, func(context.Context, struct{}) (list []functionLoad) {
		for ref, load := range g.Table.Loads() {
			list = append(list, functionLoad{Ref: ref, Load: load})
		}
		return list
	})
	answer(mux, pathActivity, func(context.Context, struct{}) activity.Report { return g.Recorder.Report() })
	token := []byte(g.token(g.Self))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !hmac.Equal([]byte(r.Header.Get("Authorization")), token) {
			http.Error(w, "this port is for faas-slice's own providers", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func answer[Q, A any](mux *http.ServeMux, path string, to func(context.Context, Q) A) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var question Q
		if err := json.NewDecoder(r.Body).Decode(&question); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(to(r.Context(), question)) // An asker that has left asks again.
	})
}
