package bench_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/weights"
)

const (
	// Both servers have backlogSlots slots. The batch has enough callers to keep 200 calls waiting.
	backlogSlots, backlogCallers = 4, 208
	backlogTokens                = 8
)

// backlogRow is one way to deploy a server.
type backlogRow struct {
	name     string
	settings []string
	// streamed says that the batch asks for streams. The chat always does.
	streamed bool
}

// BenchmarkChatBehindABatch times a chat key's first token while another key keeps 200 calls waiting for the same model. The
// batch is the function's first load. The target is a median within one call's time of that on the idle server, with a higher
// priority and with an equal one. Each server's first row has no limit, and is the measure for the others' throughput.
func BenchmarkChatBehindABatch(b *testing.B) {
	const noLimit = "max_inflight=0"
	b.Run("llama-server", func(b *testing.B) {
		gguf := weights.ChatModel(b)
		engine := []string{"faas-slice/engine=llama.cpp", "faas-slice/model=file://" + gguf, "faas-slice/context-length=2048"}
		command := "llama-server --port $(port) --ctx-size 2048 --model " + gguf
		runBacklogRows(b, 25*time.Second, []string{"--model-root", filepath.Dir(gguf)},
			backlogRow{name: "no limit", settings: append([]string{noLimit}, engine...)},
			backlogRow{name: "engine", settings: engine},
			backlogRow{name: "by hand", settings: []string{"faas-slice/command=" + command}},
			backlogRow{name: "by hand, flags hidden", settings: []string{"faas-slice/command=sh -c 'exec " + command + "'"}})
	})
	b.Run("llmserver", func(b *testing.B) {
		server := buildTestServer(b)
		config, err := json.Marshal(llm.Config{Slots: backlogSlots, FirstToken: 20 * time.Millisecond, Token: 20 * time.Millisecond})
		harness.Must(b, err)
		command := fmt.Sprintf("faas-slice/command=%s -listen 127.0.0.1:$(port) -config '%s'", server, config)
		asEngine := []string{fmt.Sprint(command, " -- --max-num-seqs ", backlogSlots), "faas-slice/engine=vllm"}
		runBacklogRows(b, 10*time.Second, nil,
			backlogRow{name: "no limit", settings: []string{command, noLimit}},
			backlogRow{name: "engine", settings: asEngine},
			backlogRow{name: "by hand", settings: []string{command}},
			backlogRow{name: "by hand, streamed batch", settings: []string{command}, streamed: true})
	})
}

func runBacklogRows(b *testing.B, length time.Duration, flags []string, rows ...backlogRow) {
	p := harness.StartLocal(b, binaries, b.TempDir(), flags...)
	keys := map[string]string{}
	for name, priority := range map[string]int{"batch": 0, "equal": 0, "higher": 1} {
		keys[name] = p.MustCreateKey(b, apikey.Spec{Name: name, Priority: priority})
	}
	printHead([]string{
		"Times in ms", "Limit", "Idle", "One call", "Higher: median, slowest", "Later, in calls", "Equal: median, slowest",
		"Later, in calls", "Calls a second", "Of no limit's",
	})
	var unlimitedRate float64
	for i, row := range rows {
		run := backlogRun{b: b, p: p, keys: keys, length: length, model: fmt.Sprint("backlog-", i)}
		d := p.Function(run.model, slices.Concat(row.settings, []string{
			"faas-slice/openai-model=" + run.model, "faas-slice/gpu-count=0", "com.openfaas.ready.http.path=/health",
			"com.openfaas.scale.max=1", "OMP_NUM_THREADS=1", "LLAMA_ARG_THREADS=1",
		})...)
		d.EnvProcess = ""
		p.MustDeploy(b, d)
		p.AwaitReady(b, run.model, 1)

		idle := run.idleFirstToken()
		chats, rate, limit := run.underLoad(row.streamed)
		// This is how long a call keeps its slot on the full server.
		oneCall := 1000 * backlogSlots / rate
		cells := []string{row.name, fmt.Sprint(limit), fmt.Sprintf("%.0f", idle), fmt.Sprintf("%.0f", oneCall)}
		for _, key := range []string{"higher", "equal"} {
			times := chats[key]
			if len(times) == 0 {
				if i > 0 {
					b.Fail()
				}
				cells = append(cells, "none answered", "")
				continue
			}
			typical := median(times, func(ms float64) float64 { return ms })
			later := fmt.Sprintf("%.2f", (typical-idle)/oneCall)
			if i > 0 {
				later = against(b, (typical-idle)/oneCall, 1)
			}
			cells = append(cells, fmt.Sprintf("%.0f, %.0f", typical, slices.Max(times)), later)
		}
		if i == 0 {
			unlimitedRate = rate
		}
		fmt.Printf("| %s | %.1f | %.2f |\n", strings.Join(cells, " | "), rate, rate/unlimitedRate)
		harness.Must(b, p.DeleteFunction(b.Context(), run.model, ""))
	}
}

