package bench_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/test/internal/controlplane"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var lengthFactor = flag.Float64("length", 1, "factor for the length of the races of model servers")

func lengthened(d time.Duration) time.Duration { return time.Duration(float64(d) * *lengthFactor) }

// The contenders in the races of model servers, as the tables name them.
const (
	byDefault     = "Ours"
	leastInflight = "`least-inflight`"
	leastconn     = "HAProxy"
	sglang        = "`sglang-router`"
)

var lineup = []string{byDefault, leastInflight, leastconn, sglang}

// entrant is a contender in a race of model servers. Its balancers all stand in front of the same replicas.
type entrant struct {
	name string
	// model is the name that a call's body gives.
	model     string
	balancers []balancer
	// sent counts the calls to all balancers.
	sent *atomic.Int64
}

// servers has, for each replica, a function that starts it at an address.
type servers []func(ctx context.Context, address string)

// start starts new replicas, and returns their addresses once all are healthy.
func (s servers) start(ctx context.Context, b *testing.B) []string {
	addresses := harness.FreeAddresses(b, len(s))
	for i, start := range s {
		start(ctx, addresses[i])
	}
	for _, address := range addresses {
		harness.Eventually(b, func() error {
			response, err := get("http://" + address + "/health")
			if err == nil && response.Status != http.StatusOK {
				return fmt.Errorf("%s answers %d", address, response.Status)
			}
			return err
		})
	}
	return addresses
}

// site is a cluster and its providers.
type site struct {
	cluster   *controlplane.Cluster
	providers []controlplane.Provider
}

// arena is where races with one number of balancers for each contender take place.
type arena struct {
	b         *testing.B
	balancers int
	// sites has a site for each of our two contenders, so that the work of one does not delay the other's calls.
	sites map[string]site
	// testServer is the path of test/llmserver's binary.
	testServer string
	// haproxyOptions are further lines of HAProxy's configuration that the replicas need.
	haproxyOptions string
	deployed       int
}

// withOneAndTwoProviders runs a race as two sub-benchmarks.
func withOneAndTwoProviders(b *testing.B, race func(b *testing.B, a *arena)) {
	testServer := buildTestServer(b)
	for _, count := range []int{1, 2} {
		b.Run(fmt.Sprint("providers=", count), func(b *testing.B) {
			a := &arena{b: b, balancers: count, sites: map[string]site{}, testServer: testServer}
			for _, name := range []string{byDefault, leastInflight} {
				cluster := controlplane.Start(b)
				a.sites[name] = site{cluster, cluster.StartProviders(b, binaries.Provider, count)}
			}
			race(b, a)
		})
	}
}

// title is the first cell of a table's head.
func (a *arena) title() string {
	if a.balancers == 1 {
		return "One provider"
	}
	return "Two providers"
}

// testServers describes one test server for each configuration.
func (a *arena) testServers(configs ...llm.Config) (all servers) {
	for _, config := range configs {
		text, err := json.Marshal(config)
		harness.Must(a.b, err)
		all = append(all, func(ctx context.Context, address string) {
			// One thread and rare garbage collections leave more of the cores to the balancers.
			harness.Spawn(ctx, a.b, []string{"GOMAXPROCS=1", "GOGC=400"}, a.testServer, "-listen", address, "-config", string(text))
		})
	}
	return all
}

// enter gives each named contender new replicas, and balancers that have seen no call to them. It also returns a
// function that ends them all.
func (a *arena) enter(replicas servers, names ...string) (entrants []entrant, leave func()) {
	ctx, stop := context.WithCancel(a.b.Context())
	var removals []func()
	for _, name := range names {
		e, addresses := entrant{name: name, model: "test", sent: new(atomic.Int64)}, replicas.start(ctx, a.b)
		site, isOurs := a.sites[name]
		if isOurs {
			a.deployed++
			e.model = fmt.Sprint("model-", a.deployed)
			settings := []string{"faas-slice/openai-model=" + e.model}
			if name == leastInflight {
				settings = append(settings, "faas-slice/routing=least-inflight")
			}
			remove := site.cluster.Deploy(a.b, site.providers, e.model, addresses, settings...)
			removals = append(removals, func() {
				site.checkProvidersArePeers(a.b, e)
				remove()
			})
		}
		for i := range a.balancers {
			switch name {
			case leastconn:
				// Without this option HAProxy may hold back the small writes of a stream.
				e.balancers = append(e.balancers, startHAProxy(ctx, a.b, addresses, " option http-no-delay\n"+a.haproxyOptions, ""))
			case sglang:
				e.balancers = append(e.balancers, startSGLangRouter(ctx, a.b, addresses))
			default:
				e.balancers = append(e.balancers, balancer{url: site.providers[i].URL, pid: site.providers[i].PID})
			}
		}
		entrants = append(entrants, e)
	}
	return entrants, func() {
		for _, remove := range removals {
			remove()
		}
		stop()
	}
}

// checkProvidersArePeers checks that each provider knows of the others' calls too, and so that they have found each other.
func (s site) checkProvidersArePeers(b *testing.B, e entrant) {
	for _, p := range s.providers {
		harness.Eventually(b, func() error {
			status, err := p.GetFunction(b.Context(), e.model, "")
			if err == nil && int64(status.InvocationCount) < e.sent.Load() {
				return fmt.Errorf("the provider at %s knows of %.0f calls of %d", p.URL, status.InvocationCount, e.sent.Load())
			}
			return err
		})
	}
}

// startSGLangRouter starts SGLang's router with cache_aware at its defaults, which set no limit on concurrency. It only
// turns off the log lines for each call. It returns once the router has taken on every replica.
func startSGLangRouter(ctx context.Context, b *testing.B, replicas []string) balancer {
	address := harness.FreeAddresses(b, 1)[0]
	host, port, err := net.SplitHostPort(address)
	harness.Must(b, err)
	metricsHost, metricsPort, err := net.SplitHostPort(harness.FreeAddresses(b, 1)[0])
	harness.Must(b, err)
	args := []string{
		"launch", "--policy", "cache_aware", "--log-level", "warn", "--host", host, "--port", port,
		"--prometheus-host", metricsHost, "--prometheus-port", metricsPort, "--worker-urls",
	}
	for _, replica := range replicas {
		args = append(args, "http://"+replica)
	}
	// These variables keep any search for the model's tokenizer on this machine. cache_aware does not use a tokenizer.
	pid := harness.Spawn(ctx, b, []string{"HF_HUB_OFFLINE=1", "HF_ENDPOINT=http://" + replicas[0]}, "sglang-router", args...)
	harness.Eventually(b, func() error {
		response, err := get("http://" + address + "/readiness")
		if err != nil {
			return err
		}
		var readiness struct {
			Healthy int `json:"healthy_workers"`
		}
		if err := json.Unmarshal([]byte(response.Body), &readiness); err != nil || readiness.Healthy != len(replicas) {
			return fmt.Errorf("sglang-router answers %s", response.Body)
		}
		return nil
	})
	return balancer{url: "http://" + address, pid: pid}
}
