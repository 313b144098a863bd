package openai

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// messagesPath is the root of Anthropic's API.
const messagesPath = basePath + "/messages"

// isFromAnthropicClient reports whether a request's client expects Anthropic's formats, and not OpenAI's.
func isFromAnthropicClient(r *http.Request) bool {
	path := r.URL.Path
	if named, found := strings.CutPrefix(path, functionPrefix); found {
		_, path, _ = strings.Cut(named, "/")
		path = "/" + path
	}
	return len(r.Header["Anthropic-Version"]) > 0 || isAtOrBelow(path, messagesPath)
}

// codedError is a refusal with the values for the fields "code" and "param" of OpenAI's error object.
type codedError struct {
	error
	code, param string
}

func (e codedError) Unwrap() error { return e.error }

// openAIError is OpenAI's error object. All four fields are always present, with null for those that do not apply.
type openAIError struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    *string `json:"code"`
}

func openAIBody(err error) any {
	e := openAIError{Message: err.Error(), Type: "invalid_request_error"}
	coded, isCoded := errors.AsType[codedError](err)
	switch status := refusal.Status(err); {
	case isCoded:
		e.Param, e.Code = &coded.param, &coded.code
	case status == http.StatusUnauthorized:
		e.Code = new("invalid_api_key")
	case status == http.StatusNotFound:
		e.Param, e.Code = new(modelField), new("model_not_found")
	case status == http.StatusTooManyRequests:
		e.Type, e.Code = "rate_limit_error", new("rate_limit_exceeded")
	case status >= http.StatusInternalServerError:
		e.Type = "server_error"
	}
	return map[string]any{"error": e}
}

// anthropicTypes has the type of Anthropic's error object, for the statuses that have one of their own.
var anthropicTypes = map[int]string{
	http.StatusUnauthorized:          "authentication_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	http.StatusInternalServerError:   "api_error",
	http.StatusBadGateway:            "api_error",
	http.StatusServiceUnavailable:    "overloaded_error",
	http.StatusGatewayTimeout:        "timeout_error",
}

func anthropicBody(err error) any {
	kind, found := anthropicTypes[refusal.Status(err)]
	if !found {
		kind = "invalid_request_error"
	}
	return map[string]any{"type": "error", "error": map[string]string{"type": kind, "message": err.Error()}}
}

// refuse answers a call with an error in its client's format, and marks the reply as not coming from a function.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	body := openAIBody
	if isFromAnthropicClient(r) {
		body = anthropicBody
	}
	proxy.MarkRefused(w.Header())
	refusal.SetRetryHeader(w.Header(), err)
	writeJSON(w, refusal.Status(err), body(err))
}

// RefuseUnread refuses a call whose body has not been read to its end.
func RefuseUnread(w http.ResponseWriter, r *http.Request, err error) {
	proxy.CloseIfUnread(w, r)
	refuse(w, r, err)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Encoding fails only if the client has gone.
}
