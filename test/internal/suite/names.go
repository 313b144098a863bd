package suite

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// longestSecretName is Kubernetes' limit in a cluster, and what fits into a file's name on one machine.
func longestSecretName(p *harness.Provider) int {
	if p.Agents == nil {
		return 235
	}
	return 253
}

func nameThatIsTooLongIsRefusedInEveryVerb(t *testing.T, p *harness.Provider) {
	// A write that would create the thing states the limit. For the other verbs the thing may also be simply not there.
	refused := func(route, body string, longest int, creates bool) {
		for _, length := range []int{64, 236, 245, 254, 300, 5000} {
			if length <= longest {
				continue
			}
			fill := strings.NewReplacer("NAME", strings.Repeat("n", length), "IMAGE", p.Image).Replace
			method, path, _ := strings.Cut(fill(route), " ")
			got := p.Do(t, method, path, fill(body))
			statesLimit := strings.Contains(got.Body, fmt.Sprint("at most ", longest)) || strings.Contains(got.Body, "at most 253")
			if creates && (got.Status != http.StatusBadRequest || !statesLimit) ||
				got.Status != http.StatusBadRequest && got.Status != http.StatusNotFound {
				t.Errorf("%s with %d letters gave %d %.300s", route, length, got.Status, got.Body)
			}
		}
	}
	const secret, deployment = `{"name": "NAME", "value": "v"}`, `{"service": "NAME", "image": "IMAGE"}`
	refused("POST /system/secrets", secret, longestSecretName(p), true)
	refused("PUT /system/secrets", secret, longestSecretName(p), true)
	refused("POST /system/functions", deployment, 63, true)
	refused("PUT /system/functions", deployment, 63, true)
	refused("PUT /system/groups", `{"metadata": {"name": "NAME"}, "spec": {"members": [{"name": "a"}]}}`, 63, true)
	refused("POST /system/namespace/", `{"name": "NAME"}`, 63, true)
	for route, body := range map[string]string{
		"DELETE /system/secrets":             secret,
		"DELETE /system/functions":           `{"functionName": "NAME"}`,
		"POST /system/functions":             `{"service": "a", "image": "IMAGE", "envProcess": "true", "secrets": ["NAME"]}`,
		"POST /system/scale-function/NAME":   `{"replicas": 1}`,
		"PUT /system/namespace/NAME":         `{}`,
		"GET /system/function/NAME":          "",
		"GET /system/logs?name=NAME":         "",
		"GET /system/secrets?namespace=NAME": "",
		"GET /system/namespace/NAME":         "",
		"DELETE /system/namespace/NAME":      "",
		"DELETE /system/group/NAME":          "",
		"GET /function/NAME":                 "",
		"GET /function/a.NAME":               "",
	} {
		refused(route, body, 63, false)
	}
}

// longestNamesWork has a secret that the list of secrets shows, so it is called by the test that checks that list.
func longestNamesWork(t *testing.T, p *harness.Provider) {
	name, secret := strings.Repeat("l", 63), strings.Repeat("s", longestSecretName(p))
	for _, method := range []string{http.MethodPost, http.MethodPut} {
		body := fmt.Sprintf(`{"name": %q, "value": %q}`, secret, method)
		requireStatus(t, 202)(p.Do(t, method, "/system/secrets", body).Status, nil)
	}
	d := p.Function(name)
	d.Secrets = []string{secret}
	p.MustDeploy(t, d)
	if got := readSecret(t, p, name, secret); got != http.MethodPut {
		t.Errorf("the replica reads %q", got)
	}
	harness.Must(t, p.DeleteSecret(t.Context(), secret, ""))
}
