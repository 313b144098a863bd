//go:build cluster

package cluster_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/testcert"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// chartServesTLSAndTakesARenewal leaves the chart installed as it found it, with the tests' default values.
func chartServesTLSAndTakesARenewal(t *testing.T, plain *harness.Provider) {
	const origin = "https://chat.example.com"
	files := testcert.Write(t)
	store := func() {
		secret := kubectl(t, "-n faas-slice create secret tls ours --dry-run=client -o yaml --cert "+files.Cert+" --key "+files.Key)
		run(t, secret, "kubectl", "-n", "faas-slice", "apply", "-f", "-")
	}
	store()
	plain.MustDeploy(t, plain.Function("secured"))
	// This is no cleanup, because the test's context has ended by the time that those run.
	defer func() {
		install(t)
		kubectl(t, "-n faas-slice delete secret ours")
	}()
	run(t, "", "helm", strings.Fields("upgrade faas-slice ../../chart/faas-slice -n faas-slice --reuse-values "+
		"--set tls.existingSecret=ours,corsOrigins={"+origin+"}")...)
	awaitProvider(t) // The kubelet's probes pass.

	config := testcert.ClientConfig()
	config.ServerName = "localhost"
	client := &http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	awaitCallWith := func(router, certificate string) {
		harness.Eventually(t, func() error {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https"+router[len("http"):]+"/function/secured", nil)
			harness.Must(t, err)
			request.Header.Set("Origin", origin)
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			got := fmt.Sprint(response.Status, response.Header["Access-Control-Allow-Origin"], nameIn(response.TLS))
			return harness.Contains(got, "200 OK", origin, certificate)
		})
	}
	for _, router := range plain.Routers() {
		awaitCallWith(router, "first")
	}
	files.Renew(t, "second")
	store()
	// A kubelet updates a pod's mounts whenever the pod changes, and otherwise about once a minute.
	kubectl(t, fmt.Sprint("-n faas-slice annotate --overwrite pods -l app.kubernetes.io/component=provider changed=", time.Now().UnixNano()))
	for _, router := range plain.Routers() {
		awaitCallWith(router, "second")
	}
}

func nameIn(state *tls.ConnectionState) string { return state.PeerCertificates[0].Subject.CommonName }
