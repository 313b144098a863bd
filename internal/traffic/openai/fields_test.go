package openai

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

func init() { _ = flag.Set("rapid.seed", "1") }

var (
	names = rapid.StringMatching(`[\w./:@+=-]{1,256}`)
	// otherKeys are close to the field's, and decoys look like the field to anything less than a parser.
	otherKeys = rapid.SampledFrom([]string{"messages", "file", "Model", "MODEL", "model ", "models", `"model"`, "model[]"})
	decoys    = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"decoy", `","model":"decoy`, `{"model": "decoy"}`, `\`, strings.Repeat("long ", 5000),
		"\r\n--other\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\ndecoy\r\n",
	}))
)

func modelInBody(contentType string, body []byte) (string, error) {
	fields := readFields(http.Header{"Content-Type": {contentType}}, body)
	return fields.model()
}

func modelInJSON(body []byte) (string, error) {
	fields := readJSON(body)
	return fields.model()
}

func modelOfRequest(r *http.Request, body []byte) (string, error) {
	return modelOf(new(readFields(r.Header, body)), modelsInQuery(r.URL.RawQuery))
}

func values(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{decoys.AsAny(), rapid.Int().AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil)}
	if depth > 0 {
		inner := values(depth - 1)
		choices = append(choices, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(rapid.OneOf(rapid.Just(modelField), otherKeys), inner, 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

// spell writes ASCII as a JSON string, plainly or with every letter escaped.
func spell(t *rapid.T, text string) string {
	if rapid.Bool().Draw(t, "escaped") {
		var escaped strings.Builder
		for _, r := range text {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		}
		text = escaped.String()
	}
	return `"` + text + `"`
}

func TestOnlyTheTopLevelFieldCountsWhereverItStandsInJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var members []string
		count, want := rapid.IntRange(0, 5).Draw(t, "members"), ""
		place := rapid.IntRange(-1, count-1).Draw(t, "place")
		for i := range count {
			space := rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space")
			if i == place {
				want = names.Draw(t, "name")
				members = append(members, space+spell(t, modelField)+space+":"+space+spell(t, want)+space)
				continue
			}
			key, _ := json.Marshal(otherKeys.Draw(t, "key"))
			value, _ := json.Marshal(values(3).Draw(t, "value"))
			members = append(members, string(key)+":"+space+string(value))
		}
		contentType := rapid.SampledFrom([]string{"application/json", "", "application/x-www-form-urlencoded", ";"}).Draw(t, "type")
		if got, err := modelInBody(contentType, []byte("{"+strings.Join(members, ",")+"}")); got != want || err != nil {
			t.Fatalf("found %q, %v, and not %q", got, err, want)
		}
	})
}

func TestOnlyTheFieldCountsWhereverItStandsInAForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var body bytes.Buffer
		form, count, want := multipart.NewWriter(&body), rapid.IntRange(1, 5).Draw(t, "parts"), ""
		place := rapid.IntRange(-1, count-1).Draw(t, "place")
		for i := range count {
			switch {
			case i == place:
				want = names.Draw(t, "name")
				_ = form.WriteField(modelField, want)
			case rapid.Bool().Draw(t, "file"):
				file, _ := form.CreateFormFile(rapid.SampledFrom([]string{"file", modelField}).Draw(t, "key"), "speech.wav")
				_, _ = file.Write(append(rapid.SliceOf(rapid.Byte()).Draw(t, "audio"), decoys.Draw(t, "tail")...))
			default:
				_ = form.WriteField(otherKeys.Draw(t, "key"), decoys.Draw(t, "value"))
			}
		}
		_ = form.Close()
		if got, err := modelInBody(form.FormDataContentType(), body.Bytes()); got != want || err != nil {
			t.Fatalf("found %q, %v, and not %q", got, err, want)
		}
	})
}

func TestCallThatNamesNoModelIsToldWhy(t *testing.T) {
	const form, part = "multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=model\r\n\r\n"
	for _, c := range []struct{ contentType, body, why string }{
		{"", "", "model: it is missing"},
		{"", "null", "model: it is missing"},
		{"", `{"model": null}`, "model: it is missing"},
		{"", `{"model": ""}`, "model: it is missing"},
		{"", `{"model": 7}`, "model: it is not a string"},
		{"", `{"model": ["a"]}`, "model: it is not a string"},
		{"", `{"model": "` + strings.Repeat("a", longestValue) + `"}`, "model: it is not a string of at most 256"},
		{"", `[{"model": "a"}]`, "it is a JSON array"},
		{"", `{"model": "a", "prompt": "cut`, "unexpected end"},
		{"", strings.Repeat(`{"a":`, 1<<20), "exceeded max depth"},
		{"application/x-www-form-urlencoded", "model=a", "neither a JSON object nor a multipart form"},
		{"multipart/form-data", part + "a\r\n--b--\r\n", "boundary is empty"},
		{form, `{"model": "a"}`, "not the multipart form"},
		{form, part + "a", "not the multipart form"},
		{form, part + strings.Repeat("a", function.MaxModelNameBytes+1) + "\r\n--b--\r\n", "model: it is not a string of at most 256"},
	} {
		r := httptest.NewRequest(http.MethodPost, "/v1/completions", nil)
		r.Header.Set("Content-Type", c.contentType)
		if model, err := modelOfRequest(r, []byte(c.body)); refusal.Status(err) != http.StatusBadRequest || !strings.Contains(err.Error(), c.why) {
			t.Errorf("%.60q gave %q, %v", c.body, model, err)
		}
	}
}

