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
	return refusal.New(http.StatusRequestEntityTooLarge,
		"body: it is over the limit of %d bytes (--max-body); send less", a.MaxBody)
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

// readJSON decodes the request's body into the given value. example is a valid body, which an error shows to the
// client.
func (a *api) readJSON(r *http.Request, into any, example string) error {
	body, err := a.readBody(r)
	if err != nil {
		return err
	}
	err = json.Unmarshal(body, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return refusal.Mismatch(mismatchedField(mismatch, body), mismatch)
	}
	if err != nil {
		return refusal.Invalid("body: it is not the JSON object that this route takes (%v); send one like %s", err, example)
	}
	return checkSpelling(body)
}

// lastKey matches the last object key in a prefix of a JSON document.
var lastKey = regexp.MustCompile(`"([\w./-]+)"\s*:\s*[^":]*$`)

// mismatchedField names the field that has the wrong type. For a map it adds the key, which Go's decoder leaves out.
func mismatchedField(mismatch *json.UnmarshalTypeError, body []byte) string {
	key := lastKey.FindSubmatch(body[:mismatch.Offset])
	if key != nil && !strings.HasSuffix(strings.ToLower(mismatch.Field), strings.ToLower(string(key[1]))) {
		return mismatch.Field + ": " + string(key[1])
	}
	return mismatch.Field
}

// spellCheckedFields are the fields that a client would not notice the loss of, if a typo made the decoder skip them.
var spellCheckedFields = []string{"annotations", "labels", "envVars", "secrets", "limits", "namespace", "minReplicas"}

// checkSpelling refuses a field whose name is one edit away from one of spellCheckedFields. Other unknown fields are
// accepted, because newer clients may send them.
func checkSpelling(body []byte) error {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(body, &fields) // The caller has just decoded the same body without an error.
	for field := range fields {
		for _, known := range spellCheckedFields {
			if len(field) > 2*len(known) {
				continue // The name cannot be a near miss, and a long name is costly to compare.
			}
			if levenshtein.ComputeDistance(strings.ToLower(field), strings.ToLower(known)) == 1 {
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

// acceptUnless answers a write with 202 if err is nil, and returns err. 202 is the only status that every OpenFaaS
// client treats as success.
func acceptUnless(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	return err
}
