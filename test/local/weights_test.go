package local_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/backend/local/downloads"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

const (
	modelFile = "model.onnx"
	modelSize = 2 << 20
	// halfway is the status of a function whose download the hub holds at holdHalfway.
	halfway = "its weights are being fetched: 1.0 MiB of 2.0 MiB (50%)"
)

var holdHalfway = fakehub.Faults{HoldAt: modelSize / 2}

// pushModel adds a commit whose weights repeat a letter.
func pushModel(hub *fakehub.Hub, repo, letter string) {
	hub.Add(repo, fakehub.Files{modelFile: fakehub.Text(strings.Repeat(letter, modelSize)), "README.md": fakehub.Text("For people.")})
}

func withModel(p *harness.Local, hub *fakehub.Hub, name, repo string, settings ...string) types.FunctionDeployment {
	return p.Function(name, append(settings, "faas-slice/model=hf://"+repo, "HF_ENDPOINT="+hub.URL)...)
}

// expectWeights checks what a replica finds in its folder.
func expectWeights(t *testing.T, p *harness.Local, name, letter string) {
	t.Helper()
	got := p.Do(t, http.MethodGet, "/function/"+name+"/read?path=$FAAS_SLICE_MODEL_DIR/"+modelFile, "")
	if got.Body != strings.Repeat(letter, modelSize) {
		t.Errorf("%s has %d bytes: %.200s", name, len(got.Body), got.Body)
	}
}

// expectSent allows for the byte that each deploy asks for.
func expectSent(t *testing.T, hub *fakehub.Hub, models int64) {
	t.Helper()
	if counts := hub.Counts(); counts.Bytes < models*modelSize || counts.Bytes > models*modelSize+10 {
		t.Errorf("for %d models the hub sent %v", models, counts.BytesOf)
	}
}

func awaitSending(t *testing.T, hub *fakehub.Hub, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := hub.Counts().Sending; got != want {
			return fmt.Errorf("the hub is sending %d files, and not %d", got, want)
		}
		return nil
	})
}

// storedWeights sums up a reply of /system/weights: each model's name and users, with a star where it is not complete.
func storedWeights(t *testing.T, p *harness.Local, method string) string {
	t.Helper()
	var list []weights.Stored
	harness.Must(t, json.Unmarshal([]byte(p.Do(t, method, "/system/weights", "").Body), &list))
	var text strings.Builder
	for _, stored := range list {
		users := strings.ReplaceAll(strings.Join(stored.UsedBy, ","), ".openfaas-fn", "")
		repo, _, _ := strings.Cut(strings.TrimPrefix(stored.Name, "hf://acme/"), "@")
		fmt.Fprintf(&text, "%s%s(%s)", repo, map[bool]string{false: "*"}[stored.Complete], users)
	}
	return text.String()
}

func awaitStored(t *testing.T, p *harness.Local, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := storedWeights(t, p, http.MethodGet); got != want {
			return fmt.Errorf("the store has %q, and not %q", got, want)
		}
		return nil
	})
}

func expectPruned(t *testing.T, p *harness.Local, want string) {
	t.Helper()
	if got := storedWeights(t, p, http.MethodDelete); got != want {
		t.Errorf("pruning removed %q, and not %q", got, want)
	}
}

func TestWeightsAreFetchedOnceBeforeAnyGPUIsBooked(t *testing.T) {
	t.Parallel()
	hub, stateDir := fakehub.Start(t), t.TempDir()
	p := start(t, stateDir)
	pushModel(hub, "acme/m", "a")
	hub.SetFaults(holdHalfway)
	one := withModel(p, hub, "one", "acme/m", "kubeshare/gpu_request=0.25", "com.openfaas.scale.min=2")
	p.MustDeploy(t, one)
	p.MustDeploy(t, withModel(p, hub, "two", "acme/m"))
	p.AwaitStatus(t, "one", "0 of 2 replicas ready", halfway)
	p.AwaitStatus(t, "two", halfway)
	p.AwaitSum(t, 0, "faas_slice_gpu_replicas")
	awaitStored(t, p, "m*(one,two)")
	expectPruned(t, p, "")

	hub.SetFaults(fakehub.Faults{})
	p.AwaitReady(t, "one", 2)
	p.AwaitReady(t, "two", 1)
	expectWeights(t, p, "one", "a")
	expectWeights(t, p, "two", "a")
	expectSent(t, hub, 1)

	// Weights that someone has removed are fetched again, at the commit that was pinned.
	pushModel(hub, "acme/m", "b")
	harness.Must(t, os.Rename(filepath.Join(stateDir, "weights"), filepath.Join(t.TempDir(), "gone")))
	awaitStored(t, p, "m(one,two)")
	expectWeights(t, p, "one", "a")

	// Only the next deploy takes the new commit, and the old replicas serve until it has been fetched.
	hub.SetFaults(holdHalfway)
	p.MustUpdate(t, one)
	p.AwaitStatus(t, "one", halfway)
	expectWeights(t, p, "one", "a")
	hub.SetFaults(fakehub.Faults{})
	p.AwaitReady(t, "one", 2)
	expectWeights(t, p, "one", "b")
	expectWeights(t, p, "two", "a")
	expectSent(t, hub, 3)
}