func TestQueryNamesTheModelWhereTheBodyDoesNot(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/v1/realtime?model=org%2Fquery", nil)
	for body, want := range map[string]string{
		"": "org/query", "{}": "org/query", "RIFF": "org/query", `{"model": "body"}`: "body", `{"model": "first", "model": "last"}`: "last",
	} {
		if got, err := modelOfRequest(r, []byte(body)); got != want || err != nil {
			t.Errorf("%q gave %q, %v", body, got, err)
		}
	}
}

func TestBodyIsRefusedExactlyWhereTheStandardLibraryRefusesIt(t *testing.T) {
	const valid = `{"a":[-1.5e3,0,true,null,{"b":"\u00e9\n"}], "model" : "m" ,"c":{}} `
	scraps := rapid.SliceOfN(rapid.SampledFrom([]byte("{}[]\",:\\u0-.e \n\x00\xff")), 0, 2)
	rapid.Check(t, func(t *rapid.T) {
		for range 100 {
			start := rapid.IntRange(0, len(valid)).Draw(t, "start")
			end := rapid.IntRange(start, min(start+2, len(valid))).Draw(t, "end")
			body := []byte(valid[:start] + string(scraps.Draw(t, "scrap")) + valid[end:])
			var want struct{ Model string }
			wantErr := json.Unmarshal(body, &want)
			if got, err := modelInJSON(body); (err == nil) != (wantErr == nil) || err == nil && got != want.Model {
				t.Fatalf("%q gave %q, %v, and not %q, %v", body, got, err, want.Model, wantErr)
			}
		}
	})
}

func BenchmarkModelIn100KB(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 0))
	// With a single body, the processor would learn where its escapes are.
	var bodies [16][]byte
	for i := range bodies {
		var text string
		for len(text) < 100<<10 {
			text += strings.Repeat("a", random.IntN(120)) + `\n`
		}
		bodies[i] = []byte(`{"messages":[{"role":"user","content":"` + text + `"}],"model":"m"}`)
	}
	for i := 0; b.Loop(); i++ {
		if model, err := modelInJSON(bodies[i%len(bodies)]); model != "m" {
			b.Fatal(model, err)
		}
	}
}

func TestOnlyWhiteSpaceMayFollowTheBody(t *testing.T) {
	for rest, valid := range map[string]bool{"": true, " \r\n": true, "[0,": false, `"a`: false, "{": false, "x": false, "\x00": false} {
		if _, err := modelInJSON([]byte(`{"model": "m"}` + rest)); (err == nil) != valid {
			t.Errorf("with %q after the body: %v", rest, err)
		}
	}
}
