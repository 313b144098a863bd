//go:build models

package models_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// pythonExamples gives those to start. They share their startup.py, so a short run starts only the quickest.
func pythonExamples() []string {
	if testing.Short() {
		return []string{resnet}
	}
	return []string{resnet, embeddings, whisper}
}

func TestTheExamplesHaveTheSameStartupCode(t *testing.T) {
	read := func(example string) []byte {
		code, err := os.ReadFile(filepath.Join("../../examples", example, "startup.py"))
		harness.Must(t, err)
		return code
	}
	for _, example := range []string{embeddings, whisper} {
		if !bytes.Equal(read(example), read(resnet)) {
			t.Errorf("startup.py differs between %s and %s; copy the newer one over the other", example, resnet)
		}
	}
}

// oneReplica is readStack with one replica, and an empty cache.
func oneReplica(t *testing.T, example string, settings ...string) types.FunctionDeployment {
	t.Helper()
	d := readStack(t, example, settings...)
	d.Labels = nil
	d.EnvVars["HF_HUB_CACHE"], d.EnvVars["TORCH_HOME"] = t.TempDir(), t.TempDir()
	return d
}

// onARealSlice hides from the replica that its GPU is simulated. It then has a slice, and no card to be found.
func onARealSlice(d types.FunctionDeployment) types.FunctionDeployment {
	d.EnvProcess = "env -u FAAS_SLICE_GPU_SIMULATED " + d.EnvProcess
	return d
}

// failsToStart deploys a function, and expects no ready replica and these texts in its status.
func failsToStart(t *testing.T, p *harness.Local, d types.FunctionDeployment, texts ...string) {
	t.Helper()
	p.MustDeploy(t, d)
	var text string
	eventually(t, func() error {
		text = status(t, p, d.Service)
		if harness.Contains(text, "1 of 1 replicas ready") == nil {
			t.Fatalf("it started: %s", text)
		}
		return harness.Contains(text, "exited with code 1")
	})
	t.Log(text)
	harness.Must(t, harness.Contains(text, append(texts, "0 of 1 replicas ready")...))
}

func TestARealSliceNeverFallsBackToTheCPU(t *testing.T) {
	const problem = `"error: the GPU of the slice cannot be reached (`
	p := startProvider(t)
	for _, example := range pythonExamples() {
		t.Run(example, func(t *testing.T) {
			failsToStart(t, p, onARealSlice(oneReplica(t, example)), problem, `without CUDA); install a build of PyTorch for CUDA"`)
		})
	}
	t.Run("PyTorchForCUDAWithNoDriver", func(t *testing.T) {
		// This PyTorch then claims to be built for CUDA, and fails when it is first used.
		const claim = "import torch; torch.backends.cuda.is_built = lambda: True; torch.version.cuda = '13.0'"
		d := onARealSlice(oneReplica(t, resnet))
		d.EnvVars["PYTHONPATH"] = t.TempDir()
		harness.Must(t, os.WriteFile(filepath.Join(d.EnvVars["PYTHONPATH"], "sitecustomize.py"), []byte(claim), 0o600))
		failsToStart(t, p, d, problem, `run faas-slice doctor on that machine, and check that its driver supports CUDA 13.0"`)
	})
}

func TestAFailedDownloadIsAnError(t *testing.T) {
	const problem = `"error: the weights cannot be loaded from `
	cures := map[string]string{
		resnet:     `check that WEIGHTS names ResNet-50's weights, and the network for a URL"`,
		embeddings: `name a whole model's folder in faas-slice/model"`,
		whisper:    `name a whole model's folder in faas-slice/model"`,
	}
	p := startProvider(t)
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/cut-short" {
			http.Error(w, "no entry", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Length", "1000")
		_, _ = w.Write([]byte("half")) // The test fails if this does not arrive.
	}))
	defer hub.Close()

	for _, example := range pythonExamples() {
		t.Run(example, func(t *testing.T) {
			d := oneReplica(t, example)
			d.EnvVars["HF_ENDPOINT"] = hub.URL
			failsToStart(t, p, d, problem, "403", cures[example])
			if text := status(t, p, example); strings.Contains(text, "...") {
				t.Errorf("its cause is cut off: %s", text)
			}
		})
	}
	if testing.Short() {
		return
	}
	t.Run("CutShort", func(t *testing.T) {
		d := oneReplica(t, resnet, "WEIGHTS="+hub.URL+"/cut-short")
		failsToStart(t, p, d, problem, "the download ended after 4 of 1000 bytes", cures[resnet])
		if kept, err := filepath.Glob(d.EnvVars["TORCH_HOME"] + "/hub/checkpoints/resnet50-*"); err != nil || len(kept) > 0 {
			t.Errorf("the cache holds %v (%v)", kept, err)
		}
	})
}

func TestAMissingTensorIsNotFilledInAtRandom(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts two more replicas")
	}
	p := startProvider(t)
	for example, model := range map[string]string{embeddings: "sentence-transformers/all-MiniLM-L6-v2", whisper: "openai/whisper-tiny"} {
		t.Run(example, func(t *testing.T) {
			folder := t.TempDir()
			output(t, python(t, "drop_tensor.py", model, folder))
			failsToStart(t, p, oneReplica(t, example, "HF_MODEL="+folder), "the weights cannot be loaded from", "tensors are missing")
		})
	}
}

func TestResNetTakesTheWeightsThatItIsGiven(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts three more replicas")
	}
	p := startProvider(t)
	dir := t.TempDir()
	file := filepath.Join(dir, "resnet50.pth")
	const save = "import sys, timm, torch; torch.save(timm.create_model('resnet50.a1_in1k', pretrained=True).state_dict(), sys.argv[1])"
	output(t, python(t, "-c", save, file))
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	photo := questions(t)[0]

	for name, weights := range map[string]string{"File": file, "URL": server.URL + "/resnet50.pth", "Random": "random"} {
		t.Run(name, func(t *testing.T) {
			d := oneReplica(t, resnet, "WEIGHTS="+weights)
			// The default weights cannot be found there, so they cannot pass for the given ones.
			d.EnvVars["HF_ENDPOINT"] = server.URL
			p.MustDeploy(t, d)
			awaitReady(t, p, resnet, 1)
			got, err := askByHTTP(t.Context(), p.URL, photo)
			harness.Must(t, err)
			if trained := weights != "random"; (got.Text == photo.sensible) != trained {
				t.Errorf("the photo is of class %s", got.Text)
			}
		})
	}
}
