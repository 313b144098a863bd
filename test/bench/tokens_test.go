package bench_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/llama"
)

// BenchmarkFirstToken streams from one server through /v1 and directly, in turns.
// The targets are a first token under 2 ms later at the median, and no token held back.
func BenchmarkFirstToken(b *testing.B) {
	p := llama.Start(b, binaries)
	server := llama.URL(b, p)
	stepper := "http://" + ours(b.Context(), b, p, "stepper", 1, "faas-slice/openai-model=stepper").replicas[0]
	b.Run("llama-server", func(b *testing.B) { raceToTheFirstToken(b, p.URL, server) })
	b.Run("lockstep", func(b *testing.B) { stepThroughTokens(b, p.URL, stepper) })
}

func raceToTheFirstToken(b *testing.B, through, direct string) {
	const warmUp, pairs, targetMS = 20, 501, 2
	var rounds []map[string]completion
	for i := range warmUp + pairs {
		round := map[string]completion{}
		for _, url := range inTurn(i, through, direct) {
			round[url] = complete(b, url)
		}
		rounds = append(rounds, round)
	}
	rounds = rounds[warmUp:]
	later := median(rounds, func(r map[string]completion) float64 { return r[through].firstMS - r[direct].firstMS })
	report(b, map[string]float64{
		"ms-direct":     median(rounds, func(r map[string]completion) float64 { return r[direct].firstMS }),
		"ms-later":      later,
		"ms-later-last": median(rounds, func(r map[string]completion) float64 { return r[through].lastMS - r[direct].lastMS }),
	})
	if later >= targetMS {
		b.Errorf("the first token is %.2f ms later, and the target is under %d", later, targetMS)
	}
}

// completion is when a reply's first and last tokens came, from before the call.
type completion struct{ firstMS, lastMS float64 }

func complete(b *testing.B, url string) completion {
	const tokens = 32
	body := fmt.Sprintf(`{"messages": [{"role": "user", "content": "Hello"}], "stream": true, "temperature": 0, "max_tokens": %d, "model": %q}`, tokens, llama.Model)
	start := time.Now()
	lines, end := openStream(b, url+"/v1/chat/completions", body)
	defer end()
	var times []float64
	for lines.Scan() {
		// The first event names the role alone, and its content is null.
		if strings.Contains(lines.Text(), `"content":"`) {
			times = append(times, msSince(start))
		}
	}
	if len(times) != tokens {
		b.Fatalf("%s gave %d tokens of %d: %v", url, len(times), tokens, lines.Err())
	}
	return completion{firstMS: times[0], lastMS: times[tokens-1]}
}

// stepThroughTokens lets the server send a token only once the one before it has arrived, so none can wait for the next.
func stepThroughTokens(b *testing.B, through, direct string) {
	const streams, tokens = 10, 100
	times := map[string][]float64{}
	step := func(url string) {
		lines, end := openStream(b, fmt.Sprint(url, "/v1/tokens?count=", tokens), `{"model": "stepper"}`)
		defer end()
		for i := range tokens {
			start := time.Now()
			_, err := get(direct + "/next")
			harness.Must(b, err)
			if !lines.Scan() || lines.Text() != fmt.Sprint("data: ", i) || !lines.Scan() {
				b.Fatalf("%s holds token %d back: %q, %v", url, i, lines.Text(), lines.Err())
			}
			times[url] = append(times[url], msSince(start))
		}
	}
	for i := range streams {
		for _, url := range inTurn(i, through, direct) {
			step(url)
		}
	}
	itself := func(ms float64) float64 { return ms }
	report(b, map[string]float64{
		"tokens-in-step": float64(len(times[through])),
		"ms-later":       median(times[through], itself) - median(times[direct], itself),
	})
}

// inTurn lets each go first every other time, since the second call finds the server warmer.
func inTurn(round int, a, b string) []string {
	if round%2 == 0 {
		return []string{a, b}
	}
	return []string{b, a}
}

// streamClient connects anew for each call, since llama-server closes a connection after its stream.
var streamClient = &http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

func openStream(b *testing.B, url, body string) (lines *bufio.Scanner, end func()) {
	response, err := streamClient.Post(url, "application/json", strings.NewReader(body)) //nolint:bodyclose // end does.
	harness.Must(b, err)
	if response.StatusCode != http.StatusOK {
		b.Fatalf("%s answers %s", url, response.Status)
	}
	return bufio.NewScanner(response.Body), func() { _ = response.Body.Close() }
}

func msSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }
