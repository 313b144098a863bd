package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"testing"
	"unicode/utf8"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// FuzzJSONBody compares what is found in a body with what the standard library finds.
func FuzzJSONBody(f *testing.F) {
	for _, seed := range []string{
		`{"a":[{"model":"x"}],"model":"m","previous_response_id":"resp_1"}`, ` {"model":1,"mod\u0065l" : "\u006d"} `, `null`, `[]`,
		`{"model":null}`, `{"model":"m"}{`, `{"model":"m`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		model, err := modelInJSON(body)
		var id string
		for _, m := range readJSON(body).previousResponses {
			if m.exact {
				id = m.value
			}
		}
		if err != nil && refusal.Status(err) != http.StatusBadRequest || len(model) > 3*longestValue || len(id) > 3*longestValue {
			t.Fatalf("it gives %q, %q, %v", model, id, err)
		}
		if errors.Is(err, errRepeated) {
			return
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal(body, &fields) != nil {
			if model != "" {
				t.Fatalf("a body that is no object names %q", model)
			}
			return
		}
		var want, wantID string
		if json.Unmarshal(fields[modelField], &want) == nil && len(want) <= function.MaxModelNameBytes && model != want {
			t.Errorf("the model is %q, %v, and not %q", model, err, want)
		}
		// Each parser has its own way with text that is not Unicode.
		if json.Unmarshal(fields[previousResponseField], &wantID) == nil && id != "" && wantID != "" &&
			!bytes.ContainsRune([]byte(wantID), utf8.RuneError) && id != wantID {
			t.Errorf("the previous response is %q, and not %q", id, wantID)
		}
	})
}

// FuzzFormBody checks that any bytes give a model or a 400, and that as a file they do not hide the model after them.
func FuzzFormBody(f *testing.F) {
	f.Add([]byte("--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\nother\r\n--b--\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		model, err := modelInBody("multipart/form-data; boundary=b", data)
		if err != nil && refusal.Status(err) != http.StatusBadRequest || len(model) > function.MaxModelNameBytes {
			t.Fatalf("it gives %q, %v", model, err)
		}
		// Writing to memory cannot fail.
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		file, _ := form.CreateFormFile(modelField, "audio.wav")
		_, _ = file.Write(data)
		_ = form.WriteField(modelField, "m")
		_ = form.Close()
		if model, err := modelInBody(form.FormDataContentType(), body.Bytes()); model != "m" {
			t.Errorf("after the file, it finds %q, %v", model, err)
		}
	})
}

// FuzzPath checks that a path which is let through stays under /v1, and that a redirect stays on the provider.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"chat/completions", "../sleep", `a\..;b/c?d#e`, "%zz", "/other.example/v1/a"} {
		f.Add(seed)
	}
	name := function.ModelName{Model: "a/b", By: function.Ref{Name: "f", Namespace: "ns"}}
	f.Fuzz(func(t *testing.T, rest string) {
		if target := basePath + "/" + rest; checkPath(target) == nil && !Serves(path.Clean(target)) {
			t.Errorf("%q is let through", target)
		}
		public := publicTarget(name, "/"+rest, false)
		if parsed, err := url.Parse(public); err == nil && (parsed.Host != "" || Serves(parsed.Path) && !parsed.Query().Has(modelField)) {
			t.Errorf("/%s became %q", rest, public)
		}
	})
}
