package openai

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
)

const formType = "Content-Type: multipart/form-data; boundary=b"

// formOf writes a form from each part's disposition and content.
func formOf(parts ...string) (form string) {
	for i := 0; i < len(parts); i += 2 {
		form += "--b\r\nContent-Disposition: form-data; " + parts[i] + "\r\n\r\n" + parts[i+1] + "\r\n"
	}
	return form + "--b--\r\n"
}

func TestKeySeesAndCallsOnlyItsModels(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m,secret|alias", echo)
	const key = "Key: k m undeployed"
	r.do(chat, forM, key).is(200, "/v1/chat/completions||"+forM)
	r.do("GET /v1/models", "", key).is(200, `{"data":[{"id":"m","object":"model","created":1,"owned_by":"f.ns"}],"object":"list"}`)
	for _, name := range []string{"secret", "alias", "nothing", "M"} {
		want := `{"error":{"message":"model: the API key k may not call \"` + name + `\"; use one of m, undeployed",` +
			`"type":"invalid_request_error","param":"model","code":"model_not_allowed"}}`
		r.do(chat, `{"model": "`+name+`"}`, key).is(403, want)
		r.do("GET /v1/models/"+name, "", key).is(403, want)
	}
	if got := r.do(chat, `{"model": "undeployed"}`, key).refuses(404, "use one of"); !strings.HasSuffix(got["message"].(string), "of m") {
		t.Errorf("the key is shown %v", got)
	}
	r.do(chat, `{"model": "alias"}`, "Key: k alias").is(200, "/v1/chat/completions||"+forM)
	r.do(chat, forM, "Key: k alias").refuses(403, "use one of alias")
}

func TestNoSpellingShowsTheServerAnotherModel(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "secret,m", echo)
	const mine, theirs = "name=model", "secret"
	for _, c := range []struct {
		query, body, header string
		status              int
	}{
		{"?model=m", "", "", 200},
		{"?model=m", `{"model": "m", "Model": "m"}`, "", 200},
		{"", formOf(`name="file"; filename="a.wav"`, "RIFF", mine, "m"), formType, 200},
		{"?model=m", `{"model": ""}`, "", 400},
		{"?model=m", `{"model": null}`, "", 400},
		{"?model=m", `{}`, "", 400},
		{"?model=m", `{"model": ["secret"]}`, "", 400},
		{"?model=m", `{"model": "secret", "seed": NaN}`, "", 400},
		{"?model=m", "\xef\xbb\xbf" + `{"model": "secret"}`, "", 400},
		{"?model=m", "model=secret", "Content-Type: application/x-www-form-urlencoded", 400},
		{"?model=m", `{"model": "secret"}`, formType, 400},
		{"", `{"model": "secret", "model": "m"}`, "", 403},
		{"", `{"mod\u0065l": "secret", "model": "m"}`, "", 403},
		{"", `{"model": "m", "Model": "secret"}`, "", 403},
		{"", "{" + strings.Repeat(`"model": "m",`, maxRepeats) + `"model": "m"}`, "", 400},
		{"?model=secret", forM, "", 403},
		{"?model=m&model=secret", "", "", 403},
		{"?model=m&a=b;MOD%45L=secret", "", "", 403},
		{"", formOf(mine, theirs, mine, "m"), formType, 403},
		{"", formOf(mine, "m", "name=Model", theirs), formType, 403},
		{"", formOf(mine, "m", mine+"; filename=x", theirs), formType, 400},
		{"", formOf(mine, "m", "name=x; name=model", theirs), formType, 400},
		{"", formOf(mine, "m", mine+"; name*=UTF-8''x", theirs), formType, 400},
		{"", `{"model": "secret"}` + "\r\n" + formOf(mine, "m"), formType, 400},
		{"", formOf(mine, "m") + formOf(mine, theirs), formType, 400},
		{"", formOf(mine, "m"), formType + "\r\nContent-Type: multipart/form-data; boundary=c", 400},
	} {
		headers := []string{"Key: k m"}
		if c.header != "" {
			headers = append(headers, c.header)
		}
		if got := r.do(chat+c.query, c.body, headers...); got.status != c.status {
			t.Errorf("%+v gave %d %s", c, got.status, got.body)
		}
	}
}

func TestKeyWithModelsCallsAFunctionByNameOnlyIfItCoversIt(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "a,b|alias", echo)
	r.deploy("late", "a", echo)
	r.deploy("b", "", echo)
	r.deploy("plain", "", echo)
	r.deploy("plain.other", "", echo)
	for call, status := range map[string]int{
		"f:": 200, "f: a b": 200, "f: f": 200, "f.ns: f": 200, "f: f.ns": 200, "plain: plain": 200, "plain.other: plain.other": 200, "b: b.ns": 200,
		"f: a": 403, "f: alias": 403, "late: a": 403, "b: b": 403, "plain: a b": 403, "plain.other: plain": 403, "missing: a": 403,
	} {
		name, models, _ := strings.Cut(call, ":")
		if got := r.do("POST /function/"+name+"/x", "", "Key: k"+models); got.status != status {
			t.Errorf("%q gave %d %s", call, got.status, got.body)
		}
	}
}

func TestKeyWithModelsIsNotToldWhichOthersTakeTheRoom(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m", nil, func(target *model.Target) {
		target.Status = function.Status{State: function.Waiting, Details: function.Details{WaitsOnlyForRoom: true, WhyWaiting: "secret is pinned"}}
	})
	ref := function.ParseRef("f", "ns")
	_, refused := r.Models.Table.Lease(t.Context(), ref)
	for _, models := range [][]string{nil, {"m"}} {
		ctx := calltrace.With(t.Context(), &calltrace.Trace{Key: &apikey.Key{Spec: apikey.Spec{Models: models}}})
		err := r.Models.HideOthers(ctx, ref, refused)
		if refusal.Status(err) != 503 || !strings.Contains(err.Error(), "no room") || strings.Contains(err.Error(), "secret") != (models == nil) {
			t.Errorf("a key for %v is told %v", models, err)
		}
	}
}
