//go:build cluster

package cluster_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

const weightsPods = "pods -l faas-slice/weights-task"

// startHub serves a stand-in for Hugging Face on the control plane's address, which pods can reach.
func startHub(t *testing.T) *fakehub.Hub {
	hub := fakehub.New()
	serve := func(handler http.Handler) string {
		listener, err := net.Listen("tcp", "10.200.0.254:0")
		harness.Must(t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
		server.Start()
		t.Cleanup(func() {
			hub.SetFaults(fakehub.Faults{})
			server.CloseClientConnections()
			server.Close()
		})
		return server.URL
	}
	hub.URL, hub.StorageURL = serve(hub), serve(hub.Storage())
	return hub
}

// lateClaim makes a ReadWriteOnce claim that is bound to a disk of the node on which its first pod is scheduled. It returns
// the folder that has each node's disk.
func lateClaim(t *testing.T, name string) (disks string) {
	disks, err := os.MkdirTemp(os.Getenv("CLUSTER_STATE"), "disks")
	harness.Must(t, err)
	class := strings.ToLower(filepath.Base(disks))
	manifest := fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s},
  provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`, class)
	for _, node := range nodes {
		harness.Must(t, os.Mkdir(filepath.Join(disks, node), 0o755))
		manifest += fmt.Sprintf(`
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s-%[2]s}, spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce],
  capacity: {storage: 1Gi}, local: {path: %[3]q},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]s]}]}]}}}}`,
			class, node, filepath.Join(disks, node))
	}
	apply(t, manifest)
	apply(t, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, namespace: openfaas-fn},
  spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name, class))
	return disks
}

func awaitNone(t *testing.T, objects string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if left := kubectl(t, "get "+objects+" -o name"); left != "" {
			return fmt.Errorf("%s is left", left)
		}
		return nil
	})
}

func storedFiles(t *testing.T, disks string) []string {
	files, err := filepath.Glob(filepath.Join(disks, "*", "weights", "*", "*.safetensors"))
	harness.Must(t, err)
	return files
}

func weightsAreFetchedToAClaim(t *testing.T, p *harness.Provider) {
	f := suite.Fetching{Provider: p, Hub: startHub(t), Settings: []string{"faas-slice/cache=pvc://models"}}
	t.Run("Suite", func(t *testing.T) {
		disks := lateClaim(t, "models")
		kubectl(t, "label namespace openfaas-fn pod-security.kubernetes.io/enforce=restricted")
		lift := func() { kubectl(t, "label namespace openfaas-fn pod-security.kubernetes.io/enforce-") }
		t.Cleanup(lift)
		f.Midway = func(t *testing.T) {
			lift() // The test function's own pods do not meet that level.
			downloadOutlastsItsPodAndItsLeader(t, f)
		}
		f.RunAll(t)
		awaitNone(t, weightsPods)
		if files := storedFiles(t, disks); len(files) > 0 {
			t.Errorf("a prune has left %q", files)
		}
	})
	p.AwaitEmpty(t)
	t.Run("VolumeFollowsTheGPUAndLostFilesComeBack", func(t *testing.T) { volumeFollowsTheGPU(t, f) })
	p.AwaitEmpty(t)
	t.Run("KubectlsSharePodGetsItsDefaults", func(t *testing.T) { kubectlsSharePodGetsItsDefaults(t, f) })
}

func downloadOutlastsItsPodAndItsLeader(t *testing.T, f suite.Fetching) {
	const uid = "get " + weightsPods + " -o jsonpath={.items[*].metadata.uid}"
	first := kubectl(t, uid)
	if len(strings.Fields(first)) != 1 || kubectl(t, "get pods -l faas-slice/revision -o name") != "" {
		t.Fatalf("the pods are %s", kubectl(t, "get pods"))
	}
	kubectl(t, "delete "+weightsPods)
	awaitOutput(t, "get "+weightsPods, "Running")
	second := kubectl(t, uid)

	const holder = "-n faas-slice get lease faas-slice -o jsonpath={.spec.holderIdentity}"
	leader, _, _ := strings.Cut(kubectl(t, holder), "_")
	kubectl(t, "-n faas-slice delete pod "+leader)
	awaitProvider(t)
	harness.Eventually(t, func() error {
		if next := kubectl(t, holder); next == "" || strings.HasPrefix(next, leader) {
			return fmt.Errorf("the lease is held by %q", next)
		}
		return nil
	})
	harness.CloseConnections()
	f.AwaitStatus(t, "first", "its weights are being fetched", "(50%)")
	if now := kubectl(t, uid); now != second || second == first {
		t.Errorf("the pod %s was followed by %s, and under the next leader by %s", first, second, now)
	}
}

// The claim has the name of one that had these weights, and is now gone.
func volumeFollowsTheGPU(t *testing.T, f suite.Fetching) {
	for _, node := range nodes {
		t.Run(node, func(t *testing.T) {
			disks := lateClaim(t, "models")
			d := f.Serving("placed", "acme/shared")
			(*d.Annotations)["kubeshare/GPUID"] = kubectl(t, "get gpunode "+node+" -o jsonpath={.status.gpus[0].uuid}")
			f.MustDeploy(t, d)
			f.AwaitModel(t, "placed", "acme/shared")
			files := storedFiles(t, disks)
			if len(files) != 1 || !strings.HasPrefix(files[0], filepath.Join(disks, node)) {
				t.Fatalf("the weights are in %q", files)
			}
			if node != nodes[0] {
				return
			}
			// A replica that exits has the files looked for again.
			harness.Must(t, os.Remove(files[0]))
			d.EnvVars["TESTFN_FLAGS"] = "-crash"
			f.MustUpdate(t, d)
			harness.Eventually(t, func() error {
				_, err := os.Stat(files[0])
				return err
			})
		})
		f.AwaitEmpty(t)
	}
}

func kubectlsSharePodGetsItsDefaults(t *testing.T, f suite.Fetching) {
	lateClaim(t, "models")
	f.Hub.Add("acme/chat-GGUF", fakehub.Files{"chat-Q4_K_M.gguf": fakehub.Text("GGUF of the test")})
	f.Hub.Gate("acme/chat-GGUF", "hf_ofKubectl")
	// The test function stands in for the engine, and takes the words after -- as its arguments.
	manifest := func(repo, more, container string) string {
		return sharePod("chat", `faas-slice/engine: llama.cpp, faas-slice/model: "hf://`+repo+`", faas-slice/cache: "pvc://models",
  kubeshare/gpu_mem: 1Gi, com.openfaas.ready.http.path: /ready`+more, `podSpec: {containers: [{name: chat, `+container+`env: [
  {name: HF_ENDPOINT, value: "`+f.Hub.URL+`"}, {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hub, key: token}}}]}]}`)
	}
	const standIn = "image: IMAGE, command: [/app, --], "
	apply(t, manifest("acme/chat-GUFF", "", ""))
	f.AwaitStatus(t, "chat", "the secret hub", "does not exist")
	apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: hub, namespace: openfaas-fn}, stringData: {token: hf_ofKubectl, other: x}}`)
	awaitOutput(t, "get sharepod chat -o wide", "Invalid", "faas-slice/model", "acme/chat-GUFF")

	// With no image it gets the engine's, which this cluster cannot pull.
	apply(t, manifest("acme/chat-GGUF", "", ""))
	awaitOutput(t, "get pods -l faas_function=chat -o jsonpath={..spec.containers[0].image}", "llama.cpp")
	if pods := kubectl(t, "get pods -o yaml"); strings.Contains(pods, "faas-slice/defaults") || strings.Contains(pods, "hf_ofKubectl") {
		t.Errorf("a pod shows the record of the defaults, or the token: %s", pods)
	}

	apply(t, manifest("acme/chat-GGUF", "", standIn))
	f.AwaitReady(t, "chat", 1)
	before := f.Call(t, "chat")
	if !slices.Contains(before.Args, "/var/faas-slice/model/chat-Q4_K_M.gguf") {
		t.Errorf("its arguments are %q", before.Args)
	}
	requests := f.Hub.Counts().Requests
	harness.Must(t, harness.Contains(run(t, manifest("acme/chat-GGUF", "", standIn), "kubectl", "apply", "-f", "-"), "unchanged"))
	if after := f.Call(t, "chat"); after.Instance != before.Instance || f.Hub.Counts().Requests != requests {
		t.Errorf("a second apply replaced %s with %s, or asked the hub", before.Instance, after.Instance)
	}

	apply(t, manifest("acme/chat-GGUF", `, faas-slice/context-length: "1234"`, standIn))
	harness.Eventually(t, func() error { return harness.Contains(strings.Join(f.Call(t, "chat").Args, " "), "1234") })
}

