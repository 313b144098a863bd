package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// Fetching is a provider that has no stored weights, with a hub that it can reach.
type Fetching struct {
	*harness.Provider
	Hub *fakehub.Hub
	// Settings are added to each function, such as its cache.
	Settings []string
	// Midway, where set, is called while a download is held halfway, and may disturb it.
	Midway func(*testing.T)
}

const (
	modelBytes = 4 << 20
	modelFile  = "model.safetensors"
)

// AddModel adds a repository whose files no other has.
func (f Fetching) AddModel(repo string) {
	f.Hub.Add(repo, fakehub.Files{
		"config.json": fakehub.Text(fmt.Sprintf(`{"name": %q}`, repo)), modelFile: fakehub.Text(strings.Repeat(repo, modelBytes)[:modelBytes]),
	})
}

// Serving gives a function with a quarter of a GPU, and the weights of a repository.
func (f Fetching) Serving(name, repo string) types.FunctionDeployment {
	return f.Function(name, append([]string{quarter, "faas-slice/model=hf://" + repo, "HF_ENDPOINT=" + f.Hub.URL}, f.Settings...)...)
}

// AwaitModel waits until a function's replica is ready, and checks that it sees a repository's files.
func (f Fetching) AwaitModel(t *testing.T, name, repo string) {
	t.Helper()
	f.AwaitReady(t, name, 1)
	harness.Must(t, harness.Contains(get(t, f.Provider, name+"/read?path=$FAAS_SLICE_MODEL_DIR/config.json"), repo))
}

// AwaitStored waits until the store has just these models, each written as its repository and its users.
func (f Fetching) AwaitStored(t *testing.T, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		var list []weights.Stored
		if response := f.Do(t, http.MethodGet, "/system/weights", ""); json.Unmarshal([]byte(response.Body), &list) != nil {
			return fmt.Errorf("the list is %+v", response)
		}
		var got []string
		for _, stored := range list {
			repo, _, _ := strings.Cut(strings.TrimPrefix(stored.Name, "hf://"), "@")
			got = append(got, strings.Join(append([]string{repo}, stored.UsedBy...), " "))
			if stored.Complete && stored.Bytes < modelBytes {
				return fmt.Errorf("%s is complete with %d bytes", stored.Name, stored.Bytes)
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("it has %q", got)
		}
		return nil
	})
}

// Prune runs the command that removes unused weights, and returns what it prints.
func (f Fetching) Prune(t *testing.T) string {
	t.Helper()
	output, err := f.Run(t, "", "weights", "--prune")
	harness.Must(t, err)
	return output
}

// RunAll runs the tests of fetched weights. They leave the store empty.
func (f Fetching) RunAll(t *testing.T) {
	t.Run("FunctionsShareOneDownloadAndBookNothingMeanwhile", f.functionsShareOneDownload)
	t.Run("GatedModelNeedsTheSecret", f.gatedModelNeedsTheSecret)
	t.Run("BadChecksumIsNamedAndADeployTriesAgain", f.badChecksumIsNamedAndADeployTriesAgain)
	t.Run("PruneRemovesOnlyWhatNothingUses", f.pruneRemovesOnlyWhatNothingUses)
}

func (f Fetching) sent() int64 { return f.Hub.Counts().BytesOf[modelFile] }

func (f Fetching) functionsShareOneDownload(t *testing.T) {
	f.AddModel("acme/shared")
	f.Hub.SetFaults(fakehub.Faults{HoldAt: modelBytes / 2})
	defer f.Hub.SetFaults(fakehub.Faults{})
	for _, name := range []string{"first", "second"} {
		f.MustDeploy(t, f.Serving(name, "acme/shared"))
		f.AwaitStatus(t, name, "its weights are being fetched", "2.0 MiB of 4.0 MiB (50%)")
	}
	if booked := harness.Sum(f.Metric(t, "faas_slice_gpu_replicas")); booked != 0 {
		t.Errorf("%v replicas are booked during the download", booked)
	}
	if f.Midway != nil {
		f.Midway(t)
	}
	f.Hub.SetFaults(fakehub.Faults{})
	f.AwaitModel(t, "first", "acme/shared")
	f.AwaitModel(t, "second", "acme/shared")
	f.AwaitStored(t, "acme/shared first.openfaas-fn second.openfaas-fn")
	if sent := f.sent(); sent < modelBytes || sent >= modelBytes*3/2 {
		t.Errorf("the hub has sent %d bytes of a file of %d", sent, modelBytes)
	}
}

func (f Fetching) gatedModelNeedsTheSecret(t *testing.T) {
	const token = "hf_ofTheTest"
	f.AddModel("acme/gated")
	f.Hub.Gate("acme/gated", token)
	d := f.Serving("gated", "acme/gated")
	Refused(t, f.Provider, d, "acme/gated", "hf-token")

	if response := f.Do(t, http.MethodPost, "/system/secrets", `{"name": "hf-token", "value": "`+token+`\n"}`); response.Status >= 300 {
		t.Fatalf("creating the secret gave %+v", response)
	}
	t.Cleanup(func() { _ = f.DeleteSecret(context.Background(), "hf-token", "") })
	d.Secrets = []string{"hf-token"}
	f.MustDeploy(t, d)
	f.AwaitModel(t, "gated", "acme/gated")
	shown := f.Do(t, http.MethodGet, "/system/function/gated", "").Body
	if f.Specs != nil {
		shown += f.Specs("gated")
	}
	if strings.Contains(shown, token) || len(f.Hub.Counts().StorageTokens) > 0 {
		t.Errorf("the token is shown, or has reached the storage: %s", shown)
	}
}

func (f Fetching) badChecksumIsNamedAndADeployTriesAgain(t *testing.T) {
	f.AddModel("acme/damaged")
	f.Hub.SetFaults(fakehub.Faults{Corrupt: true})
	defer f.Hub.SetFaults(fakehub.Faults{})
	f.MustDeploy(t, f.Serving("damaged", "acme/damaged"))
	f.AwaitStatus(t, "damaged", "its weights cannot be fetched", modelFile, "wrong checksum", "check the mirror")
	f.Hub.SetFaults(fakehub.Faults{})
	f.MustUpdate(t, f.Serving("damaged", "acme/damaged"))
	f.AwaitModel(t, "damaged", "acme/damaged")
}

func (f Fetching) pruneRemovesOnlyWhatNothingUses(t *testing.T) {
	before := f.sent()
	t.Run("InUse", func(t *testing.T) {
		f.MustDeploy(t, f.Serving("third", "acme/shared"))
		f.AwaitModel(t, "third", "acme/shared")
		if sent := f.sent() - before; sent >= modelBytes {
			t.Errorf("%d bytes were fetched of weights that were stored", sent)
		}
		f.AwaitStored(t, "acme/damaged", "acme/gated", "acme/shared third.openfaas-fn")
		harness.Must(t, harness.Contains(f.Prune(t), "acme/damaged", "acme/gated"))
		f.AwaitStored(t, "acme/shared third.openfaas-fn")
		f.AwaitModel(t, "third", "acme/shared")
	})
	f.AwaitStored(t, "acme/shared")
	f.Prune(t)
	f.AwaitStored(t)
}
