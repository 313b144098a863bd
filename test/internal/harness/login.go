package harness

import (
	"fmt"
	"net/http"
	"testing"
)

// AwaitPassword waits until a provider takes the password. It then checks that the provider refuses the replaced one.
func AwaitPassword(t testing.TB, url, password, replaced string) {
	t.Helper()
	status := func(password string) int {
		return Connect(url, password, "", "").Do(t, http.MethodGet, "/system/info", "").Status
	}
	Eventually(t, func() error {
		if got := status(password); got != http.StatusOK {
			return fmt.Errorf("%s answers the new password with %d", url, got)
		}
		return nil
	})
	if got := status(replaced); got != http.StatusUnauthorized {
		t.Errorf("%s answers the replaced password with %d", url, got)
	}
}
