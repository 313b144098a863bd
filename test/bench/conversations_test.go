package bench_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/chattext"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/weights"
)

// BenchmarkLlamaConversations holds interleaved conversations with two real llama-server replicas of SmolLM2. The
// contenders run one after the other, since the replicas need the cores. The target is a mean time to first token of 0.7
// times least-inflight's.
func BenchmarkLlamaConversations(b *testing.B) {
	model := weights.ChatModel(b)
	withOneAndTwoProviders(b, func(b *testing.B, a *arena) {
		// llama-server closes a connection after a stream, and HAProxy would lose a call by using that connection again.
		a.haproxyOptions = " option http-server-close\n"
		// Each replica gets one core. Its slots and its prompt cache are llama-server's defaults.
		llamaServer := func(ctx context.Context, address string) {
			host, port, err := net.SplitHostPort(address)
			harness.Must(b, err)
			harness.Spawn(ctx, b, []string{"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1"}, "llama-server",
				"--host", host, "--port", port, "--model", model, "--alias", "test", "--threads", "1", "--ctx-size", "4096")
		}
		scripts, results := writeScripts(max(int(10**lengthFactor), 2)), map[string]outcomes{}
		for _, name := range lineup {
			entrants, leave := a.enter(servers{llamaServer, llamaServer}, name)
			results[name] = converse(b, entrants[0], scripts)
			leave()
		}
		printMeansHead(a)
		printMeans(b, "`llama-server`: first token", results, timeToFirstToken, 0.7, 0)
		printMeans(b, "`llama-server`: call", results, callTime, 0, 0)
		printCachedShares("`llama-server`", results)
	})
}

// line is what the user says in one turn of a conversation, when, and through which of two balancers.
type line struct {
	at       time.Duration
	text     string
	balancer int
}

// writeScripts writes the user's part of each conversation. In every round each conversation has one turn, in a random
// order. The first turn gives eight facts, and each later turn four more. Every turn asks about one of them.
//
// A turn has about 80 tokens. With turns of 49 tokens, this build of llama-server is slower on a CPU after a cache hit than after
// a miss: it took 1.1 s to prefill 49 tokens, and 0.55 s for 105.
func writeScripts(conversations int) [][]line {
	const turns, callsPerSecond = 5, 1.0
	var (
		people  = []string{"Ada", "Boris", "Carmen", "Dev", "Elena", "Farid", "Grace", "Hugo", "Ines", "Jonas", "Keiko", "Luis"}
		goods   = []string{"apples", "bricks", "candles", "lamps", "maps", "nails", "ropes", "shirts", "tiles", "wheels"}
		cities  = []string{"Athens", "Berlin", "Cairo", "Dublin", "Lima", "Madrid", "Oslo", "Paris", "Rome", "Tokyo"}
		days    = []string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday"}
		random  = rand.New(rand.NewPCG(1, 0))
		pick    = func(words []string) string { return words[random.IntN(len(words))] }
		scripts = make([][]line, conversations)
		at      time.Duration
	)
	for turn := range turns {
		facts := 4
		if turn == 0 {
			facts = 8
		}
		for _, i := range random.Perm(conversations) {
			var text, person string
			for range facts {
				person = pick(people)
				text += fmt.Sprintf("%s sent %d boxes of %s from %s to %s on %s. ",
					person, 2+random.IntN(98), pick(goods), pick(cities), pick(cities), pick(days))
			}
			at += time.Duration(random.ExpFloat64() / callsPerSecond * float64(time.Second))
			scripts[i] = append(scripts[i], line{at: at, text: text + "What did " + person + " send?", balancer: random.IntN(2)})
		}
	}
	return scripts
}

// converse holds all conversations. A turn is sent when it is due, or else once the reply to the turn before it has
// ended, and has the whole history with the model's own replies.
func converse(b *testing.B, e entrant, scripts [][]line) outcomes {
	defer chatClient.CloseIdleConnections()
	var running sync.WaitGroup
	results, start := make([]outcomes, len(scripts)), time.Now()
	for i, script := range scripts {
		running.Go(func() {
			var history []chattext.Message
			for _, line := range script {
				time.Sleep(time.Until(start.Add(line.at)))
				history = append(history, chattext.Message{Role: "user", Content: line.text})
				reply, o := e.askLlamaServer(b.Context(), line.balancer%len(e.balancers), history)
				history = append(history, chattext.Message{Role: "assistant", Content: reply})
				results[i] = append(results[i], o)
			}
		})
	}
	running.Wait()
	all := slices.Concat(results...)
	all.mustSucceed(b, e.name)
	return all
}

// askLlamaServer streams a reply of a few tokens. The server's own timings say how much of the prompt was cached.
func (e entrant) askLlamaServer(ctx context.Context, balancer int, history []chattext.Message) (reply string, o outcome) {
	start := time.Now()
	err := e.post(ctx, balancer, chatRequest{Messages: history, MaxTokens: 8, Stream: true}.encode(), func(data []byte) {
		var event struct {
			Choices []struct{ Delta struct{ Content string } }
			Timings *struct {
				Cached    int `json:"cache_n"`
				Prefilled int `json:"prompt_n"`
			}
		}
		o.err = errors.Join(o.err, json.Unmarshal(data, &event))
		if reply == "" {
			o.first = msSince(start)
		}
		for _, choice := range event.Choices {
			reply += choice.Delta.Content
		}
		if event.Timings != nil {
			o.cachedTokens, o.call.InputTokens = event.Timings.Cached, event.Timings.Cached+event.Timings.Prefilled
		}
	})
	o.total, o.err = msSince(start), errors.Join(o.err, err)
	if o.err == nil && reply == "" {
		o.err = errors.New("the reply is empty")
	}
	return reply, o
}
