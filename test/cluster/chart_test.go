//go:build cluster

package cluster_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func rolesGrantNoMoreThanIsNeeded(t *testing.T, _ *harness.Provider) {
	for _, c := range []struct{ account, action, want string }{
		{"faas-slice", "create pods -n openfaas-fn", "yes"},
		{"faas-slice", "create pods -n kube-system", "no"},
		{"faas-slice", "list pods -n default", "no"},
		{"faas-slice", "get secrets -n faas-slice", "no"},
		{"faas-slice", "list configmaps -n openfaas-fn", "no"},
		{"faas-slice", "patch nodes", "no"},
		{"faas-slice", "patch persistentvolumes", "no"},
		{"faas-slice", "create persistentvolumeclaims -n openfaas-fn", "no"},
		{"faas-slice", "patch persistentvolumeclaims -n default", "no"},
		{"faas-slice", "delete persistentvolumeclaims -n openfaas-fn", "no"},
		{"faas-slice", "create namespaces", "no"},
		{"faas-slice-agent", "watch pods -n openfaas-fn", "yes"},
		{"faas-slice-agent", "delete pods -n openfaas-fn", "no"},
		{"faas-slice-agent", "list sharepods -n openfaas-fn", "no"},
		{"faas-slice-agent", "get secrets -n openfaas-fn", "no"},
	} {
		got, _ := try("", "kubectl", strings.Fields("auth can-i --as system:serviceaccount:faas-slice:"+c.account+" "+c.action)...)
		if got != c.want {
			t.Errorf("may %s %s? %q", c.account, c.action, got)
		}
	}
	providerMayOnlyReserveInItsOwnNamespace(t)
	providerMayWriteOnlyItsKeysConfigMaps(t)
}

func upgradeKeepsReplicasAndAddsNamespaces(t *testing.T, before *harness.Provider) {
	before.MustDeploy(t, before.Function("twin", "kubeshare/gpu_request=0.75", "WHO=first"))
	instance := before.Call(t, "twin").Instance
	p := install(t, "allNamespaces=true")
	kubectl(t, "-n faas-slice rollout status daemonset/faas-slice-agent --timeout 90s")
	if got := p.Call(t, "twin").Instance; got != instance || p.Password != before.Password {
		t.Errorf("the upgrade changed the password, or the replica from %s to %s", instance, got)
	}

	t.Cleanup(func() { kubectl(t, "delete namespace baseline") })
	// Pod Security's baseline also refuses the usual preStop hook.
	run(t, `{apiVersion: v1, kind: Namespace, metadata: {name: baseline, labels: {openfaas: "1", pod-security.kubernetes.io/enforce: baseline}}}`,
		"kubectl", "apply", "-f", "-")
	harness.Eventually(t, func() error {
		return harness.Contains(p.Do(t, http.MethodGet, "/system/namespaces", "").Body, "baseline")
	})
	second := p.Function("twin", "kubeshare/gpu_request=0.75", "WHO=second")
	second.Namespace = "baseline"
	p.MustDeploy(t, second)
	p.AwaitReady(t, "twin.baseline", 1)
	first, other := p.Call(t, "twin").Env, p.Call(t, "twin.baseline").Env
	if first["WHO"] != "first" || other["WHO"] != "second" || first["CUDA_VISIBLE_DEVICES"] == other["CUDA_VISIBLE_DEVICES"] {
		t.Errorf("the two functions have %v and %v", first, other)
	}

	_, err := try("", "helm", strings.Fields("upgrade faas-slice ../../chart/faas-slice -n faas-slice --reuse-values --set allNamespaces=false")...)
	harness.Must(t, harness.Contains(fmt.Sprint(err), "twin.baseline runs outside openfaas-fn"))
	if names, err := p.GetNamespaces(t.Context()); err != nil || !slices.Equal(names, []string{"baseline", "openfaas-fn"}) {
		t.Errorf("the namespaces are %v, %v", names, err)
	}
	apply(t, strings.Replace(sharePod("stranger", "", "podSpec: {containers: [{name: f, image: IMAGE}]}"), "openfaas-fn", "default", 1))
	awaitOutput(t, "-n default get sharepods -o wide", "Invalid", "openfaas=1")
	if response := p.Do(t, http.MethodGet, "/function/stranger.default", ""); response.Status != http.StatusNotFound {
		t.Errorf("a call into an unmarked namespace gave %+v", response)
	}
}

