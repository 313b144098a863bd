package bench_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/weights"
)

const llamaArgs = "--threads 1 --ctx-size 512 --fit off"

// BenchmarkModelsSwapLlama serves six llama-servers with SmolLM2's weights, in room for two. The targets are no failed
// call, and that a swap adds under 0.3 s to what the server takes to start and answer by itself.
func BenchmarkModelsSwapLlama(b *testing.B) {
	const models, pairs, callers, callsEach, target = 6, 15, 4, 10, 0.3
	gguf := weights.ChatModel(b)
	p := harness.StartLocal(b, binaries, b.TempDir(), "--simulate-gpus", "1x16Gi", "--model-root", filepath.Dir(filepath.Dir(gguf)))
	for i := range models {
		name := modelName(i)
		d := p.Function(name, "kubeshare/gpu_mem=8Gi", "com.openfaas.scale.zero=true", "com.openfaas.ready.http.path=/health",
			"faas-slice/model="+filepath.Base(filepath.Dir(gguf)), "faas-slice/openai-model="+name, "faas-slice/command=llama-server",
			"faas-slice/args=--port $(port) --model $(FAAS_SLICE_MODEL_DIR)/"+filepath.Base(gguf)+" "+llamaArgs)
		d.EnvProcess = ""
		p.MustDeploy(b, d)
		_, err := chat(b, p.URL, name, 1)
		harness.Must(b, err)
	}

	type pair struct{ own, swap float64 }
	var rounds []pair
	for i := range pairs {
		var round pair
		for _, way := range inTurn(i, "own", "swap") {
			if way == "own" {
				round.own = timeOwnStart(b, gguf)
			} else {
				round.swap = timeSwap(b, p, stoppedModel(b, p, i, models))
			}
		}
		rounds = append(rounds, round)
	}

	var calling sync.WaitGroup
	for caller := range uint64(callers) {
		random := rand.New(rand.NewPCG(caller, 0))
		calling.Go(func() {
			for range callsEach {
				if text, err := chat(b, p.URL, modelName(random.IntN(models)), 10); err != nil || !strings.Contains(text, "Paris") {
					b.Errorf("a model answers %q: %v", text, err)
				}
			}
		})
	}
	calling.Wait()

	own, added := median(rounds, func(r pair) float64 { return r.own }), median(rounds, func(r pair) float64 { return r.swap - r.own })
	report(b, map[string]float64{"s-own": own, "s-added": added, "calls": models + pairs + callers*callsEach})
	if added >= target {
		b.Errorf("a swap adds %.2f s to the server's own %.2f s, and the target is under %v s", added, own, target)
	}
}

// stoppedModel names the first model from the nth that has no replica, once two others fill the GPU.
func stoppedModel(b *testing.B, p *harness.Local, nth, models int) string {
	p.AwaitSum(b, 2, "faas_slice_gpu_replicas")
	for i := range models {
		f, err := p.GetFunction(b.Context(), modelName((nth+i)%models), "")
		harness.Must(b, err)
		if f.Replicas == 0 {
			return f.Name
		}
	}
	b.Fatal("no model is stopped")
	return ""
}

// timeSwap returns the seconds from a call to a stopped model until its first token.
func timeSwap(b *testing.B, p *harness.Local, name string) float64 {
	start := time.Now()
	_, err := chat(b, p.URL, name, 1)
	harness.Must(b, err)
	return time.Since(start).Seconds()
}

// timeOwnStart returns the seconds from starting a server, with no provider, until its first token.
func timeOwnStart(b *testing.B, gguf string) float64 {
	address := freeAddress(b)
	_, port, err := net.SplitHostPort(address)
	harness.Must(b, err)
	server := exec.CommandContext(b.Context(), "llama-server", append(strings.Fields(llamaArgs), "--port", port, "--model", gguf)...)
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	start := time.Now()
	harness.Must(b, server.Start())
	defer func() {
		_ = server.Process.Kill() // The server has nothing to save, and how it ends does not matter.
		_ = server.Wait()
	}()
	for ; ; time.Sleep(5 * time.Millisecond) {
		_, err := chat(b, "http://"+address, "any", 1)
		if err == nil {
			return time.Since(start).Seconds()
		}
		if time.Since(start) > harness.Patience {
			b.Fatal(err)
		}
	}
}

// chat asks a model for the capital of France, and returns that many tokens of its answer.
func chat(b *testing.B, url, model string, tokens int) (string, error) {
	body := fmt.Sprintf(`{"model": %q, "max_tokens": %d, "temperature": 0,
		"messages": [{"role": "user", "content": "What is the capital of France?"}]}`, model, tokens)
	request, err := http.NewRequestWithContext(b.Context(), http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := harness.Send(request)
	if err != nil {
		return "", err
	}
	var reply struct {
		Choices []struct{ Message struct{ Content string } }
	}
	if json.Unmarshal([]byte(response.Body), &reply) != nil || len(reply.Choices) == 0 {
		return "", fmt.Errorf("%s: %d %s", model, response.Status, response.Body)
	}
	return reply.Choices[0].Message.Content, nil
}
