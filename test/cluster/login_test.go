//go:build cluster

package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

// changePassword changes the Secret, and has it reach one provider after the other. It calls between while they differ,
// unless a kubelet has been quicker by itself.
func changePassword(t *testing.T, from, to string, between func(firstURL string)) {
	kubectl(t, fmt.Sprintf(`-n faas-slice patch secret basic-auth -p {"stringData":{"basic-auth-password":%q}}`, to))
	for i, pod := range strings.Fields(kubectl(t, providers+" -o name")) {
		// A kubelet updates a pod's mounts whenever the pod changes, and otherwise about once a minute.
		kubectl(t, fmt.Sprint("-n faas-slice annotate --overwrite ", pod, " changed=", time.Now().UnixNano()))
		url := "http://" + kubectl(t, "-n faas-slice get "+pod+" -o jsonpath={.status.podIP}") + ":8080"
		harness.AwaitPassword(t, url, to, from)
		if i == 0 {
			between(url)
		}
	}
}

func passwordReachesTheProvidersInTurn(t *testing.T, p *harness.Provider) {
	suite.ChangeOfPassword(t, p, func(from, to string) {
		began := time.Now().UTC().Format(time.RFC3339)
		changePassword(t, from, to, func(url string) {
			// The pod goes at once only if the leader hears from the other provider that it is drained.
			first := harness.Connect(url, to, p.Image, p.Command)
			first.MustDeploy(t, first.Function("passing"))
			first.Call(t, "passing")
			harness.Must(t, first.ScaleFunction(t.Context(), "passing", "", 0))
			kubectl(t, "wait --for=delete --timeout=30s pods -l faas_function=passing")
			harness.Must(t, first.DeleteFunction(t.Context(), "passing", ""))
		})
		logs := kubectl(t, "-n faas-slice logs --tail=-1 --since-time="+began+" -l app.kubernetes.io/component=provider")
		if strings.Contains(logs, "401 Unauthorized") || strings.Count(logs, "the login has changed") < 2 {
			t.Errorf("the providers' logs are:\n%s", logs)
		}
	})
}
