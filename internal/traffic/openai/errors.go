package openai

import (
	"encoding/json"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// failure is OpenAI's error object. It has all four fields, with null for those that do not apply.
type failure struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    *string `json:"code"`
}

// refuse answers in a function's place.
func refuse(w http.ResponseWriter, err error) {
	status, f := refusal.Status(err), failure{Message: err.Error(), Type: "invalid_request_error"}
	switch {
	case status == http.StatusUnauthorized:
		f.Code = new("invalid_api_key")
	case status == http.StatusNotFound:
		f.Param, f.Code = new(field), new("model_not_found")
	case status == http.StatusTooManyRequests:
		f.Type, f.Code = "rate_limit_error", new("rate_limit_exceeded")
	case status >= http.StatusInternalServerError:
		f.Type = "server_error"
	}
	proxy.MarkRefused(w.Header())
	refusal.Advise(w.Header(), status)
	writeJSON(w, status, map[string]failure{"error": f})
}

// refuseUnread closes the connection, or the server would wait for the rest of the body before it answers.
func refuseUnread(w http.ResponseWriter, r *http.Request, err error) {
	if r.ContentLength != 0 {
		w.Header().Set("Connection", "close")
	}
	refuse(w, err)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // It fails only where the client has gone.
}
