package suite

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// Anonymous makes a request without the password.
func Anonymous(t *testing.T, p *harness.Provider, method, path, body string) harness.Response {
	t.Helper()
	request := p.Request(t, method, path, body)
	request.Header.Del("Authorization")
	response, err := harness.Send(request)
	harness.Must(t, err)
	return response
}

// RefusedInPrivate requires that a call without the password gets a 503 with the kind of trouble and the place of the
// details, and that no route which needs no password shows any of the private texts. The function's model has its name.
func RefusedInPrivate(t *testing.T, p *harness.Provider, name, kind string, private ...string) {
	t.Helper()
	check := func(method, path, body string) harness.Response {
		response := Anonymous(t, p, method, path, body)
		for _, text := range private {
			if strings.Contains(fmt.Sprint(response), text) {
				t.Errorf("%s shows %q: %.500s", path, text, response.Body)
			}
		}
		return response
	}
	for _, path := range []string{"/function/" + name, "/v1/completions"} {
		harness.Eventually(t, func() error {
			response := check(http.MethodPost, path, fmt.Sprintf(`{"model": %q}`, name))
			if response.Status != http.StatusServiceUnavailable {
				return fmt.Errorf("%s gave %+v", path, response)
			}
			return harness.Contains(response.Body, kind, "faas-cli describe "+name, "faas-cli logs "+name)
		})
	}
	for _, path := range []string{
		"/v1/models", "/v1/models/" + name, "/async-function/" + name, "/metrics", "/healthz", "/ui/", "/ui/absent",
		"/system/function/" + name, "/system/fleet",
	} {
		check(http.MethodGet, path, "")
	}
}

func callerWithoutThePasswordSeesNoOutput(t *testing.T, p *harness.Provider) {
	const output = "the weights are missing"
	p.MustDeploy(t, p.Function("tattler", "-crash", "faas-slice/openai-model=tattler"))
	p.AwaitStatus(t, "tattler", output)
	RefusedInPrivate(t, p, "tattler", "its process exits", output)
}