func plainManifestsApply(t *testing.T, _ *harness.Provider) {
	harness.Must(t, harness.Contains(kubectl(t, "--namespace= apply --dry-run=server -f ../../yaml"), "sharepods.faasshare.tum", "daemonset.apps/faas-slice-mps"))
}

func oneNamespaceIsAllThatItMayHave(t *testing.T, p *harness.Provider) {
	if namespace, err := p.GetNamespace(t.Context(), "openfaas-fn"); err != nil || namespace.Labels["openfaas"] != "1" {
		t.Errorf("the namespace is %+v, %v", namespace, err)
	}
	if response := p.Do(t, http.MethodPost, "/system/namespace/", `{"name": "team"}`); response.Status != 403 || !strings.Contains(response.Body, "allNamespaces") {
		t.Errorf("creating another gave %+v", response)
	}

	// A secret that the API did not make can be mounted, and not listed or changed.
	apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: openfaas-fn}, stringData: {token: abc}}`)
	d := p.Function("borrower")
	d.Secrets = []string{"theirs"}
	p.MustDeploy(t, d)
	value, list := p.Do(t, http.MethodGet, "/function/borrower/read?path=/var/openfaas/secrets/token", ""), p.Do(t, http.MethodGet, "/system/secrets", "")
	if value.Body != "abc" || list.Body != "[]\n" || p.DeleteSecret(t.Context(), "theirs", "") == nil {
		t.Errorf("it reads %q, and the list is %s", value.Body, list.Body)
	}
}

func podsGetTheirIdentityAndNode(t *testing.T, p *harness.Provider) {
	d := p.Function("placed", "com.openfaas.serviceaccount=reader", "kubeshare/gpu_request=0.25")
	d.Constraints = []string{"kubernetes.io/hostname=node2"}
	d.Requests = &types.FunctionResources{CPU: "50m"}
	(*d.Labels)["app"] = "shop"
	p.MustDeploy(t, d)
	p.AwaitStatus(t, "placed", "the cluster refuses its pod", "reader")
	apply(t, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader, namespace: openfaas-fn}}`)
	p.AwaitReady(t, "placed", 1)
	awaitOutput(t, "get pods -l app=shop -o jsonpath={..nodeName},{..serviceAccountName},{..spec..requests.cpu}", "node2,reader,50m")

	d.Image = "host"
	if status, err := p.Update(t.Context(), d); status != http.StatusBadRequest {
		t.Errorf("a host process gave %d, %v", status, err)
	}
}

func behindAGatewayAsNonRoot(t *testing.T, _ *harness.Provider) {
	// The Secret outlives the test, as the providers that mount it do.
	run(t, "{apiVersion: v1, kind: Secret, metadata: {name: openai, namespace: faas-slice}, stringData: {api-key: sk-of-the-test}}", "kubectl", "apply", "-f", "-")
	p := install(t, "standalone=false", "setNonRootUser=true", "openai.existingSecret=openai")
	suite.OpenAIKey(t, p, "sk-of-the-test")
	suite.BehindAGateway(t, p)
	p.MustDeploy(t, p.Function("humble", "kubeshare/gpu_request=0.25"))
	if uid := p.Call(t, "humble").UID; uid != 12000 {
		t.Errorf("it runs as %d", uid)
	}
	suite.Account(t, p, 12000)
}

