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
	field = "model"
	// longestValue has room for the longest name with every letter escaped.
	longestValue = function.LongestModelName*len(`\u0000`) + len(`""`)
)

var (
	errMissing = refusal.Invalid(`model: it is missing; name one of GET %s in the body's field "model", or in ?model=`, modelsPath)
	errNoName  = refusal.Invalid("model: it is not a string of at most %d bytes; name one of GET %s", function.LongestModelName, modelsPath)
)

// modelOf gives the model that a call's body names, or else its query.
func modelOf(r *http.Request, body []byte) (string, error) {
	model, err := modelInBody(r.Header.Get("Content-Type"), body)
	if model = cmp.Or(model, r.URL.Query().Get(field)); model == "" {
		return "", cmp.Or(err, errMissing)
	}
	return model, nil
}

// modelInBody takes all but a multipart form for JSON, since curl -d calls JSON a form unless it is told better.
// Of several such fields the last counts, as it does in the servers' own parsers.
func modelInBody(contentType string, body []byte) (string, error) {
	if len(body) == 0 {
		return "", nil
	}
	if mediaType, params, _ := mime.ParseMediaType(contentType); mediaType == "multipart/form-data" {
		return modelInForm(multipart.NewReader(bytes.NewReader(body), params["boundary"]))
	}
	return modelInJSON(body)
}

// isField is a key of the body's object. A map by it has two entries however many keys there are,
// where a struct would also take "Model" for the field, which no server does.
type isField bool

func (is *isField) UnmarshalText(key []byte) error {
	*is = string(key) == field
	return nil
}

// shortValue is a JSON value, cut off so that no prompt is copied.
type shortValue []byte

func (v *shortValue) UnmarshalJSON(value []byte) error {
	*v = bytes.Clone(value[:min(len(value), longestValue)])
	return nil
}

func modelInJSON(body []byte) (model string, err error) {
	var object map[isField]shortValue
	err = json.Unmarshal(body, &object)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = errors.New("it is a JSON " + mismatch.Value)
	}
	if err != nil {
		return "", refusal.Invalid(`body: it is neither a JSON object nor a multipart form (%v); send one like {"model": "NAME"}`, err)
	}
	if value, found := object[true]; found && json.Unmarshal(value, &model) != nil {
		return "", errNoName
	}
	return model, nil
}

func modelInForm(form *multipart.Reader) (string, error) {
	var model []byte
	for {
		part, err := form.NextPart()
		if err == nil && part.FormName() == field && part.FileName() == "" {
			model, err = io.ReadAll(io.LimitReader(part, function.LongestModelName+1))
		}
		switch {
		case len(model) > function.LongestModelName:
			return "", errNoName
		case err == io.EOF: //nolint:errorlint // A form that is cut short gives a wrapped one.
			return string(model), nil
		case err != nil:
			return "", refusal.Invalid("body: it is not the multipart form that its Content-Type announces (%.200v); let the client write both", err)
		}
	}
}
