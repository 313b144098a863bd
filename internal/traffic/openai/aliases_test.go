package openai

import (
	"bytes"
	"encoding/json"
	"mime/multipart"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

func TestServerGetsAnAliasAsItsFirstNameAndNothingElseChanges(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "org/first,second|a,a-much-longer-alias", echo)
	r.do(chat, `{"model": "second"}`).is(200, `/v1/chat/completions||{"model": "second"}`)
	for _, alias := range []string{"a", "a-much-longer-alias"} {
		for body, header := range map[string]string{
			`{"input": "NAME", "x": {"model": "a"},` + "\n" + `"model" :  "HERE" , "seed": 1.0e0}`: "X: y",
			`{"model":"HERE","Model":"HERE"}`:                                     "X: y",
			formOf("name=prompt", "NAME", "name=empty", "", "name=model", "HERE"): formType,
			"--bogus\r\n\r\na\r\n" + formOf("name=model", "HERE", "name=f", "a"):  formType,
			strings.ReplaceAll(formOf("name=model", "HERE"), "\r", "") + "end":    formType,
		} {
			body = strings.ReplaceAll(body, "NAME", alias)
			r.do(chat, strings.ReplaceAll(body, "HERE", alias), header).
				is(200, "/v1/chat/completions||"+strings.TrimSuffix(strings.ReplaceAll(body, "HERE", "org/first"), "\n"))
		}
		r.do("GET /v1/voices?x=a+%20&model="+alias+"&y", "").is(200, "/v1/voices?x=a+%20&model=org%2Ffirst&y||")
	}
	r.begin(chat, "Transfer-Encoding: chunked").send("12\r\n{\"model\":\"\\u0061\"}\r\n0\r\n\r\n").reply().
		is(200, `/v1/chat/completions||{"model":"org/first"}`)
	long := strings.Replace(prompt(100_000), `"m"`, `"a"`, 1)
	r.do(chat, long).is(200, "/v1/chat/completions||"+strings.Replace(long, `"a"}`, `"org/first"}`, 1))
	r.await("the memory is free", func() bool { return r.bufferedBytes() == 0 })
}

func TestRedirectKeepsTheAliasAndThePathsBesideTheBaseURL(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m|alias", func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, "http://"+request.Host+strings.Replace(request.RequestURI, "e/", "e", 1), http.StatusTemporaryRedirect)
	})
	for _, query := range []string{"", "?model=alias"} {
		if got := r.do("POST /tokenize/"+query, `{"model": "alias"}`).header.Get("Location"); got != "/tokenize"+query {
			t.Errorf("it leads to %q", got)
		}
	}
	for path, want := range map[string]bool{
		"/tokenize": true, "/detokenize": true, "/rerank": true, "/v2/rerank/": true, "/infill": true,
		"/v2": false, "/v2/embed": false, "/tokenizer": false, "/rerank/../sleep": false, "/infill/x": false,
	} {
		if Serves(path) != want {
			t.Errorf("Serves(%q) is not %v", path, want)
		}
	}
}

func replaced(t *testing.T, body []byte, places []mention, text string) []byte {
	buffer := memory.NewBodyBudget(memory.DefaultBodies, "body-memory", nil).NewBuffer()
	buffer.Overdraw(body)
	if err := replaceInBody(buffer, places, text); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes
}

// FuzzAliasInJSON checks that the standard library finds the new name, and all else as it was.
func FuzzAliasInJSON(f *testing.F) {
	f.Add([]byte(` {"a":[{"model":"x"}], "mod\u0065l" :	"\u006d" ,"Model":7} `))
	f.Fuzz(func(t *testing.T, body []byte) {
		var want, got map[string]json.RawMessage
		fields := readJSON(body)
		if fields.err != nil || json.Unmarshal(body, &want) != nil {
			return
		}
		for key := range want {
			if strings.EqualFold(key, modelField) {
				want[key] = []byte(`"first"`)
			}
		}
		after := replaced(t, body, fields.models, `"first"`)
		if err := json.Unmarshal(after, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q became %q", body, after)
		}
	})
}

// FuzzAliasInForm checks the same for any form that leaves no doubt.
func FuzzAliasInForm(f *testing.F) {
	f.Add([]byte(formOf("name=a", "", "name=model", "x", "name=b", "\r\n\r\nx", "name=model", "y")))
	f.Fuzz(func(t *testing.T, body []byte) {
		values := func(body []byte) map[string][]string {
			form, err := multipart.NewReader(bytes.NewReader(body), "b").ReadForm(1 << 30)
			if err != nil {
				return nil
			}
			return form.Value
		}
		fields, want := readForm(body, "b"), values(body)
		// An empty value is never an alias.
		isEmpty := false
		for name, list := range want {
			for i := range list {
				if strings.EqualFold(name, modelField) {
					isEmpty, list[i] = isEmpty || list[i] == "", "first"
				}
			}
		}
		if fields.err != nil || fields.doubt != nil || want == nil || isEmpty {
			return
		}
		if after := replaced(t, body, fields.models, "first"); !reflect.DeepEqual(values(after), want) {
			t.Errorf("%q became %q", body, after)
		}
	})
}
