package crossorigin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

var spellings = map[string]Origin{
	" * ":                        "*",
	"https://Chat.Example.com/":  "https://chat.example.com",
	"https://example.com:443":    "https://example.com",
	"http://localhost:03000":     "http://localhost:3000",
	"http://[0:0::1]:80":         "http://[::1]",
	"https://*.example.com":      "https://*.example.com",
	"https://bücher.example":     "https://xn--bcher-kva.example",
	"chrome-extension://abcdefg": "chrome-extension://abcdefg",
	"example.com":                "",
	"localhost:3000":             "",
	"null":                       "",
	"https://example.com/chat":   "",
	"https://me@example.com":     "",
	"https://example.com:99999":  "",
	"https://example.com*":       "",
	"https://*example.com":       "",
	"https://*":                  "",
}

func TestOriginIsWrittenAsABrowserDoes(t *testing.T) {
	for text, want := range spellings {
		if got, err := Parse(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func allows(allowed Origin, origin string) bool {
	request, reply := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
	request.Header.Set("Origin", origin)
	Allow([]Origin{allowed}, http.NotFoundHandler()).ServeHTTP(reply, request)
	return reply.Header().Get("Access-Control-Allow-Origin") != ""
}

func FuzzOrigin(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		origin, err := Parse(text)
		if err != nil || origin == "*" {
			return
		}
		if again, err := Parse(string(origin)); again != origin {
			t.Errorf("%q gives %q, and then %q, %v", text, origin, again, err)
		}
		page := strings.Replace(string(origin), "*", "sub", 1)
		if !allows(origin, page) || allows(origin, page+".other.test/") || allows(origin, "null") {
			t.Errorf("%q does not allow exactly its own pages", origin)
		}
	})
}
