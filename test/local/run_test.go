package local_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/openfaas/go-sdk/stack"

	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

// newUser returns a shell that uses a hub's stand-in, and in which the test function plays the engines. The hub's files
// only begin like GGUF files, so they have no estimate and must run on the CPU.
func newUser(t *testing.T) (harness.Shell, *fakehub.Hub) {
	t.Helper()
	hub, bin := fakehub.Start(t), t.TempDir()
	for _, repo := range []string{"acme/Tiny-GGUF", "other/tiny", "acme/gated", "acme/gated-too"} {
		hub.Add(repo, fakehub.Files{"tiny-Q4_K_M.gguf": fakehub.Text("GGUF " + repo), "tiny-Q8_0.gguf": fakehub.Text("GGUF 8")})
	}
	script := fmt.Sprintf("#!/bin/sh\nexec %q -- \"$@\"\n", binaries.Function)
	for _, program := range []string{"llama-server", "vllm"} {
		harness.Must(t, os.WriteFile(filepath.Join(bin, program), []byte(script), 0o700))
	}
	return harness.NewShell(t, binaries.Provider, "HF_ENDPOINT="+hub.URL, "PATH="+bin+":"+os.Getenv("PATH")), hub
}

// mustRun requires that "faas-slice run" succeeds or fails as said, and prints the texts.
func mustRun(t *testing.T, shell harness.Shell, words string, succeeds bool, texts ...string) string {
	t.Helper()
	output, err := shell.Run(t, strings.Fields("run --gpu-count 0 "+words)...)
	if (err == nil) != succeeds {
		t.Fatalf("run %s gives %v: %s", words, err, output)
	}
	harness.Must(t, harness.Contains(output, texts...))
	return output
}

func requireNothingListens(t *testing.T, address string) {
	t.Helper()
	if conn, err := net.Dial("tcp", address); err == nil {
		_ = conn.Close()
		t.Fatal("a provider is running")
	}
}

func TestRunStartsAProviderAndEndsIt(t *testing.T) {
	t.Parallel()
	shell, hub := newUser(t)
	mustRun(t, shell, "run_test.go", false, "neither a .gguf file")
	mustRun(t, shell, "acme/typo", false, "check the name")
	requireNothingListens(t, shell.Address)

	const text = `it's $(port) $$ \n`
	p := shell.Serve(t, "acme/Tiny-GGUF", "--gpu-count", "0", "--", "--prompt", text)
	harness.Must(t, harness.Contains(p.Log(), "one has been started", "the program llama-server", "tiny-Q8_0.gguf", "base URL: "+p.URL+"/v1"))
	harness.Must(t, harness.Contains(shell.Paste(t, p.Log()), "/v1/chat/completions"))
	first := p.Call(t, "tiny")
	if !slices.Contains(first.Args, text) {
		t.Errorf("its arguments are %q", first.Args)
	}

	hub.Add("acme/Tiny-GGUF", fakehub.Files{"tiny-Q4_K_M.gguf": fakehub.Text("GGUF newer")})
	asked := hub.Counts().Requests
	output, err := shell.Run(t, "run", "hf://acme/Tiny-GGUF", "--gpu-count", "0", "--", "--prompt", text)
	if err != nil || !strings.Contains(output, "tiny: unchanged") || hub.Counts().Requests != asked || p.Call(t, "tiny").PID != first.PID {
		t.Errorf("a second run asked the hub %d times, and gave %v: %s", hub.Counts().Requests-asked, err, output)
	}
	mustRun(t, shell, "other/tiny", false, "tiny exists and serves hf://acme/Tiny-GGUF", "--replace")
	mustRun(t, shell, "other/tiny --name second", true, "second: create")
	mustRun(t, shell, "other/tiny --replace", true, "tiny: update ", "faas-slice/model")

	last := p.Call(t, "tiny").PID
	if code := p.Signal(syscall.SIGINT); code != 0 || syscall.Kill(last, 0) == nil {
		t.Errorf("after Ctrl-C it exits with %d, or its replica still runs", code)
	}
	requireNothingListens(t, shell.Address)

	// The weights are stored and the function is unchanged, so the next run works with the hub down.
	hub.SetFaults(fakehub.Faults{Status: 503})
	p = shell.Serve(t, "other/tiny", "--gpu-count", "0")
	last = p.Call(t, "tiny").PID
	p.Signal(syscall.SIGKILL)
	harness.Eventually(t, func() error {
		if syscall.Kill(last, 0) == nil {
			return fmt.Errorf("the replica of a killed run is still there")
		}
		return nil
	})
}

func TestRunPassesTheTokenOnAndKeepsAnothers(t *testing.T) {
	t.Parallel()
	shell, hub := newUser(t)
	hub.Gate("acme/gated", "hf_first")
	hub.Gate("acme/gated-too", "hf_second")
	first, second := shell.With("HF_TOKEN=hf_first"), shell.With("HF_TOKEN=hf_second")
	mustRun(t, shell, "acme/gated", false, "is gated", "HF_TOKEN")
	outputs := mustRun(t, first, "acme/gated --print", true, "- hf-token")
	outputs += first.Serve(t, "acme/gated", "--gpu-count", "0").Log()
	outputs += mustRun(t, shell, "acme/gated", true, "gated: unchanged")
	outputs += mustRun(t, second, "acme/gated-too", false, "as gated has it too; --replace-token", "has no access")
	outputs += mustRun(t, second, "acme/gated-too --replace-token", true, "is stored as the secret hf-token")
	if strings.Contains(outputs, "hf_first") || strings.Contains(outputs, "hf_second") {
		t.Errorf("a token is shown: %s", outputs)
	}
}

