package handlers

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/openfaas/faas-provider/logs"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// streamLogs streams a function's logs as lines of JSON. It replaces faas-provider's handler, which hides the cause of
// every error and cuts off a client that follows the logs.
func (a *api) streamLogs(w http.ResponseWriter, r *http.Request) error {
	request, err := a.readLogRequest(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	messages, err := a.Logs.Query(ctx, request)
	if err != nil {
		return err
	}

	w.Header().Set("Content-Type", "application/x-ndjson")
	proxy.MarkStreamed(w.Header())
	control, encoder := http.NewResponseController(w), json.NewEncoder(w)
	// Only a closed connection or a test's response recorder fails to set a deadline.
	extendDeadline := func() { _ = control.SetWriteDeadline(time.Now().Add(a.CallerTimeout)) }
	defer extendDeadline()
	extendDeadline()
	// A failed write means that the client has gone, so nobody is left to report the error to.
	for control.Flush() == nil {
		select {
		case message, open := <-messages:
			extendDeadline()
			if !open {
				return nil
			}
			if encoder.Encode(message) != nil {
				return nil
			}
		case <-a.Stopping:
			return nil
		}
	}
	return nil
}

func (a *api) readLogRequest(r *http.Request) (logs.Request, error) {
	query := r.URL.Query()
	ref, err := a.functionRef(r, "name", query.Get("name"), "")
	if err != nil {
		return logs.Request{}, err
	}
	request := logs.Request{Name: ref.Name, Namespace: ref.Namespace, Instance: query.Get("instance")}
	request.Follow, err = queryFlag(r, "follow")
	if err != nil {
		return request, err
	}
	if text := query.Get("tail"); text != "" {
		request.Tail, err = strconv.Atoi(text)
		if err != nil {
			return request, refusal.Invalid("tail: %.80q is not a count of lines; write it like 100", text)
		}
	}
	if text := query.Get("since"); text != "" {
		since, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return request, refusal.Invalid(
				"since: %.80q is not a time; write it like 2030-01-31T12:00:00Z, with a plus sign as %%2B", text)
		}
		request.Since = &since
	}
	return request, nil
}

// queryFlag parses a boolean query parameter, such as 1, 0, true or false. A missing parameter is false.
func queryFlag(r *http.Request, name string) (bool, error) {
	text := r.URL.Query().Get(name)
	value, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		return false, refusal.Invalid("%s: %.80q is neither true nor false; write one of those", name, text)
	}
	return value, nil
}
