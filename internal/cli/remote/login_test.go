package remote

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDefaultStateDirectoryIsOnlyForLoopbackWithNoLogin(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	saveLogins(t, "auths: [{gateway: 'http://127.0.0.1:1', auth: basic, token: YWRtaW46c2F2ZWQ=}]")
	dir, _ := DefaultStateDir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"basic-auth-user", "basic-auth-password"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("own"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// Connect contacts none of these.
	for address, want := range map[string]string{
		"127.0.0.1:1": "saved", "127.0.0.1:2": "own", "localhost:2": "own", "[::1]:2": "own", "127.0.0.1.example:2": "", "192.0.2.1:2": "",
	} {
		c, err := Connect(address, "")
		if (err != nil) != (want == "") || err == nil && c.credentials.Password != want {
			t.Errorf("%s gives %+v, %v", address, c.credentials, err)
		}
	}
}
