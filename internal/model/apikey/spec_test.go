package apikey_test

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

const fullSpec = `{"name": "team-1", "models": ["org/M-3.1:8b", "f.ns"], "priority": -1000, "requestsPerMinute": 600,
	"tokensPerMinute": 9000, "expires": "2030-01-01T02:00:00+01:00"}`

func TestSpecIsRead(t *testing.T) {
	for body, want := range map[string]apikey.Spec{
		fullSpec: {
			Name: "team-1", Models: []string{"org/M-3.1:8b", "f.ns"}, Priority: -1000, RequestsPerMinute: 600, TokensPerMinute: 9000,
			Expires: now.Add(time.Hour),
		},
		`{"name": "a", "models": null, "priority": null, "requestsPerMinute": 0, "expires": null}`: {Name: "a"},
	} {
		if got, err := apikey.ParseSpec([]byte(body), now); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", body, got, err)
		}
	}
}

func TestBadSpecIsRefusedWithItsCause(t *testing.T) {
	const named = `{"name": "a", `
	for body, cause := range map[string]string{
		``: "body:", `[]`: "body:", `{"name": "a"} {}`: "body:", `null`: "name: it is missing", `{"name": 7}`: "name: 7",
		`{"name": "../a"}`: "not a valid name", `{"name": "Chat"}`: "lower-case", `{"name": "openai-key-file"}`: "--openai-key-file",
		`{"name": "` + strings.Repeat("a", 64) + `"}`: "at most 63",
		`{"name": "` + apikey.NewSecret() + `"}`:      "a key's secret",

		named + `"model": ["m"]}`:                  `no field "model"`,
		named + `"Models": ["m"]}`:                 `no field "Models"`,
		named + `"requests_per_minute": 1}`:        "requestsPerMinute",
		named + `"hash": "00"}`:                    `no field "hash"`,
		named + `"models": ["m"], "models": null}`: "each field once",

		named + `"models": "m"}`:      "a list of names",
		named + `"models": []}`:       "the list is empty",
		named + `"models": [""]}`:     "names is empty",
		named + `"models": [null]}`:   "names is empty",
		named + `"models": ["a,b"]}`:  "a comma",
		named + `"models": ["*"]}`:    "a star",
		named + `"models": [" a"]}`:   "a space",
		named + `"models": ["a\nb"]}`: "not text",

		named + `"models": ["` + strings.Repeat("m", 257) + `"]}`:     "limit of 256",
		named + `"models": [` + strings.Repeat(`"m",`, 200) + `"m"]}`: "limit of 200",

		named + `"priority": 1001}`:                 "-1000 to 1000",
		named + `"priority": -1001}`:                "-1000 to 1000",
		named + `"priority": 1.5}`:                  "-1000 to 1000",
		named + `"requestsPerMinute": -1}`:          "requestsPerMinute: -1",
		named + `"tokensPerMinute": -1}`:            "tokensPerMinute: -1",
		named + `"tokensPerMinute": 1000000000001}`: "out of range",

		named + `"expires": "30d"}`:                       "RFC 3339",
		named + `"expires": ""}`:                          "RFC 3339",
		named + `"expires": "2030-01-01T00:00:00Z"}`:      "in the past",
		named + `"expires": "0001-01-01T00:00:00Z"}`:      "in the past",
		named + `"expires": "9999-12-31T23:00:00-05:00"}`: "year 9999",
	} {
		_, err := apikey.ParseSpec([]byte(body), now)
		if refusal.Status(err) != http.StatusBadRequest || !strings.Contains(err.Error(), cause) || apikey.ContainsSecret(err.Error()) {
			t.Errorf("%.100s gave %v", body, err)
		}
	}
}

// storedV1 is a key as the first release with keys stored it. Every later release must read it.
const storedV1 = `{"version": 1, "name": "chat", "models": ["m"], "priority": 2, "requestsPerMinute": 3, "tokensPerMinute": 4,
	"expires": "2001-01-01T00:00:00Z", "created": "2000-01-01T00:00:00Z",
	"hash": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}`

func TestStoredKeyIsReadWholeOrNotAtAll(t *testing.T) {
	key, err := apikey.Decode("chat", []byte(storedV1))
	if err != nil || key.Hash != apikey.HashOf("abc") || key.MayCall("other") || !key.ExpiredAt(now) ||
		key.Priority != 2 || key.RequestsPerMinute != 3 || key.TokensPerMinute != 4 {
		t.Errorf("it is %+v, %v", key, err)
	}
	for _, c := range []struct{ old, changed, cause string }{
		{`"version": 1`, `"version": 2`, "format 2"}, {`"version": 1,`, ``, "no format version"},
		{`"models"`, `"modles"`, "modles"}, {`["m"]`, `[]`, "empty"}, {`"chat"`, `"other"`, `"other"`},
		{`"ba78`, `"`, "hexadecimal"}, {`: 3`, `: -3`, "out of range"}, {`"}`, `"`, "unexpected end"},
		{storedV1, `{"version": 1, "name": "chat"}`, "no hash"},
	} {
		_, err := apikey.Decode("chat", []byte(strings.Replace(storedV1, c.old, c.changed, 1)))
		if err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s in place of %s gave %v", c.changed, c.old, err)
		}
	}
}

func FuzzAcceptedSpecIsStoredWholeAndWithoutItsSecret(f *testing.F) {
	f.Add([]byte(fullSpec))
	f.Add([]byte(`{"name": "a", "models": ["\ud800<"], "expires": "9999-12-31T23:59:59.5Z"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		spec, err := apikey.ParseSpec(body, now)
		if err != nil {
			if refusal.Status(err) != http.StatusBadRequest {
				t.Fatalf("the error is no refusal: %v", err)
			}
			return
		}
		key, issued := apikey.Issue(spec, now)
		data, err := key.Encode()
		if err != nil || strings.Contains(string(data), issued.Secret) || filepath.Base(spec.Name) != spec.Name || spec.ExpiredAt(now) {
			t.Fatalf("%+v is stored as %s, %v", spec, data, err)
		}
		// The standard decoder shows that no field of the body has been lost.
		var plain apikey.Spec
		if err := json.Unmarshal(body, &plain); err != nil {
			t.Fatal(err)
		}
		plain.Expires = plain.Expires.UTC()
		back, err := apikey.Decode(spec.Name, data)
		if err != nil || !reflect.DeepEqual(back.Spec, plain) || back.Hash != apikey.HashOf(issued.Secret) {
			t.Fatalf("%+v comes back as %+v, %v", plain, back, err)
		}
	})
}

func FuzzDecodedKeyIsValidAndHasItsName(f *testing.F) {
	f.Add([]byte(storedV1))
	f.Fuzz(func(t *testing.T, data []byte) {
		key, err := apikey.Decode("chat", data)
		if err != nil {
			return
		}
		// One key that could not be listed would break the list of all.
		if _, err := json.Marshal(key.Listed()); err != nil || key.Name != "chat" || key.Check() != nil || key.Hash == (apikey.Hash{}) {
			t.Fatalf("it is %+v, %v", key, err)
		}
	})
}
