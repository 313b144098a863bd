//go:build cluster

package cluster_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func askWaitsUntilAGPUIsKnown(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("early", "kubeshare/gpu_request=0.25"))
	p.AwaitStatus(t, "early", "no GPU is known yet", "label the GPU nodes faas-slice/gpu=true")
	kubectl(t, "label nodes --all faas-slice/gpu=true")
	p.AwaitReady(t, "early", 1)
	p.AwaitSum(t, 2, "faas_slice_gpu_available")
	awaitOutput(t, "get gpunodes", "Simulated 16Gi 0.25 of 1 GPUs, 4Gi of 16Gi", "node1", "node2")
}

func kubectlAppliesScalesAndGets(t *testing.T, p *harness.Provider) {
	example, err := os.ReadFile("../../examples/sharepod.yaml")
	harness.Must(t, err)
	apply(t, strings.Replace(string(example), "registry.example.com/hello:1", image, 1))
	awaitOutput(t, "get sharepods", "NAME DESIRED READY SLICE STATE", "hello 2 2 0.25, 2Gi, spatial Ready")
	p.Call(t, "hello")
	if volumes := kubectl(t, "get pods -l faas_function=hello -o jsonpath={..hostPath}{..privileged}"); volumes != "" {
		t.Errorf("a function's pod has %s", volumes)
	}

	kubectl(t, "scale sharepod hello --replicas 9")
	awaitOutput(t, "get shp -o wide", "hello 9 8", "Waiting", "2 have too little compute")
	awaitOutput(t, "events --for sharepod/hello", "Warning Waiting")
	awaitOutput(t, "get --raw /apis/faasshare.tum/v1/namespaces/openfaas-fn/sharepods/hello/scale", `"selector":"faas_function=hello"`)
	kubectl(t, "scale sharepod hello --replicas 1")
	p.AwaitSum(t, 1, "faas_slice_gpu_replicas")

	versions := "get sharepods,gpunodes,pods -o jsonpath={..resourceVersion}"
	harness.Eventually(t, func() error {
		before := kubectl(t, versions)
		p.Call(t, "hello?sleep=2500ms")
		if after := kubectl(t, versions); after != before {
			return fmt.Errorf("objects are still written: %s became %s", before, after)
		}
		return nil
	})
}

func sharePod(name, annotations, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: faasshare.tum/v1, kind: SharePod, metadata: {name: %s, namespace: openfaas-fn, annotations: {%s}}, spec: {%s}}\n",
		name, annotations, strings.ReplaceAll(spec, "IMAGE", `"`+image+`"`))
}

func badSharePodDisturbsNoOther(t *testing.T, p *harness.Provider) {
	const good = "podSpec: {containers: [{name: f, image: IMAGE}]}"
	apply(t, sharePod("typed", "", "podSpec: {containers: 7}")+
		sharePod("greedy", `kubeshare/gpu_request: "25"`, good)+
		sharePod("refused", `kubeshare/gpu_request: "0.5"`, "podSpec: {containers: [{name: Not_A_Name, image: IMAGE}]}")+
		sharePod("odd", "", "nodeName: nowhere, podSpec: {containers: [{name: f, image: IMAGE, readinessProbe: {tcpSocket: {port: 8080}, falureThreshold: 3}}]}")+
		sharePod("edited", `kubeshare/gpu_request: "0.25"`, good))

	for name, texts := range map[string][]string{
		"typed":   {"Invalid", "spec.podSpec", "containers"},
		"greedy":  {"Invalid", "kubeshare/gpu_request", "25%"},
		"refused": {"Failing", "the cluster refuses its pod", "Not_A_Name"},
		"odd":     {"falureThreshold", "spec.nodeName"},
	} {
		awaitOutput(t, "get sharepod "+name+" -o jsonpath={.status.conditions}", texts...)
		awaitOutput(t, "events --for sharepod/"+name, append(texts, "Warning")...)
	}
	p.Call(t, "odd")
	serving := p.Call(t, "edited").Instance
	kubectl(t, "annotate sharepod edited --overwrite kubeshare/gpu_request=lots")
	p.AwaitStatus(t, "edited", `"lots" is not a share`)
	if got := p.Call(t, "edited").Instance; got != serving {
		t.Errorf("%s answered in place of %s", got, serving)
	}
	if functions, err := p.GetFunctions(t.Context(), ""); err != nil || len(functions) != 5 {
		t.Errorf("the list has %d functions: %v", len(functions), err)
	}
}

// Each of faas-share's oddities: no selector, resources or ports, a misspelt key, two misplaced ones, and bytes as a plain number.
func originsManifestsApplyUnchanged(t *testing.T, p *harness.Provider) {
	const manifest = `
apiVersion: faasshare.tum/v1
kind: SharePod
metadata:
  name: NAME
  namespace: openfaas-fn
  labels: {com.openfaas.scale.min: "1", com.openfaas.scale.max: "4", com.openfaas.scale.zero: "false"}
  annotations: {kubeshare/gpu_request: "REQUEST", kubeshare/gpu_limit: "0.4", kubeshare/gpu_mem: "1073741824", kubeshare/gpu_partition: "PARTITION"}
spec:
  replicas: 1
  nodeName: elsewhere
  podSpec:
    imagePullPolicy: Always
    terminationGracePeriodSeconds: 0
    containers:
      - name: model
        image: IMAGE
        readinessProbe: {tcpSocket: {port: 8080}, falureThreshold: 3, periodSeconds: 1}
        volumeMounts: [{name: models, mountPath: /models}]
    volumes: [{name: models, hostPath: {path: /var/log}}]
`
	for name, shares := range map[string][2]string{"whole": {"0.3", "100"}, "part": {"0.4", "12"}, "greedy": {"0.5", "100"}} {
		apply(t, strings.NewReplacer("NAME", name, "REQUEST", shares[0], "PARTITION", shares[1], "IMAGE", image).Replace(manifest))
	}
	p.Call(t, "whole")
	p.Call(t, "part")
	p.AwaitStatus(t, "greedy", "kubeshare/gpu_request (0.50) is above kubeshare/gpu_limit (0.40)")
}
