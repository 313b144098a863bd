package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"strings"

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
	// maxRepeats is how many times a body may have a field that the provider reads.
	maxRepeats = 16
)

var (
	errModelMissing = refusal.Invalid(
		`model: it is missing; name one of GET %s in the body's field "model", or in ?model=`, modelsPath)
	errModelInvalid = refusal.Invalid(
		"model: it is not a string of at most %d bytes; name one of GET %s", function.MaxModelNameBytes, modelsPath)
	errRepeated = refusal.Invalid("body: it has one field more than %d times; write each field once", maxRepeats)
)

// mention is one place where a call has a field. Servers differ in which of several they take, and some ignore the case of a
// field's name, so all are kept.
type mention struct {
	// value is empty for a null.
	value string
	// exact says that the field's name is in lower case, and invalid that its value is no string, or too long.
	exact, invalid bool
	// start and end are the value's place in the body or the query, with any quotes.
	start, end int
}

// bodyFields is what the provider needs to know of a body.
type bodyFields struct {
	models, previousResponses []mention
	// choosesID says that the body has vLLM's and SGLang's field for the ID that a response is to get.
	choosesID bool
	// unstored says that the body asks the server not to store the response.
	unstored bool
	isForm   bool
	// err says why the body cannot be read. The other fields are empty then.
	err error
	// doubt says why a server may find other fields in a body that could be read.
	doubt error
}

// readFields parses any body but a multipart form as JSON, because curl -d labels JSON as a URL-encoded form by default.
func readFields(header http.Header, body []byte) (fields bodyFields) {
	if len(body) == 0 {
		return fields
	}
	// A Content-Type that cannot be parsed is not a form, so the error does not matter.
	mediaType, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if mediaType != "multipart/form-data" {
		return readJSON(body)
	}
	fields = readForm(body, params["boundary"])
	if len(header["Content-Type"]) > 1 {
		fields.doubt = errOddForm
	}
	return fields
}

// readJSON checks the whole body, but copies none of it except the values that it returns.
func readJSON(body []byte) (fields bodyFields) {
	decoder := jx.DecodeBytes(body)
	err := decoder.ObjBytes(func(decoder *jx.Decoder, key []byte) (err error) {
		is := func(name string) bool { return bytes.EqualFold(key, []byte(name)) }
		switch {
		case is(modelField):
			return addMention(&fields.models, decoder, body, string(key) == modelField)
		case is(previousResponseField):
			return addMention(&fields.previousResponses, decoder, body, string(key) == previousResponseField)
		case is(chosenIDField):
			fields.choosesID = fields.choosesID || decoder.Next() != jx.Null
		case string(key) == "store":
			value, err := decoder.Raw()
			fields.unstored = string(bytes.TrimSpace(value)) == "false"
			return err
		}
		return decoder.Skip()
	})
	switch {
	case errors.Is(err, errRepeated):
		return bodyFields{err: errRepeated}
	case err != nil || !prefix.AtEnd(decoder):
		return bodyFields{err: whyNotAnObject(body)}
	}
	return fields
}

// addMention adds the decoder's next value to a list.
func addMention(list *[]mention, decoder *jx.Decoder, body []byte, exact bool) error {
	if len(*list) == maxRepeats {
		return errRepeated
	}
	decoder.Next() // This skips the white space before the value.
	raw, err := decoder.Raw()
	if err != nil {
		return err
	}
	// The raw value is a part of the body itself, so their capacities differ by its offset.
	m := mention{exact: exact, start: cap(body) - cap(raw)}
	m.end = m.start + len(raw)
	m.invalid = len(raw) > longestValue || json.Unmarshal(raw, &m.value) != nil
	*list = append(*list, m)
	return nil
}

// whyNotAnObject returns the refusal for a body that is not a JSON object, or nil if the body is null. It asks the
// standard library, which is several times slower than jx but has errors that a caller can understand.
func whyNotAnObject(body []byte) error {
	err := json.Unmarshal(body, &struct{}{})
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = errors.New("it is a JSON " + mismatch.Value)
	}
	if err == nil && string(bytes.TrimSpace(body)) == "null" {
		return nil
	}
	if err == nil {
		err = errors.New("its JSON cannot be read")
	}
	return refusal.Invalid(
		`body: it is neither a JSON object nor a multipart form (%v); send one like {"model": "NAME"}`, err)
}

// model returns the model that the body names. If it has the field several times, the last one counts, as it does in the model
// servers' own parsers.
func (f *bodyFields) model() (string, error) {
	var last mention
	for _, m := range f.models {
		if m.exact {
			last = m
		}
	}
	if last.invalid {
		return "", errModelInvalid
	}
	return last.value, f.err
}

// modelsInQuery returns each place where a query names a model. Some servers also split a query at semicolons.
func modelsInQuery(query string) (mentions []mention) {
	for start, end := 0, 0; start < len(query); start = end + 1 {
		end = len(query)
		if length := strings.IndexAny(query[start:], "&;"); length >= 0 {
			end = start + length
		}
		name, written, _ := strings.Cut(query[start:end], "=")
		// A name with a malformed escape becomes empty, and is no spelling of the field to any server.
		if name, _ = url.QueryUnescape(name); strings.EqualFold(name, modelField) {
			value, err := url.QueryUnescape(written)
			mentions = append(mentions,
				mention{value: value, exact: name == modelField, invalid: err != nil, start: end - len(written), end: end})
		}
	}
	return mentions
}

// modelOf returns the model that a call's body names, or else the model that its query names.
func modelOf(fields *bodyFields, inQuery []mention) (string, error) {
	model, err := fields.model()
	if model != "" {
		return model, nil
	}
	for _, m := range inQuery {
		if m.exact && m.value != "" {
			return m.value, nil
		}
	}
	if err == nil {
		err = errModelMissing
	}
	return "", err
}
