package openai

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readKey(t *testing.T, text string) (Key, error) {
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadKey(path)
}

func TestKeyGuardsAllAndReachesNoFunction(t *testing.T) {
	key, err := readKey(t, " sk-right\n")
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, func(h *handler) { h.Key = key })
	r.deploy("f", "m", echo)
	for header, why := range map[string]string{
		"X-Other: sk-right": "missing", "Authorization: sk-right": "missing", "Authorization: Basic sk-right": "missing",
		"Authorization: Bearer": "wrong", "Authorization: Bearer sk-righ": "wrong", "Authorization: Bearer sk-right2": "wrong",
	} {
		r.begin("GET /v1/models", header).reply().refuses(401, why)
		// The body never comes, so the refusal cannot have waited for it.
		refused := r.begin(chat, header, length(100)).reply()
		if refused.refuses(401, why)["code"] != "invalid_api_key" || refused.header.Get("WWW-Authenticate") != "Bearer" || strings.Contains(refused.body, "sk-") {
			t.Errorf("%s gave %v %s", header, refused.header, refused.body)
		}
	}
	r.do(chat, forM, "Authorization: bearer sk-right").is(200, "/v1/chat/completions||"+forM)
}

func TestWithoutAKeyTheFunctionGetsTheClients(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m", echo)
	r.do(chat, forM, "Authorization: Bearer its-own").is(200, "/v1/chat/completions|Bearer its-own|"+forM)
}

func TestFileWithoutOneKeyIsRefusedUnquoted(t *testing.T) {
	for _, text := range []string{"", "\n", "sk-one\nsk-two\n"} {
		if _, err := readKey(t, text); err == nil || strings.Contains(err.Error(), "sk-") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