func TestInterruptedDownloadFetchesOnlyTheRest(t *testing.T) {
	t.Parallel()
	hub, stateDir := fakehub.Start(t), t.TempDir()
	p := start(t, stateDir)
	pushModel(hub, "acme/m", "a")
	hub.SetFaults(holdHalfway)
	_, err := p.Deploy(t.Context(), withModel(p, hub, "m", "acme/m"))
	harness.Must(t, err)
	p.AwaitStatus(t, "m", halfway)
	p.Signal(syscall.SIGKILL)
	awaitSending(t, hub, 0)

	// The next provider gets a quarter more, and is then upgraded in place.
	hub.SetFaults(fakehub.Faults{HoldAt: modelSize * 3 / 4})
	p = start(t, stateDir)
	p.AwaitStatus(t, "m", "(75%)")
	requests := hub.Counts().Requests
	p.Upgrade(t)
	harness.Eventually(t, func() error {
		if counts := hub.Counts(); counts.Requests < requests+2 || counts.Sending != 1 {
			return fmt.Errorf("the successor has not taken over: %+v", counts)
		}
		return nil
	})
	hub.SetFaults(fakehub.Faults{})
	p.AwaitReady(t, "m", 1)
	expectWeights(t, p, "m", "a")
	expectSent(t, hub, 1)

	// Stored weights need no hub.
	p.Signal(syscall.SIGTERM)
	hub.SetFaults(fakehub.Faults{Status: http.StatusServiceUnavailable})
	p = start(t, stateDir)
	expectWeights(t, p, "m", "a")
}

func TestPruningSparesWhatIsUsed(t *testing.T) {
	t.Parallel()
	hub := fakehub.Start(t)
	p := start(t, t.TempDir())
	command := func(args ...string) string {
		t.Helper()
		printed, err := p.Run(t, "", append([]string{"weights"}, args...)...)
		harness.Must(t, err)
		return printed
	}
	harness.Must(t, harness.Contains(command()+command("--json"), "No weights are stored.\n[]\n"))
	for _, letter := range []string{"a", "b", "c"} {
		pushModel(hub, "acme/"+letter, letter)
	}

	// The version with b never becomes ready, so a stays as that of the last good version, even with no replica.
	p.MustDeploy(t, withModel(p, hub, "m", "acme/a"))
	p.AwaitReady(t, "m", 1)
	p.MustUpdate(t, withModel(p, hub, "m", "acme/b", "-start-after=1h"))
	harness.Must(t, p.ScaleFunction(t.Context(), "m", "", 0))
	awaitStored(t, p, "a(m)b(m)")
	expectPruned(t, p, "")

	// A replica that finishes a call keeps its weights, after its function is gone.
	p.MustDeploy(t, withModel(p, hub, "draining", "acme/c"))
	p.AwaitReady(t, "draining", 1)
	call := p.OpenDuplex(t, "draining")
	harness.Must(t, call.Echo())
	harness.Must(t, p.DeleteFunction(t.Context(), "draining", ""))
	expectPruned(t, p, "")
	harness.Must(t, call.Close())
	awaitStored(t, p, "a(m)b(m)c()")
	harness.Must(t, harness.Contains(command(), "USED BY", "hf://acme/a@", "m.openfaas-fn", "3 models, 6.0 MiB", "would remove 1 (2.0 MiB)"))
	harness.Must(t, harness.Contains(command("--prune"), "hf://acme/c@", "Removed 1 model, 2.0 MiB."))
	awaitStored(t, p, "a(m)b(m)")

	// What was pruned is fetched again.
	p.MustDeploy(t, withModel(p, hub, "again", "acme/c"))
	p.AwaitReady(t, "again", 1)
	expectWeights(t, p, "again", "c")
}

