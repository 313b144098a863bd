package openai

import (
	"encoding/json"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// apiError is OpenAI's error object. All four fields are always present, with null for those that do not apply.
type apiError struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    *string `json:"code"`
}

// refuse answers a call with an error in OpenAI's format, and marks the reply as not coming from a function.
func refuse(w http.ResponseWriter, err error) {
	status := refusal.Status(err)
	f := apiError{Message: err.Error(), Type: "invalid_request_error"}
	switch {
	case status == http.StatusUnauthorized:
		f.Code = new("invalid_api_key")
	case status == http.StatusNotFound:
		f.Param, f.Code = new(modelField), new("model_not_found")
	case status == http.StatusTooManyRequests:
		f.Type, f.Code = "rate_limit_error", new("rate_limit_exceeded")
	case status >= http.StatusInternalServerError:
		f.Type = "server_error"
	}
	proxy.MarkRefused(w.Header())
	refusal.SetRetryHeader(w.Header(), err)
	writeJSON(w, status, map[string]apiError{"error": f})
}

// RefuseUnread refuses a call whose body has not been read to its end.
func RefuseUnread(w http.ResponseWriter, r *http.Request, err error) {
	proxy.CloseIfUnread(w, r)
	refuse(w, err)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Encoding fails only if the client has gone.
}
