package remote

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func saveLogins(t *testing.T, text string) {
	dir := t.TempDir()
	t.Setenv("OPENFAAS_CONFIG", dir)
	if err := os.WriteFile(filepath.Join(dir, "config.yml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestLoginFileWhoseAliasesExplodeIsRefused(t *testing.T) {
	saveLogins(t, "a: &a "+strings.Repeat("x", 100_000)+"\nb: ["+strings.Repeat("*a,", 300)+"]")
	if _, err := loginFor("http://gateway"); err == nil || !strings.Contains(err.Error(), "aliases add more") {
		t.Errorf("it gave %v", err)
	}
}

func FuzzLoginIsFoundOrTheErrorSaysWhatToDo(f *testing.F) {
	f.Add("auths:\n- gateway: http://gateway/\n  auth: basic\n  token: YWRtaW46cHc=\n")
	f.Fuzz(func(t *testing.T, text string) {
		saveLogins(t, text)
		login, err := loginFor("http://gateway")
		if err == nil && strings.Contains(login.User, ":") || err != nil && !strings.Contains(err.Error(), "faas-cli") {
			t.Fatalf("%+v, %v", login, err)
		}
	})
}
