package bench_test

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/controlplane"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const chatPath = "/v1/chat/completions"

func buildTestServer(b *testing.B) (path string) {
	path = filepath.Join(b.TempDir(), "llmserver")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "../llmserver").CombinedOutput(); err != nil {
		b.Fatalf("building the test server: %v\n%s", err, output)
	}
	return path
}

// BenchmarkKeyCost streams from a server that answers at once, through providers that differ in their keys, in turns. The baseline
// has no key and a path that is neither read nor counted, so the difference includes all that /v1 does.
// The targets are a first token under 0.2 ms later at the median, and no more with 10,000 keys than with 10.
func BenchmarkKeyCost(b *testing.B) {
	const warmUp, rounds, targetMS = 500, 5001, 0.2
	server := buildTestServer(b)
	baseline := startKeyed(b, server, "/function/chat/uncounted", 0)
	contenders := map[string]keyedProvider{
		"10-keys": startKeyed(b, server, chatPath, 10), "10000-keys": startKeyed(b, server, chatPath, 10_000),
		"10-keys-and-log": startKeyed(b, server, chatPath, 10, "--access-log", filepath.Join(b.TempDir(), "access.log")),
		"":                baseline,
	}
	var times []map[string]float64
	for range warmUp + rounds {
		round := map[string]float64{}
		for name, p := range contenders { // The order differs from round to round.
			round[name] = p.firstTokenMS(b)
		}
		times = append(times, round)
	}
	figures := map[string]float64{"ms-baseline": median(times[warmUp:], func(r map[string]float64) float64 { return r[""] })}
	delete(contenders, "")
	for name, p := range contenders {
		later := median(times[warmUp:], func(r map[string]float64) float64 { return r[name] - r[""] })
		figures["ms-later-"+name] = later
		if later >= targetMS {
			b.Errorf("with %s, the first token is %.3f ms later, and the target is under %v", name, later, targetMS)
		}
		p.AwaitSum(b, (warmUp+rounds)*keyedReplyTokens, "faas_slice_tokens_total", "kind=output")
	}
	ratio := median(times[warmUp:], func(r map[string]float64) float64 { return r["10000-keys"] / r["10-keys"] })
	figures["10000-of-10-keys"] = ratio
	report(b, figures)
	if ratio > 1.05 {
		b.Errorf("a first token takes %.3f times as long with 10,000 keys as with 10", ratio)
	}
}

// keyedProvider is called at one path, with each time a key picked at random.
type keyedProvider struct {
	*harness.Local
	path    string
	secrets []string
}

func startKeyed(b *testing.B, server, path string, keys int, flags ...string) keyedProvider {
	p := keyedProvider{Local: harness.StartLocal(b, binaries, b.TempDir(), flags...), path: path}
	d := p.Function("chat", "faas-slice/openai-model=chat", "faas-slice/command="+server, "faas-slice/args=-listen 127.0.0.1:$(port)")
	d.EnvProcess = ""
	p.MustDeploy(b, d)
	p.AwaitReady(b, "chat", 1)
	for i := range keys {
		spec := apikey.Spec{Name: fmt.Sprint("key-", i), Models: []string{"chat"}, RequestsPerMinute: 1e6, TokensPerMinute: 1e9}
		p.secrets = append(p.secrets, p.MustCreateKey(b, spec))
	}
	return p
}

const keyedReplyTokens = 4

var keyedBody = fmt.Sprintf(`{"model": "chat", "messages": [{"role": "user", "content": %q}], "stream": true, "max_tokens": %d}`,
	strings.Repeat("word ", 200), keyedReplyTokens)

func (p keyedProvider) firstTokenMS(b *testing.B) float64 {
	secret := ""
	if len(p.secrets) > 0 {
		secret = p.secrets[rand.IntN(len(p.secrets))]
	}
	request := p.KeyRequest(b, secret, http.MethodPost, p.path, keyedBody)
	start := time.Now()
	response, err := http.DefaultClient.Do(request)
	harness.Must(b, err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if strings.Contains(lines.Text(), `"content":"`) {
			took := msSince(start)
			_, err = io.Copy(io.Discard, response.Body)
			harness.Must(b, err)
			return took
		}
	}
	b.Fatalf("%s answers %s, and gives no token", p.path, response.Status)
	return 0
}

// BenchmarkKeyLimit calls two providers for two minutes with keys that may make 600 requests a minute, each with another pattern.
// The target is within 10% of that, in each minute.
func BenchmarkKeyLimit(b *testing.B) {
	const limit, minutes = 600, 2
	cluster := controlplane.Start(b)
	providers := cluster.StartProviders(b, binaries.Provider, 2)
	address := harness.FreeAddresses(b, 1)[0]
	harness.Spawn(b.Context(), b, nil, buildTestServer(b), "-listen", address)
	harness.AwaitPort(b, address)
	cluster.Deploy(b, providers, "chat", []string{address}, "faas-slice/openai-model=chat")

	var (
		mu      sync.Mutex
		passed  = map[string]*[minutes]float64{}
		calling sync.WaitGroup
	)
	for name, load := range map[string]struct {
		// Each caller makes one call in each interval. The first toFirst callers call the first provider.
		callers, toFirst int
		interval         time.Duration
	}{
		"at-the-limit": {2, 1, 200 * time.Millisecond}, "twice": {2, 1, 100 * time.Millisecond},
		"lopsided": {10, 9, 200 * time.Millisecond}, "flood": {16, 8, 10 * time.Millisecond},
	} {
		secret := providers[0].MustCreateKey(b, apikey.Spec{Name: name, RequestsPerMinute: limit})
		counts := new([minutes]float64)
		passed[name] = counts
		// The limiter counts in whole seconds, so the benchmark's minutes begin with one.
		start := time.Now().Truncate(time.Second).Add(time.Second)
		for caller := range load.callers {
			p := providers[min(caller/load.toFirst, 1)]
			calling.Go(func() {
				for due := start; time.Until(start.Add(minutes*time.Minute)) > load.interval; due = due.Add(load.interval) {
					time.Sleep(time.Until(due))
					response, err := harness.Send(p.KeyRequest(b, secret, http.MethodPost, chatPath, keyedBody))
					if err != nil || response.Status != http.StatusOK && response.Status != http.StatusTooManyRequests {
						b.Errorf("a call gave %+v, %v", response, err)
						return
					}
					if minute := int(time.Since(start) / time.Minute); response.Status == http.StatusOK && minute < minutes {
						mu.Lock()
						counts[minute]++
						mu.Unlock()
					}
				}
			})
		}
	}
	calling.Wait()
	figures := map[string]float64{}
	for name, counts := range passed {
		for minute, count := range counts {
			figures[fmt.Sprint(name, "-in-minute-", minute+1)] = count
			if math.Abs(count/limit-1) > 0.1 {
				b.Errorf("%s: %v calls passed in minute %d", name, count, minute+1)
			}
		}
	}
	report(b, figures)
}
