//go:build cluster

package cluster_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func trySimulate(words string) (string, error) {
	output, err := exec.Command(os.Getenv("FAAS_SLICE_TEST_BINARY"), strings.Fields("simulate "+words)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("simulate %s: %w: %s", words, err, output)
	}
	return string(output), err
}

// simulate runs the real binary, which must print all of the texts.
func simulate(t testing.TB, words string, texts ...string) {
	t.Helper()
	output, err := trySimulate(words)
	harness.Must(t, err)
	harness.Must(t, harness.Contains(output, texts...))
}

// awaitExactly waits until kubectl prints these words and no others.
func awaitExactly(t *testing.T, words, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := strings.Join(strings.Fields(kubectl(t, words)), " "); got != want {
			return fmt.Errorf("kubectl %s gives %q, and not %q", words, got, want)
		}
		return nil
	})
}

func simulatedFleetIsPlacedAndNeverDialled(t *testing.T, p *harness.Provider) {
	const (
		labelled = " -l simulated.faas-slice/set "
		names    = " -o jsonpath={.items[*].metadata.name}"
		// The label that would draw our DaemonSets must not reach the nodes.
		grow = "nodes rack --serial-length 1 --gpus 2x80Gi --param metadata.labels.faas-slice/gpu=true --replicas "
	)
	run(t, "", "rig/kwok.sh")
	t.Cleanup(func() {
		simulate(t, "functions --replicas 0")
		awaitExactly(t, "get sharepods,pods"+labelled+names, "")
		simulate(t, "nodes rack --replicas 0")
		awaitExactly(t, "get nodes,gpunodes"+labelled+names, "")
	})

	// Only the API server knows that the third node's taint is wrong.
	template := filepath.Join(t.TempDir(), "node.yaml")
	harness.Must(t, os.WriteFile(template, []byte("spec:\n  taints:\n    - key: a\n      effect: {{ if lt Index 2 }}NoSchedule{{ else }}Never{{ end }}\n"), 0o600))
	_, err := trySimulate(grow + "3 --template " + template)
	harness.Must(t, harness.Contains(fmt.Sprint(err), "node.yaml:4", "Never", "rack-2"))
	awaitExactly(t, "get nodes"+labelled+names, "")

	apply(t, "{apiVersion: v1, kind: Node, metadata: {name: rack-1}}")
	stranger := kubectl(t, "get node rack-1 -o jsonpath={.metadata.uid}{.metadata.labels}")
	simulate(t, grow+"3", "skipping 1 name", "3 created")
	awaitExactly(t, "get nodes,gpunodes"+labelled+names, "rack-0 rack-2 rack-3 rack-0 rack-2 rack-3")

	identities := "get nodes,gpunodes" + labelled + "-o jsonpath={..uid}"
	before := kubectl(t, identities)
	simulate(t, grow+"3", "0 created, 0 deleted")
	awaitExactly(t, identities, before)

	// The gap is filled, and a node without its GPUNode is mended. What fills the gap is the youngest, and goes first.
	awaitOutput(t, "get gpunode rack-3", "Simulated 80Gi", "of 2 GPUs")
	kubectl(t, "delete node/rack-2 gpunode/rack-3")
	run(t, "", "sleep", "1") // Creation times are whole seconds.
	simulate(t, grow+"3", "1 created")
	awaitExactly(t, "get gpunodes"+labelled+names, "rack-0 rack-2 rack-3")
	simulate(t, grow+"2", "1 deleted")
	awaitExactly(t, "get nodes,gpunodes"+labelled+names, "rack-0 rack-3 rack-0 rack-3")
	awaitExactly(t, "get node rack-1 -o jsonpath={.metadata.uid}{.metadata.labels}", stranger)

	harness.Must(t, os.WriteFile(template, []byte(`{metadata: {annotations: {faas-slice/gpu-count: "2"}},
  spec: {replicas: 1, podSpec: {containers: [{name: f, image: simulated.invalid/function:1}]}}}`), 0o600))
	simulate(t, "functions --replicas 2 --template "+template, "2 created")
	p.AwaitReady(t, "sim-fn-0000", 1)
	p.AwaitReady(t, "sim-fn-0001", 1)
	awaitOutput(t, "get gpunode rack-0 -o jsonpath={.status.booked}{.status.gpus[0].links}", "2.00 of 2 GPUs", "=10")
	simulate(t, "functions --replicas 0", "2 deleted")
	p.AwaitEmpty(t)

	// Only the simulated GPUs have room for this one, and it tolerates every taint.
	apply(t, sharePod("real", "kubeshare/gpu_mem: 40Gi", "podSpec: {tolerations: [{operator: Exists}], containers: [{name: f, image: IMAGE}]}"))
	kubectl(t, "label node rack-0 faas-slice/gpu=true")
	simulate(t, "functions --replicas 3 --param spec.replicas=4", "3 created")
	for i := range 3 {
		p.AwaitReady(t, fmt.Sprintf("sim-fn-%04d", i), 4)
	}
	if got := kubectl(t, "get pods"+labelled+"-o jsonpath={.items[*].spec.nodeName}"); strings.Count(got, "rack-") != 12 {
		t.Errorf("the simulated pods are on %s", got)
	}
	if response := p.Do(t, http.MethodPost, "/function/sim-fn-0000", ""); response.Status != http.StatusServiceUnavailable ||
		!strings.Contains(response.Body, "is simulated") {
		t.Errorf("a call to a simulated function gave %+v", response)
	}
	awaitOutput(t, "get sharepod real", "Waiting")
	awaitExactly(t, "get pods -l faas_function=real"+names, "")
	awaitExactly(t, "get nodes -l faas-slice/gpu"+names, "node1 node2 rack-0")
	if pods := kubectl(t, "-n faas-slice get pods -o jsonpath={..spec}"); strings.Contains(pods, "rack-") {
		t.Errorf("one of our own pods is meant for a simulated node: %s", pods)
	}

	simulate(t, "functions --replicas 1", "2 deleted")
	awaitExactly(t, "get pods"+labelled+"-o jsonpath={..labels.faas_function}", strings.TrimSpace(strings.Repeat(kubectl(t, "get sharepods"+labelled+names)+" ", 4)))
}