func TestDownloadsAreBoundedAndCancelled(t *testing.T) {
	t.Parallel()
	hub := fakehub.Start(t)
	p := start(t, t.TempDir())
	hub.SetFaults(holdHalfway)
	for i, letter := range strings.Split("abcdefgh"[:downloads.AtOnce], "") {
		pushModel(hub, "acme/"+letter, letter)
		p.MustDeploy(t, withModel(p, hub, letter, "acme/"+letter))
		awaitSending(t, hub, i+1)
	}
	pushModel(hub, "acme/z", "z")
	p.MustDeploy(t, withModel(p, hub, "z", "acme/z"))
	p.AwaitStatus(t, "z", "wait for their turn")

	harness.Must(t, p.DeleteFunction(t.Context(), "a", ""))
	expectPruned(t, p, "a*()")
	p.AwaitStatus(t, "z", halfway)
	awaitSending(t, hub, downloads.AtOnce)
}

func TestWeightsThatCannotBeFetched(t *testing.T) {
	t.Parallel()
	const token = "hf_sesame"
	hub, stateDir := fakehub.Start(t), t.TempDir()
	p := start(t, stateDir)
	pushModel(hub, "acme/m", "a")
	hub.Gate("acme/m", token)
	suite.Refused(t, p.Provider, withModel(p, hub, "m", "acme/n"), "faas-slice/model", "has no repository acme/n", "check the name")
	d := withModel(p, hub, "m", "acme/m")
	suite.Refused(t, p.Provider, d, "is gated", "the secret hf-token")

	expect(t, p, "POST /system/secrets", fmt.Sprintf(`{"name": "hf-token", "value": "%s\n"}`, token), http.StatusAccepted)
	d.Secrets = []string{"hf-token"}
	hub.SetFaults(fakehub.Faults{Corrupt: true})
	p.MustDeploy(t, d)
	p.AwaitStatus(t, "m", "its weights cannot be fetched: model.onnx has a wrong checksum", "check the mirror")
	awaitStored(t, p, "m*(m)")

	// A deploy ends the back-off, which is a minute after a wrong checksum.
	hub.SetFaults(holdHalfway)
	deployed := time.Now()
	p.MustUpdate(t, d)
	if status := (*p.AwaitStatus(t, "m").Annotations)["faas-slice/status"]; strings.Contains(status, "checksum") {
		t.Errorf("after a deploy the status is %q", status)
	}
	p.AwaitStatus(t, "m", halfway)
	if waited := time.Since(deployed); waited > 50*time.Second {
		t.Errorf("the next attempt came after %v", waited)
	}

	// A download that fails is tried again by itself.
	hub.SetFaults(fakehub.Faults{CutAfter: 1, Status: http.StatusNotFound})
	p.AwaitStatus(t, "m", "its weights cannot be fetched")
	hub.SetFaults(fakehub.Faults{})
	p.AwaitReady(t, "m", 1)
	expectWeights(t, p, "m", "a")

	shown := p.Log() + p.Do(t, http.MethodGet, "/system/functions", "").Body + p.Do(t, http.MethodGet, "/system/weights", "").Body
	if strings.Contains(shown, token) || strings.Contains(shown, fakehub.Signature) || hub.Counts().StorageTokens != nil {
		t.Errorf("the token or a signed link is shown, or the storage got %q", hub.Counts().StorageTokens)
	}
}

func TestWeightsOnADiskWithoutRoom(t *testing.T) {
	t.Parallel()
	hub := fakehub.Start(t)
	p := startOn(t, harness.NewDisk(t, binaries, false))
	hub.Add("acme/m", fakehub.Files{modelFile: fakehub.Bytes(make([]byte, 5<<20))})
	p.MustDeploy(t, withModel(p, hub, "m", "acme/m"))
	p.AwaitStatus(t, "m", "has no room: 5.0 MiB are still to be fetched", "faas-slice weights --prune")
	awaitStored(t, p, "m*(m)")
	expectSent(t, hub, 0)
}

func TestPruneOnADiskThatIsFull(t *testing.T) {
	t.Parallel()
	disk := harness.NewDisk(t, binaries, false)
	p := startOn(t, disk)
	// The disk is too small for a download, so the test leaves there what an earlier one would have.
	model := disk.Path(filepath.Join(disk.StateDir, "weights", strings.Repeat("0", 32)))
	harness.Must(t, os.MkdirAll(model, 0o755))
	harness.Must(t, os.WriteFile(filepath.Join(model, modelFile), make([]byte, 1<<20), 0o444))
	disk.Fill(t, true)
	expectPruned(t, p, "*()")
	if _, err := os.Stat(model); err == nil {
		t.Error("the weights are still there")
	}
}
