//go:build cluster

package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

// claim makes a claim on a folder that every node sees. More goes into the volume's spec.
func claim(t *testing.T, name, mode, dir, more string) {
	t.Helper()
	apply(t, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [%[2]s], capacity: {storage: 1Gi},
  claimRef: {name: %[1]s, namespace: openfaas-fn}, %[4]s: {path: %[3]q}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s, namespace: openfaas-fn},
  spec: {accessModes: [%[2]s], volumeName: %[1]s, storageClassName: "", resources: {requests: {storage: 1Gi}}}}`, name, mode, dir, more))
	// A change has the claim looked at now, and not at the next resync.
	kubectl(t, "annotate pvc "+name+" example.com/poked=1")
	awaitOutput(t, "get pvc "+name, "Bound")
}

func claimsHoldWeightsAndCacheAndPickTheNode(t *testing.T, p *harness.Provider) {
	dir, err := os.MkdirTemp(os.Getenv("CLUSTER_STATE"), "volumes")
	harness.Must(t, err)
	harness.Must(t, os.CopyFS(dir, fstest.MapFS{"weights/tiny llama/weights": {Data: []byte("42")}, "shared/.keep": {}}))
	// An empty fleet would put a replica on node1.
	claim(t, "weights", "ReadWriteOnce", filepath.Join(dir, "weights"),
		"nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node2]}]}]}}, local")
	claim(t, "one-node", "ReadWriteOnce", filepath.Join(dir, "shared"), "hostPath")
	claim(t, "one-pod", "ReadWriteOncePod", filepath.Join(dir, "shared"), "hostPath")
	nodesOf := func(names string) string {
		return kubectl(t, "get pods -l faas_function="+names+" -o jsonpath={.items[*].spec.nodeName}")
	}

	t.Run("Local", func(t *testing.T) {
		suite.Folders(t, p, "pvc://weights/tiny llama", "pvc://weights/cache")
		if node := nodesOf("weighty"); node != "node2" {
			t.Errorf("it runs on %s", node)
		}
	})
	p.AwaitEmpty(t)
	t.Run("ReadWriteOnce", func(t *testing.T) {
		suite.Refused(t, p, p.Function("single", "faas-slice/model=pvc://one-pod"), "faas-slice/model", "ReadWriteOncePod")
		p.MustDeploy(t, p.Function("halves", "kubeshare/gpu_request=0.5", "com.openfaas.scale.min=3", "faas-slice/cache=pvc://one-node"))
		p.AwaitStatus(t, "halves", "2 of 3 replicas ready", "1 is on a node that cannot mount its claim")
		p.MustDeploy(t, p.Function("beside", "com.openfaas.scale.min=2", "faas-slice/model=pvc://one-node"))
		p.AwaitReady(t, "beside", 2)
		if nodes := nodesOf("halves") + " " + nodesOf("beside"); strings.Count(nodes, nodes[:5]) != 4 {
			t.Errorf("they run on %s", nodes)
		}
	})
	p.AwaitEmpty(t)
}

func privateImagesArePulled(t *testing.T, p *harness.Provider) {
	registry := harness.StartRegistry(t, "10.200.0.254:5000", filepath.Join(os.Getenv("CLUSTER_STATE"), "testfn"))
	for name, password := range map[string]string{"login": registry.Password, "wrong-login": "guess"} {
		apply(t, kubectl(t, fmt.Sprintf("create secret docker-registry %s --docker-server=%s --docker-username=%s --docker-password=%s --dry-run=client -o yaml",
			name, registry.Address, registry.User, password)))
	}
	apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: plain, namespace: openfaas-fn}, stringData: {token: "1234"}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller, namespace: openfaas-fn}, imagePullSecrets: [{name: login}]}`)
	suite.Registry(t, p, registry, func(d *types.FunctionDeployment) { d.Secrets = []string{"login", "plain"} })
	harness.Must(t, harness.Contains(p.Do(t, "GET", "/function/private/read?path=/var/openfaas/secrets/.dockerconfigjson", "").Body, "no such file"))

	// The account's login counts beside the function's own, and a secret's only key is its value.
	d := p.Function("accounted", "com.openfaas.serviceaccount=puller", "faas-slice/secret-env=TOKEN=plain")
	d.Image, d.Secrets, d.Constraints = registry.Push(t, "accounted", tag, tag), []string{"wrong-login", "plain"}, []string{"kubernetes.io/hostname=node1"}
	p.MustDeploy(t, d)
	if token := p.Call(t, "accounted").Env["TOKEN"]; token != "1234" {
		t.Errorf("its token is %q", token)
	}

	// Without a login that works, the node's copy runs.
	delete(*d.Annotations, "com.openfaas.serviceaccount")
	p.MustUpdate(t, d)
	p.AwaitStatus(t, "accounted", "1 of 1 replicas ready;", "it may run an older copy of its image", "401")
}