// backlogRun makes the calls of one row.
type backlogRun struct {
	b     *testing.B
	p     *harness.Local
	keys  map[string]string
	model string
	// length is how long the batch runs.
	length time.Duration
}

func (r backlogRun) idleFirstToken() float64 {
	var times []float64
	for range 7 {
		first, err := r.call(r.b.Context(), "higher", true)
		harness.Must(r.b, err)
		times = append(times, first)
	}
	return median(times, func(ms float64) float64 { return ms })
}

// underLoad returns each chat key's times to the first token, the calls of all keys that ended in a second, and the last limit.
func (r backlogRun) underLoad(streamed bool) (chats map[string][]float64, perSecond, limit float64) {
	ctx, stop := context.WithCancel(r.b.Context())
	var (
		callers sync.WaitGroup
		ended   atomic.Int64
	)
	call := func(key string, streamed bool) (firstMS float64, ok bool) {
		firstMS, err := r.call(ctx, key, streamed)
		if err != nil && ctx.Err() == nil {
			r.b.Errorf("a call with the key %s failed: %v", key, err)
			stop()
		}
		ended.Add(1)
		return firstMS, err == nil
	}
	for range backlogCallers {
		callers.Go(func() {
			for ctx.Err() == nil {
				call("batch", streamed)
			}
		})
	}
	// The window begins and ends as a round of calls ends, so that it cuts no round in two.
	awaitRound := func() (int64, time.Time) {
		for goal := (ended.Load()/backlogSlots + 1) * backlogSlots; ended.Load() < goal && ctx.Err() == nil; {
			time.Sleep(time.Millisecond)
		}
		return ended.Load(), time.Now()
	}
	began := time.Now()
	before, start := awaitRound()
	round := start.Sub(began)

	chats = map[string][]float64{}
	// The two chats take turns, so that each has only the batch to compete with.
	callers.Go(func() {
		for turn := 0; ctx.Err() == nil; turn++ {
			// A chat ends with a round of the batch. The pause lets the next one arrive at any point of a round.
			time.Sleep(rand.N(round + time.Millisecond))
			key := []string{"higher", "equal"}[turn%2]
			if first, ok := call(key, true); ok {
				chats[key] = append(chats[key], first)
			}
		}
	})
	time.Sleep(lengthened(r.length))
	after, end := awaitRound()
	limit = harness.Sum(r.p.Metric(r.b, "faas_slice_function_max_inflight", "function_name="+r.model+".openfaas-fn"))
	stop()
	callers.Wait()
	return chats, float64(after-before) / end.Sub(start).Seconds(), limit
}

// call makes one call of backlogTokens tokens. For a stream, it returns the milliseconds until the first token.
func (r backlogRun) call(ctx context.Context, key string, streamed bool) (firstMS float64, err error) {
	body := fmt.Sprintf(`{"model": %q, "messages": [{"role": "user", "content": "Tell me a long story."}], "stream": %t, `+
		`"max_tokens": %d, "ignore_eos": true, "temperature": 0}`, r.model, streamed, backlogTokens)
	request := r.p.KeyRequest(r.b, r.keys[key], http.MethodPost, "/v1/chat/completions", body).WithContext(ctx)
	start := time.Now()
	response, err := chatClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, err := io.ReadAll(response.Body)
		return 0, errors.Join(fmt.Errorf("%s: %.200s", response.Status, text), err)
	}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		// llama-server's first event names the role alone, and its content is null.
		if firstMS == 0 && strings.Contains(lines.Text(), `"content":"`) {
			firstMS = msSince(start)
		}
	}
	if firstMS == 0 {
		return 0, errors.Join(errors.New("the reply has no token"), lines.Err())
	}
	return firstMS, lines.Err()
}
