//go:build models

package models_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/weights"
)

// ofEngine gives a function with only an engine and a model, and with further annotations.
func ofEngine(name, path string, further map[string]string) types.FunctionDeployment {
	annotations := map[string]string{"faas-slice/engine": "llama.cpp", "faas-slice/model": "file://" + path}
	maps.Copy(annotations, further)
	return types.FunctionDeployment{Service: name, Annotations: &annotations, EnvVars: machineVariables()}
}

// callV1 makes a call to /v1, and decodes its reply.
func callV1[Reply any](t *testing.T, p *harness.Local, path string, body map[string]any) (reply Reply) {
	t.Helper()
	text, err := json.Marshal(body)
	harness.Must(t, err)
	answer := p.Do(t, http.MethodPost, path, string(text))
	if answer.Status != http.StatusOK {
		t.Fatalf("%s answers %d %.300s", path, answer.Status, answer.Body)
	}
	harness.Must(t, json.Unmarshal([]byte(answer.Body), &reply))
	return reply
}

func TestTheEngineServesEachKindOfModel(t *testing.T) {
	for place, further := range map[string]map[string]string{
		"OnASlice":  nil,
		"OnTheCPU":  {"faas-slice/gpu-count": "0"},
		"OnTwoGPUs": {"faas-slice/gpu-count": "2"},
	} {
		t.Run(place, func(t *testing.T) {
			p := harness.StartLocal(t, binaries, t.TempDir(), "--simulate-gpus", "6x16Gi")
			for name, path := range map[string]string{
				"chat": weights.ChatModel(t), "embed": weights.OtherModel(t, weights.Embedder),
				"rerank": weights.OtherModel(t, weights.Reranker),
			} {
				p.MustDeploy(t, ofEngine(name, path, further))
				awaitReady(t, p, name, 1)
			}
			checkChat(t, p)
			checkEmbeddings(t, p)
			checkReranking(t, p)
			if metrics := p.Do(t, http.MethodGet, "/function/chat/metrics", ""); !strings.Contains(metrics.Body, "llamacpp:") {
				t.Errorf("/metrics answers %d %.200s", metrics.Status, metrics.Body)
			}
		})
	}
}

func checkChat(t *testing.T, p *harness.Local) {
	t.Helper()
	reply := callV1[struct {
		Model   string
		Choices []struct{ Message struct{ Content string } }
	}](t, p, "/v1/chat/completions", map[string]any{
		"model": "chat", "temperature": 0, "max_tokens": 12,
		"messages": []map[string]string{{"role": "user", "content": "What is the capital of France?"}},
	})
	if reply.Model != "chat" || len(reply.Choices) != 1 || !strings.Contains(reply.Choices[0].Message.Content, "Paris") {
		t.Errorf("the reply is %+v", reply)
	}
}

func checkEmbeddings(t *testing.T, p *harness.Local) {
	t.Helper()
	// The last text nearly fills the model's 512 tokens.
	texts := []string{"A man plays the guitar.", "Someone makes music.", "The stock market fell.", strings.Repeat("word ", 500)}
	reply := callV1[struct {
		Data []struct{ Embedding []float64 }
	}](t, p, "/v1/embeddings", map[string]any{"model": "embed", "input": texts})
	if len(reply.Data) != len(texts) {
		t.Fatalf("%d texts have %d vectors", len(texts), len(reply.Data))
	}
	var near, far float64
	for i, value := range reply.Data[0].Embedding {
		near += value * reply.Data[1].Embedding[i]
		far += value * reply.Data[2].Embedding[i]
	}
	if near < far+0.2 {
		t.Errorf("a paraphrase has a similarity of %.2f, and an unrelated sentence one of %.2f", near, far)
	}
}

func checkReranking(t *testing.T, p *harness.Local) {
	t.Helper()
	reply := callV1[struct{ Results []struct{ Index int } }](t, p, "/v1/rerank", map[string]any{
		"model": "rerank", "query": "What is the capital of France?",
		"documents": []string{"Bananas are yellow.", "Paris is the capital of France.", "The train was late."},
	})
	if len(reply.Results) != 3 || reply.Results[0].Index != 1 {
		t.Errorf("the ranking is %+v", reply.Results)
	}
}

func TestEachCallGetsTheContextThatWasAskedFor(t *testing.T) {
	p := startProvider(t)
	for i, c := range []struct {
		annotations   map[string]string
		tokens, slots int
	}{
		{nil, 8192, 4},
		{map[string]string{"faas-slice/context-length": "1024", "faas-slice/args": "-np 3"}, 1024, 3},
		{map[string]string{"faas-slice/context-length": "1024", "faas-slice/command": "nice llama-server -c 512"}, 512, 4},
	} {
		name := fmt.Sprint("chat", i)
		p.MustDeploy(t, ofEngine(name, weights.ChatModel(t), c.annotations))
		awaitReady(t, p, name, 1)
		props := p.Do(t, http.MethodGet, "/function/"+name+"/props", "")
		harness.Must(t, harness.Contains(props.Body, fmt.Sprintf(`"n_ctx":%d`, c.tokens), fmt.Sprintf(`"total_slots":%d`, c.slots)))
	}
}

func TestLlamaServerNeverFallsBackToTheCPU(t *testing.T) {
	s := engine.LlamaCpp.Settings(engine.Launch{Model: weights.ChatModel(t), GPUs: 1, OnHost: true})
	args := function.Expand(s.Args, map[string]string{"port": "0"})
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	// This is a build for the CPU.
	printed, err := exec.CommandContext(ctx, s.Command[0], args...).CombinedOutput()
	if err == nil || !strings.Contains(string(printed), "invalid device: CUDA0") {
		t.Errorf("it ended with %v, after printing %s", err, printed)
	}
}

func TestAMissingOrTruncatedGGUFFileIsRefused(t *testing.T) {
	whole, err := os.ReadFile(weights.OtherModel(t, weights.Embedder))
	harness.Must(t, err)
	p, dir := startProvider(t), t.TempDir()
	harness.Must(t, os.WriteFile(filepath.Join(dir, "short.gguf"), whole[:len(whole)-100], 0o600))
	for file, words := range map[string]string{"absent.gguf": "no such file", "short.gguf": "download or convert it again"} {
		deployment, err := json.Marshal(ofEngine("refused", filepath.Join(dir, file), nil))
		harness.Must(t, err)
		answer := p.Do(t, http.MethodPost, "/system/functions", string(deployment))
		if err := harness.Contains(answer.Body, file, words); err != nil || answer.Status != http.StatusBadRequest {
			t.Errorf("%s gets a %d: %s", file, answer.Status, answer.Body)
		}
	}
}
