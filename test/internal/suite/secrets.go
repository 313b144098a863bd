package suite

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// readSecret asks a replica for one of its secrets.
func readSecret(t *testing.T, p *harness.Provider, function, name string) string {
	t.Helper()
	dir := "/var/openfaas/secrets"
	if p.Image == "host" {
		dir = "$secret_mount_path"
	}
	return p.Do(t, http.MethodGet, "/function/"+function+"/read?path="+dir+"/"+name, "").Body
}

func requireStatus(t *testing.T, want int) func(int, error) {
	t.Helper()
	return func(got int, err error) {
		t.Helper()
		if got != want {
			t.Fatalf("got %d in place of %d: %v", got, want, err)
		}
	}
}

func secretsReachReplicasAndNobodyElse(t *testing.T, p *harness.Provider) {
	ctx, d := t.Context(), p.Function("confidant")
	d.Secrets = []string{"api-key", "cert.pem"}
	if status, err := p.Deploy(ctx, d); status != http.StatusBadRequest || !strings.Contains(err.Error(), "api-key") {
		t.Errorf("a deploy with an unknown secret gave %d, %v", status, err)
	}

	const raw = "swordfish\x00\xff\n"
	requireStatus(t, 202)(p.CreateSecret(ctx, types.Secret{Name: "api-key", Value: "swordfish-1"}))
	requireStatus(t, 409)(p.CreateSecret(ctx, types.Secret{Name: "api-key", Value: "swordfish-2"}))
	requireStatus(t, 202)(p.CreateSecret(ctx, types.Secret{Name: "cert.pem", Namespace: "openfaas-fn", Value: "swordfish", RawValue: []byte(raw)}))
	p.MustDeploy(t, d)
	if key, cert := readSecret(t, p, "confidant", "api-key"), readSecret(t, p, "confidant", "cert.pem"); key != "swordfish-1" || cert != raw {
		t.Errorf("the replica reads %q and %q", key, cert)
	}
	requireStatus(t, 202)(p.UpdateSecret(ctx, types.Secret{Name: "api-key", Value: "swordfish-3"}))
	p.MustUpdate(t, d)
	harness.Eventually(t, func() error { return harness.Contains(readSecret(t, p, "confidant", "api-key"), "swordfish-3") })

	for _, response := range []harness.Response{
		p.Do(t, http.MethodGet, "/system/secrets", ""), p.Do(t, http.MethodGet, "/system/functions", ""),
		p.Do(t, http.MethodGet, "/system/logs?name=confidant", ""),
		p.Do(t, http.MethodPut, "/system/secrets", `{"name": "api-key", "rawValue": "swordfish!"}`),
		p.Do(t, http.MethodPut, "/system/secrets", `{"name": "api-key", "value": ["swordfish"]}`),
		p.Do(t, http.MethodPut, "/system/secrets", `{"name": "api-key", "value": swordfish}`),
	} {
		if strings.Contains(response.Body, "swordfish") {
			t.Errorf("a value shows in %+v", response)
		}
	}
	harness.Must(t, p.DeleteSecret(ctx, "cert.pem", ""))
	if list, err := p.GetSecrets(ctx, ""); err != nil || len(list) != 1 || list[0].Name != "api-key" || list[0].Namespace != "openfaas-fn" {
		t.Errorf("the list is %+v, %v", list, err)
	}
	harness.Must(t, p.DeleteSecret(ctx, "api-key", ""))
	longestNamesWork(t, p)
}

// Namespaces tests a provider that may create them.
func Namespaces(t *testing.T, p *harness.Provider) {
	ctx := t.Context()
	requireStatus(t, 202)(p.CreateNamespace(ctx, types.FunctionNamespace{Name: "team", Labels: map[string]string{"owner": "vision"}}))
	requireStatus(t, 409)(p.CreateNamespace(ctx, types.FunctionNamespace{Name: "team"}))
	requireStatus(t, 400)(p.CreateNamespace(ctx, types.FunctionNamespace{Name: "kube-system"}))
	requireStatus(t, 202)(p.UpdateNamespace(ctx, types.FunctionNamespace{Name: "team", Annotations: map[string]string{"note": "a <b>"}}))
	got, err := p.GetNamespace(ctx, "team")
	if err != nil || got.Annotations["note"] != "a <b>" || got.Labels["openfaas"] != "1" || got.Labels["owner"] != "" {
		t.Errorf("the namespace is %+v, %v", got, err)
	}
	if names, err := p.GetNamespaces(ctx); err != nil || !slices.Equal(names, []string{"openfaas-fn", "team"}) {
		t.Errorf("the namespaces are %v, %v", names, err)
	}

	for _, namespace := range []string{"openfaas-fn", "team"} {
		requireStatus(t, 202)(p.CreateSecret(ctx, types.Secret{Name: "who", Namespace: namespace, Value: namespace}))
		d := p.Function("twin", quarter)
		d.Namespace, d.Secrets = namespace, []string{"who"}
		p.MustDeploy(t, d)
	}
	for target, want := range map[string]string{"twin": "openfaas-fn", "twin.team": "team"} {
		if got := readSecret(t, p, target, "who"); got != want {
			t.Errorf("%s reads %q", target, got)
		}
	}
	// Some clients name the namespace in the query alone.
	requireStatus(t, 202)(p.Do(t, http.MethodPost, "/system/scale-function/twin?namespace=team", `{"replicas": 2}`).Status, nil)
	p.AwaitReady(t, "twin.team", 2)
	p.AwaitReady(t, "twin", 1)

	harness.Must(t, p.DeleteNamespace(ctx, "team"))
	requireStatus(t, 404)(p.Do(t, http.MethodGet, "/function/twin.team", "").Status, nil)
	if names, err := p.GetNamespaces(ctx); err != nil || len(names) != 1 {
		t.Errorf("the namespaces are %v, %v", names, err)
	}
	p.AwaitSum(t, 1, "faas_slice_gpu_replicas")
	p.Call(t, "twin")
	harness.Must(t, p.DeleteSecret(ctx, "who", ""))
	applyCreatesANamespace(t, p)
}