// The cluster has no DNS, so only the proxy finds the mirror. The stand-in for the hub plays both.
func weightsComeThroughTheChartsProxyToAnyNamespace(t *testing.T, _ *harness.Provider) {
	hub := startHub(t)
	hub.StorageURL = ""
	p := install(t, "allNamespaces=true", "weights.hubEndpoint=http://mirror.test", "weights.proxy="+hub.URL)
	f := suite.Fetching{Provider: p, Hub: hub, Settings: []string{"faas-slice/cache=pvc://models/of team"}}
	f.AddModel("acme/mirrored")
	disk, err := os.MkdirTemp(os.Getenv("CLUSTER_STATE"), "disk")
	harness.Must(t, err)
	apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: fetchers, labels: {openfaas: "1"}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: models, namespace: fetchers},
  spec: {accessModes: [ReadWriteMany], volumeName: fetchers, storageClassName: "", resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: fetchers}, spec: {accessModes: [ReadWriteMany], capacity: {storage: 1Gi},
  claimRef: {name: models, namespace: fetchers}, hostPath: {path: %q}}}`, disk))
	kubectl(t, "-n fetchers annotate pvc models example.com/poked=1")
	awaitOutput(t, "-n fetchers get pvc,serviceaccounts", "Bound", "default")

	t.Run("Deployed", func(t *testing.T) {
		d := f.Serving("mirrored", "acme/mirrored")
		delete(d.EnvVars, "HF_ENDPOINT")
		d.Namespace, d.Constraints = "fetchers", []string{"disk=none"}
		p.MustDeploy(t, d)
		p.AwaitStatus(t, "mirrored.fetchers", "its weights are being fetched", "cannot be scheduled", "node affinity/selector")

		// A hostPath volume ignores fsGroup.
		d.Constraints = nil
		p.MustUpdate(t, d)
		p.AwaitStatus(t, "mirrored.fetchers", "its weights cannot be fetched", "let the user 12000 write")
		harness.Must(t, os.Chmod(filepath.Join(disk, "of team", "weights"), 0o777))
		f.AwaitModel(t, "mirrored.fetchers", "acme/mirrored")
		f.AwaitStored(t, "acme/mirrored mirrored.fetchers")
	})
	f.AwaitStored(t, "acme/mirrored")
	harness.Must(t, harness.Contains(f.Prune(t), "fetchers/models/of team"))
	f.AwaitStored(t)
}
