//go:build cluster

package cluster_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

const deleteAllKeys = "-n faas-slice delete configmaps -l faas-slice/keys-of=faas-slice"

func restartProviders(t *testing.T, p *harness.Provider) *harness.Provider {
	t.Helper()
	kubectl(t, "-n faas-slice rollout restart deployment/faas-slice")
	awaitProvider(t)
	harness.Eventually(t, func() error {
		_, err := harness.Send(p.Request(t, http.MethodGet, "/healthz", ""))
		return err
	})
	return p
}

// suiteWithKeys leaves /v1 open again, in the way that the manual gives.
func suiteWithKeys(t *testing.T, p *harness.Provider) {
	defer func() {
		kubectl(t, deleteAllKeys)
		suite.KeyGets(t, http.StatusOK, "", restartProviders(t, p))
	}()
	suite.RunWithKeys(t, p)
	t.Run("KubectlRevokes", func(t *testing.T) { kubectlRevokesAKeyAtEveryProvider(t, p) })
	t.Run("Restarts", func(t *testing.T) {
		suite.KeysOutlastRestarts(t, p, func() *harness.Provider { return restartProviders(t, p) }, func() string {
			return kubectl(t, "-n faas-slice get configmaps,events -o yaml") +
				kubectl(t, "-n faas-slice logs --tail=-1 -l app.kubernetes.io/component=provider")
		})
	})
}

// No provider announces this write, so each must learn of it from its watch.
func kubectlRevokesAKeyAtEveryProvider(t *testing.T, p *harness.Provider) {
	secret := p.MustCreateKey(t, apikey.Spec{Name: "watched"})
	kubectl(t, "-n faas-slice delete configmap faas-slice-key-watched")
	for _, url := range p.Routers() {
		harness.Eventually(t, func() error {
			return harness.Contains(harness.Connect(url, "", "", "").DoWithKey(t, secret, http.MethodGet, "/v1/models", "").Body, "revoked")
		})
	}
}

func providerMayWriteOnlyItsKeysConfigMaps(t *testing.T) {
	const asProvider = "-n faas-slice --as system:serviceaccount:faas-slice:faas-slice --dry-run=server "
	for words, want := range map[string]string{
		"create configmap faas-slice-key-probe": "<nil>",
		"create configmap other":                "only the ConfigMaps of its API keys",
		"delete configmap kube-root-ca.crt":     "only the ConfigMaps of its API keys",
		"label configmap kube-root-ca.crt a=b":  "cannot patch",
	} {
		if _, err := try("", "kubectl", strings.Fields(asProvider+words)...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", words, err)
		}
	}
}