func podSpecsUIDGetsAHome(t *testing.T, p *harness.Provider) {
	apply(t, sharePod("lodger", "", `podSpec: {securityContext: {runAsUser: 12000},
  containers: [{name: f, image: IMAGE, securityContext: {readOnlyRootFilesystem: true}}]}`))
	p.AwaitReady(t, "lodger", 1)
	if reply := p.Call(t, "lodger"); reply.UID != 12000 || reply.Env["USER"] != "faas-slice" {
		t.Errorf("it runs as %d, with %v", reply.UID, reply.Env)
	}
	if response := p.Do(t, http.MethodGet, "/function/lodger/write?path=$HOME/kernel.so&bytes=1", ""); response.Status != http.StatusOK || response.Body != "" {
		t.Errorf("writing to its home gives %+v", response)
	}
}

func badValuesFailAndOptionalObjectsAreValid(t *testing.T, _ *harness.Provider) {
	const chart = "faas-slice ../../chart/faas-slice --namespace faas-slice"
	for value, named := range map[string]string{
		"provider.replicas=0": "provider/replicas", "provider.replica=3": "'replica'", "gpus.simulate=lots": "gpus/simulate",
		"functionNamespace=kube-system": "functionNamespace", "standalone=maybe": "standalone", "image.pullPolicy=always": "image/pullPolicy",
		"agent.resources.limits.memory=1GB": "limits/memory", "gpus.simulate=2x16": "gpus/simulate", "basicAuth.existingSecret=missing": "basicAuth.existingSecret",
		"openai.existingSecret=missing": "openai.existingSecret", "parking.memory=64": "parking/memory", "parking.memory=150%": "parking/memory",
		"weights.hubEndpoint=mirror.example.com": "weights/hubEndpoint",
	} {
		if _, err := try("", "helm", strings.Fields("upgrade "+chart+" --set "+value)...); err == nil || !strings.Contains(strings.SplitN(err.Error(), "]: ", 2)[1], named) {
			t.Errorf("%s gave %v", value, err)
		}
	}

	template := "template " + chart + " --set networkPolicy.enabled=true,networkPolicy.from[0].ipBlock.cidr=192.0.2.0/24," +
		"provider.nodeSelector.disk=ssd,provider.tolerations[0].operator=Exists,provider.podAnnotations.a=b"
	applied := run(t, run(t, "", "helm", strings.Fields(template)...), "kubectl", "apply", "--dry-run=server", "-f", "-")
	harness.Must(t, harness.Contains(applied, "poddisruptionbudget.policy/faas-slice", "networkpolicy.networking.k8s.io/faas-slice-functions"))
	monitor := run(t, "", "helm", strings.Fields(template+",serviceMonitor.enabled=true,serviceMonitor.labels.release=ours -s templates/servicemonitor.yaml")...)
	harness.Must(t, harness.Contains(run(t, "image: {tag: 20261225}", "helm", strings.Fields(template+" -f -")...), `faas-slice:20261225"`))
	harness.Must(t, harness.Contains(monitor, "kind: ServiceMonitor", "release: ours", "port: http"))
}

func uninstallKeepsSharePods(t *testing.T, p *harness.Provider) {
	apply(t, sharePod("survivor", "", "podSpec: {containers: [{name: f, image: IMAGE}]}"))
	p.AwaitReady(t, "survivor", 1)
	before := containers(t, "survivor")
	secret := p.MustCreateKey(t, apikey.Spec{Name: "survivor"})
	run(t, "", "helm", "uninstall", "faas-slice", "--namespace", "faas-slice", "--wait")
	awaitOutput(t, "get sharepods,pods", "sharepod.faasshare.tum/survivor", "1/1 Running")

	again := install(t)
	p.Client, p.URL = again.Client, again.URL
	suite.KeyGets(t, http.StatusOK, secret, p)
	suite.KeyGets(t, http.StatusUnauthorized, "", p)
	if p.Call(t, "survivor"); containers(t, "survivor") != before || again.Password != p.Password {
		t.Error("a new install replaced the pod or the password")
	}
	awaitOutput(t, "get pods -o jsonpath={..preStop.httpGet.host}", kubectl(t, "-n faas-slice get service faas-slice-drain -o jsonpath={.spec.clusterIP}"))
	p.AwaitSum(t, 2, "faas_slice_gpu_available")
}
