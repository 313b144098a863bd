//go:build cluster

package cluster_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const scale = "com.openfaas.scale."

func realHPAScalesABusyFunction(t *testing.T, p *harness.Provider) {
	const behavior = "faas-slice/hpa-behavior=scaleDown: {stabilizationWindowSeconds: 77}"
	function := func(settings ...string) types.FunctionDeployment {
		d := p.Function("handed", append(settings, scale+"min=0")...)
		d.Requests, (*d.Labels)["team"] = &types.FunctionResources{CPU: "20m"}, "vision"
		return d
	}
	p.MustDeploy(t, function(scale+"type=hpa", scale+"target=60", scale+"max=3", behavior))
	const spec = "get hpa handed -o jsonpath={.spec.minReplicas},{.spec.maxReplicas},{..averageUtilization},{..scaleDown.stabilizationWindowSeconds}," +
		"{.metadata.labels.team},{.metadata.ownerReferences[0].kind}"
	awaitOutput(t, spec, "1,3,60", ",77,vision,SharePod")
	stop := p.Load(t, "handed?burn=20&sleep=60ms", 1)
	p.AwaitStatus(t, "handed", "3 of 3 replicas ready", "scaled by the HPA handed")
	stop()
	kubectl(t, "label sharepod handed "+scale+"type- "+scale+"target-")
	p.AwaitStatus(t, "handed", "scaled to 3: an HPA set it")

	p.MustUpdate(t, function(scale+"type=hpa", scale+"target=70", scale+"max=0"))
	awaitOutput(t, spec, "1,1,70", ",,vision")
	p.MustUpdate(t, function(scale+"type=hpa", "faas-slice/hpa-metrics=[{type: Pods}]"))
	p.AwaitStatus(t, "handed", "the cluster refuses its HPA", "spec.metrics[0].pods")
	p.MustUpdate(t, function())
	kubectl(t, "wait --for=delete --timeout=60s hpa/handed")
}

func hpaManifest(name, target, metadata string) string {
	return fmt.Sprintf("---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %s, namespace: openfaas-fn, %s}, "+
		"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: faasshare.tum/v1, kind: SharePod, name: %s}}}\n", name, metadata, target)
}

func othersHPAsAreAdoptedOrRespected(t *testing.T, p *harness.Provider) {
	apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: boss, namespace: openfaas-fn}}`)
	owned := "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: boss, controller: true, uid: " + kubectl(t, "get configmap boss -o jsonpath={.metadata.uid}") + "}]"
	apply(t, hpaManifest("stray", "stray", "")+hpaManifest("theirs", "theirs", owned+", annotations: {faas-slice/instance: earlier}")+hpaManifest("users", "watched", "")+
		hpaManifest("earlier", "earlier", "annotations: {faas-slice/instance: earlier}"))
	for _, name := range []string{"stray", "theirs", "earlier"} {
		d := p.Function(name, scale+"type=hpa", scale+"max=2")
		d.Requests = &types.FunctionResources{CPU: "20m"}
		p.MustDeploy(t, d)
	}
	p.AwaitStatus(t, "theirs", "left alone, as ConfigMap boss controls it")
	awaitOutput(t, "get hpa stray theirs earlier -o jsonpath={..maxReplicas},{..ownerReferences[0].kind}", "2 9 2,SharePod ConfigMap SharePod")

	// Both would go to zero, but that an HPA targets one.
	p.MustDeploy(t, p.Function("watched", scale+"zero=true", scale+"zero-duration=1s"))
	p.AwaitReady(t, "watched", 1)
	p.MustDeploy(t, p.Function("unwatched", scale+"zero=true", scale+"zero-duration=2s"))
	p.AwaitStatus(t, "unwatched", "scaled to 0")
	p.AwaitStatus(t, "watched", "1 of 1 replicas ready", "scaled by the HPA users")
	awaitOutput(t, "events --for sharepod/unwatched", "Normal Scaled", "scaled to 0: it had no call for 2s")

	// A SharePod with no scaling label has extra replicas only once an HPA scales it.
	apply(t, sharePod("bare", "", "replicas: 2, podSpec: {containers: [{name: f, image: IMAGE}]}"))
	awaitExtra := func(extra string) {
		harness.Eventually(t, func() error {
			return harness.Contains(p.Do(t, http.MethodGet, "/system/fleet?function=bare", "").Body, extra)
		})
	}
	awaitExtra(`"extra":0`)
	apply(t, hpaManifest("bare", "bare", ""))
	awaitExtra(`"extra":1`)

	harness.Must(t, p.DeleteFunction(t.Context(), "stray", ""))
	kubectl(t, "wait --for=delete --timeout=60s hpa/stray")
}

// Each router alone sees what two replicas can serve.
func burstOverTwoRoutersScalesAsOne(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("split", scale+"target=10", scale+"target-proportion=1", scale+"max=4"))
	p.AwaitReady(t, "split", 1)
	var (
		callers sync.WaitGroup
		done    = make(chan struct{})
	)
	defer callers.Wait()
	defer close(done)
	for _, url := range p.Routers() {
		router := harness.Connect(url, p.Password, "", "")
		callers.Go(func() {
			for tick := time.Tick(time.Second / 18); ; {
				select {
				case <-done:
					return
				case <-tick:
				}
				callers.Go(func() {
					if _, err := router.TryCall(t.Context(), "split"); err != nil {
						t.Error(err)
					}
				})
			}
		})
	}
	p.AwaitStatus(t, "split", "4 of 4 replicas ready", "calls a second, and 10 for each replica")
}

func kubectlsCountIsRespected(t *testing.T, p *harness.Provider) {
	const spec = "replicas: 0, podSpec: {containers: [{name: f, image: IMAGE}]}"
	apply(t, sharePod("fixed", "", spec)+sharePod("labelled", "", spec))
	kubectl(t, "label sharepod labelled "+scale+"max=3 "+scale+"down.window=0")
	p.AwaitStatus(t, "fixed", "scaled to 0")
	if response := p.Do(t, http.MethodGet, "/function/fixed", ""); response.Status != http.StatusServiceUnavailable {
		t.Errorf("a call to a SharePod with no scaling label gave %+v", response)
	}
	p.Call(t, "labelled")

	kubectl(t, "scale sharepod fixed labelled --replicas 2")
	p.AwaitStatus(t, "labelled", "2 of 2 replicas ready", "it was set by hand")
	kubectl(t, "label sharepod labelled "+scale+"type=queue")
	awaitOutput(t, "get sharepod labelled -o wide", "labelled 2 2", "Invalid", "com.openfaas.scale.type")
	if annotations := kubectl(t, "get sharepod fixed -o jsonpath={.spec.replicas},{.metadata.annotations}"); !strings.HasPrefix(annotations, "2,") ||
		strings.Contains(annotations, "faas-slice/count") {
		t.Errorf("the one with no label has %s", annotations)
	}
}
