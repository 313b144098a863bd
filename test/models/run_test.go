//go:build models

package models_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
	"github.com/faas-slice/faas-slice/test/internal/weights"
)

func TestOneCommandAndOneCallGiveATrainedModelsReply(t *testing.T) {
	hub := fakehub.Start(t)
	hub.Add("acme/SmolLM2-135M-Instruct-GGUF", fakehub.Files{"SmolLM2-135M-Instruct-f16.gguf": fakehub.FromDisk(weights.ChatModel(t))})
	for name, model := range map[string]string{"hub": "hf://acme/SmolLM2-135M-Instruct-GGUF", "file": weights.ChatModel(t)} {
		t.Run(name, func(t *testing.T) {
			shell := harness.NewShell(t, binaries.Provider, "HF_ENDPOINT="+hub.URL)
			printed := shell.Serve(t, model, "--", "--temp", "0").Log() // Without sampling, the reply is always the same.
			reply := shell.Paste(t, printed)
			t.Log(printed, reply)
			harness.Must(t, harness.Contains(reply, "Paris"))
		})
	}
}

func TestTwelveModelsTakeFourLinesEach(t *testing.T) {
	hub := fakehub.Start(t)
	t.Setenv("HF_ENDPOINT", hub.URL)
	text := "functions:\n"
	for i := range 12 {
		hub.Add(fmt.Sprint("acme/model-", i), fakehub.Files{"model.gguf": fakehub.FromDisk(weights.ChatModel(t))})
		text += fmt.Sprintf(`  model-%d:
    annotations:
      faas-slice/engine: llama.cpp
      faas-slice/model: hf://acme/model-%[1]d
`, i)
	}
	// The GPU holds only a few of them, so they take turns.
	p := harness.StartLocal(t, binaries, t.TempDir(), "--simulate-gpus", "1x4Gi")
	stack := suite.NewStack(t, p.Provider)
	harness.Must(t, os.WriteFile(stack.Path, []byte(text), 0o600))
	t.Log(stack.Apply("12 created"))
	for i := range 12 {
		const question = `{"model": "model-%d", "messages": [{"role": "user", "content": "What is the capital of France?"}],
			"max_tokens": 10, "temperature": 0}`
		if reply := p.Do(t, http.MethodPost, "/v1/chat/completions", fmt.Sprintf(question, i)); !strings.Contains(reply.Body, "Paris") {
			t.Errorf("model-%d answers %d %s", i, reply.Status, reply.Body)
		}
	}
	stack.Apply("12 unchanged")
}
