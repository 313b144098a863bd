package handlers

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

func (a *api) tooLarge() error {
	return refusal.New(http.StatusRequestEntityTooLarge, "body: it is over the limit of %d bytes (--max-body); send less", a.MaxBody)
}

func (a *api) readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, a.tooLarge()
	} else if err != nil {
		return nil, refusal.Invalid("body: it could not be read (%v); send it again", err)
	}
	return body, nil
}

// readJSON decodes the body. Example shows the caller what a good one looks like.
func (a *api) readJSON(r *http.Request, into any, example string) error {
	body, err := a.readBody(r)
	if err != nil {
		return err
	}
	err = json.Unmarshal(body, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return refusal.Mismatch(fieldOf(mismatch, body), mismatch)
	}
	if err != nil {
		return refusal.Invalid("body: it is not the JSON object that this route takes (%v); send one like %s", err, example)
	}
	return checkSpelling(body)
}

var lastKey = regexp.MustCompile(`"([\w./-]+)"\s*:\s*[^":]*$`)

// fieldOf adds the key within a map, which the decoder leaves out.
func fieldOf(mismatch *json.UnmarshalTypeError, body []byte) string {
	if key := lastKey.FindSubmatch(body[:mismatch.Offset]); key != nil && !strings.HasSuffix(strings.ToLower(mismatch.Field), strings.ToLower(string(key[1]))) {
		return mismatch.Field + ": " + string(key[1])
	}
	return mismatch.Field
}

// checkSpelling refuses a near miss of a field whose loss would go unnoticed. Other unknown fields are newer clients'.
func checkSpelling(body []byte) error {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(body, &fields) // It has just been decoded.
	for field := range fields {
		for _, known := range []string{"annotations", "labels", "envVars", "secrets", "limits", "namespace", "minReplicas"} {
			if len(field) <= 2*len(known) && levenshtein.ComputeDistance(strings.ToLower(field), strings.ToLower(known)) == 1 {
				return refusal.Invalid("body: it has no field %q; write %s", field, known)
			}
		}
	}
	return nil
}

func writeJSON(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(value)
}

// accepted answers a write: 202 is the one status that every OpenFaaS client takes for success.
func accepted(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	return err
}
