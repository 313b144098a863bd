package remote

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// net/http reads HTTP_PROXY once, so no test of this package may send a request before this one.
func TestProviderReachesItselfPastAProxy(t *testing.T) {
	answering := func(text string) *httptest.Server {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(text)) }))
		t.Cleanup(server.Close)
		return server
	}
	t.Setenv("HTTP_PROXY", answering("proxy").URL)
	t.Setenv("NO_PROXY", "example.invalid")
	stateDir := t.TempDir()
	for _, name := range []string{"basic-auth-user", "basic-auth-password"} {
		if err := os.WriteFile(filepath.Join(stateDir, name), []byte("a"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// This address leads to loopback, but net/http does not exempt it from a proxy.
	address := strings.Replace(answering("provider").Listener.Addr().String(), "127.0.0.1", "0.0.0.0", 1)
	for want, connect := range map[string]func(address, stateDir string) (*Client, error){"proxy": Connect, "provider": ConnectOwn} {
		client, err := connect(address, stateDir)
		if err != nil {
			t.Fatal(err)
		}
		if reply, err := client.Do(t.Context(), http.MethodGet, "/", nil); string(reply) != want {
			t.Errorf("the %s was to answer, and it got %q, %v", want, reply, err)
		}
	}
}
