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

	"github.com/go-faster/jx"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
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

// modelInJSON checks the whole body, but copies none of it except the model's name.
func modelInJSON(body []byte) (model string, err error) {
	var value jx.Raw
	decoder := jx.DecodeBytes(body)
	err = decoder.ObjBytes(func(decoder *jx.Decoder, key []byte) (err error) {
		if string(key) != modelField {
			return decoder.Skip()
		}
		value, err = decoder.Raw()
		return err
	})
	if err != nil || !prefix.AtEnd(decoder) {
		return "", whyNotAnObject(body)
	}
	if value != nil && (len(value) > longestValue || json.Unmarshal(value, &model) != nil) {
		return "", errModelInvalid
	}
	return model, nil
}

// whyNotAnObject returns the refusal for a body that is not a JSON object, or nil if the body is null. It asks the
// standard library, which is several times slower than jx but has errors that a caller can understand.
func whyNotAnObject(body []byte) error {
	err := json.Unmarshal(body, &struct{}{})
	if err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = errors.New("it is a JSON " + mismatch.Value)
	}
	return refusal.Invalid(
		`body: it is neither a JSON object nor a multipart form (%v); send one like {"model": "NAME"}`, err)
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
