package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

const (
	// modelField is the name of the body's field, and of the query parameter, that names the model.
	modelField = "model"
	// longestValue is the length of the longest model name as a JSON string, with every character escaped.
	longestValue = function.MaxModelNameBytes*len(`\u0000`) + len(`""`)
)

var (
	errModelMissing = refusal.Invalid(
		`model: it is missing; name one of GET %s in the body's field "model", or in ?model=`, modelsPath)
	errModelInvalid = refusal.Invalid(
		"model: it is not a string of at most %d bytes; name one of GET %s", function.MaxModelNameBytes, modelsPath)
)

// modelOf returns the model that a call's body names, or else the model that its query names.
func modelOf(r *http.Request, body []byte) (string, error) {
	model, err := modelInBody(r.Header.Get("Content-Type"), body)
	model = cmp.Or(model, r.URL.Query().Get(modelField))
	if model == "" {
		return "", cmp.Or(err, errModelMissing)
	}
	return model, nil
}

// modelInBody parses any body but a multipart form as JSON, because curl -d labels JSON as a URL-encoded form by
// default. If the body has several model fields, the last one counts, as it does in the model servers' own parsers.
func modelInBody(contentType string, body []byte) (string, error) {
	if len(body) == 0 {
		return "", nil
	}
	// A Content-Type that cannot be parsed is not a form, so the error does not matter.
	if mediaType, params, _ := mime.ParseMediaType(contentType); mediaType == "multipart/form-data" {
		return modelInForm(multipart.NewReader(bytes.NewReader(body), params["boundary"]))
	}
	return modelInJSON(body)
}

// isModelKey decodes a key of a JSON object to whether the key is exactly "model". A map with this key type has at most
// two entries, however many keys the object has. Decoding into a struct would also match "Model", which no model server
// does.
type isModelKey bool

func (is *isModelKey) UnmarshalText(key []byte) error {
	*is = string(key) == modelField
	return nil
}

// truncatedValue is a raw JSON value that is cut off at longestValue, so that decoding never copies a whole prompt.
type truncatedValue []byte

func (v *truncatedValue) UnmarshalJSON(value []byte) error {
	*v = bytes.Clone(value[:min(len(value), longestValue)])
	return nil
}

func modelInJSON(body []byte) (model string, err error) {
	var object map[isModelKey]truncatedValue
	err = json.Unmarshal(body, &object)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = errors.New("it is a JSON " + mismatch.Value)
	}
	if err != nil {
		return "", refusal.Invalid(
			`body: it is neither a JSON object nor a multipart form (%v); send one like {"model": "NAME"}`, err)
	}
	if value, found := object[true]; found && json.Unmarshal(value, &model) != nil {
		return "", errModelInvalid
	}
	return model, nil
}

func modelInForm(form *multipart.Reader) (string, error) {
	var model []byte
	for {
		part, err := form.NextPart()
		if err == nil && part.FormName() == modelField && part.FileName() == "" {
			model, err = io.ReadAll(io.LimitReader(part, function.MaxModelNameBytes+1))
		}
		switch {
		case len(model) > function.MaxModelNameBytes:
			return "", errModelInvalid
		case err == io.EOF: //nolint:errorlint // A form that is cut short gives a wrapped io.EOF, which is an error.
			return string(model), nil
		case err != nil:
			return "", refusal.Invalid(
				"body: it is not the multipart form that its Content-Type announces (%.200v); let the client write both", err)
		}
	}
}
