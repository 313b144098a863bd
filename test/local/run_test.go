package local_test

import (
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

// newUser returns a shell that uses a hub's stand-in, and in which the test function plays llama-server. The hub's files
// only begin like GGUF files, so they have no estimate and must run on the CPU.
func newUser(t *testing.T) (harness.Shell, *fakehub.Hub) {
	t.Helper()
	hub, bin := fakehub.Start(t), t.TempDir()
	for _, repo := range []string{"acme/Tiny-GGUF", "other/tiny", "acme/gated", "acme/gated-too"} {
		hub.Add(repo, fakehub.Files{"tiny-Q4_K_M.gguf": fakehub.Text("GGUF " + repo), "tiny-Q8_0.gguf": fakehub.Text("GGUF 8")})
	}
	script := fmt.Sprintf("#!/bin/sh\nexec %q -- \"$@\"\n", binaries.Function)
	harness.Must(t, os.WriteFile(filepath.Join(bin, "llama-server"), []byte(script), 0o700))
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