func TestRunSendsATokenOnlyToItsOwnHub(t *testing.T) {
	t.Parallel()
	shell, hub := newUser(t)
	mirror := fakehub.Start(t)
	mirror.Add("acme/mirrored", fakehub.Files{"m.gguf": fakehub.Text("GGUF mirrored")})
	hub.Gate("acme/gated", "hf_first")
	shell.With("HF_TOKEN=hf_first").Serve(t, "acme/gated", "--gpu-count", "0")

	elsewhere := shell.With("HF_ENDPOINT="+mirror.URL, "HF_TOKEN=hf_mirror")
	mustRun(t, elsewhere, "acme/mirrored", false, "gated uses the secret hf-token for another hub")
	mustRun(t, elsewhere, "acme/mirrored --replace-token", false, "for another hub")
	if asked := mirror.Counts().Requests; asked > 0 {
		t.Errorf("the mirror got %d requests", asked)
	}
	// The mirror would let the function in if that brought along its token for the first hub.
	mirror.Add("acme/gated", fakehub.Files{"m.gguf": fakehub.Text("GGUF mirrored")})
	mirror.Gate("acme/gated", "hf_first")
	mustRun(t, elsewhere.With("HF_TOKEN="), "acme/gated", false, "has no token")

	// The function keeps its mirror, for which the token of a shell with no HF_ENDPOINT is not meant.
	mustRun(t, elsewhere.With("HF_TOKEN="), "acme/mirrored", true)
	mustRun(t, shell.With("HF_ENDPOINT=", "HF_TOKEN=hf_real"), "acme/mirrored", true, "$HF_TOKEN is not used", "mirrored: unchanged")
}

func TestRunWorksOutDefaultsAgainThatNoLongerHold(t *testing.T) {
	t.Parallel()
	shell, hub := newUser(t)
	const header = `{"model.layers.0.mlp.up_proj.weight":{"dtype":"BF16","shape":[2,2],"data_offsets":[0,8]}}`
	publish := func(weights string) (commit string) {
		return hub.Add("acme/chat", fakehub.Files{
			"config.json": fakehub.Text(`{"architectures": ["LlamaForCausalLM"], "model_type": "llama", "hidden_size": 64,
				"intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 100}`),
			"model.safetensors": fakehub.Bytes(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+weights...)),
		})
	}
	publish("11111111")
	p := shell.Serve(t, "acme/chat", "--simulate-gpus", "1x16Gi")
	first, newer := p.Call(t, "chat/v1/models").PID, publish("22222222")
	output, err := shell.Run(t, "run", "acme/chat", "--replace")
	if err != nil || !strings.Contains(output, newer[:7]) {
		t.Fatalf("--replace gives %v: %s", err, output)
	}
	harness.Eventually(t, func() error {
		if p.Call(t, "chat/v1/models").PID == first {
			return errors.New("the first revision still serves")
		}
		return nil
	})
	p.Signal(syscall.SIGINT)

	// The stored function asks for a GPU, which this provider lacks.
	harness.Must(t, harness.Contains(shell.Serve(t, "acme/chat").Log(), "runs on the CPU", "of the host's"))
}

func TestPrintedStackAppliesAndItsWeightsStayPinned(t *testing.T) {
	t.Parallel()
	shell, hub := newUser(t)
	text := mustRun(t, shell.With("HF_TOKEN=hf_unneeded"), "acme/Tiny-GGUF/tiny-Q8_0.gguf --name printed --print -- --prompt ${HOME}", true)
	text = text[strings.Index(text, "provider:"):]
	requireNothingListens(t, shell.Address)
	if entries, _ := os.ReadDir(shell.Home); len(entries) > 0 {
		t.Errorf("it has written %v", entries)
	}
	// This is faas-cli's own parser.
	if parsed, err := stack.ParseYAMLData([]byte(text), "", "", true); err != nil || len(parsed.Functions["printed"].Secrets) > 0 {
		t.Fatalf("%s\nreads as %+v, %v", text, parsed, err)
	}

	p := shell.Serve(t, "other/tiny", "--gpu-count", "0")
	p.Binary = shell.Binary
	file := suite.NewStack(t, p.Provider)
	writeStack(t, file.Path, text)
	file.Apply("printed: create")
	before, asked := p.Call(t, "printed"), hub.Counts().Requests
	file.Apply("printed: unchanged")
	file.Apply("--stack=another", "it leaves the stack")
	if !slices.Contains(before.Args, "${HOME}") || p.Call(t, "printed").PID != before.PID || hub.Counts().Requests != asked {
		t.Errorf("it ran with %q, and was replaced or asked the hub %d times", before.Args, hub.Counts().Requests-asked)
	}
}

func TestRunRemovesANewFunctionThatFails(t *testing.T) {
	t.Parallel()
	shell, hub := newUser(t)
	p := shell.Serve(t, "other/tiny", "--gpu-count", "0")
	hub.SetFaults(fakehub.Faults{Corrupt: true})
	mustRun(t, shell, "acme/Tiny-GGUF --name corrupt", false, "checksum", "removed again")
	if functions, err := p.GetFunctions(t.Context(), ""); err != nil || len(functions) != 1 {
		t.Errorf("the provider has %v, %v", functions, err)
	}
}
