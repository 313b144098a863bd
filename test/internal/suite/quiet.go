package suite

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// This file tests the traffic that must not keep a model awake, or wake it.

const passiveMetrics = "faas-slice/passive-paths=/metrics"

// scrapeUntil scrapes a function without a long pause, until the reply is a 503 that has the words.
func scrapeUntil(t *testing.T, p *harness.Provider, name, words string) {
	t.Helper()
	harness.Eventually(t, func() error {
		response := p.Do(t, http.MethodGet, "/function/"+name+"/metrics?format=text", "")
		if response.Status != http.StatusServiceUnavailable {
			return fmt.Errorf("a scrape gave %d", response.Status)
		}
		return harness.Contains(response.Body, words, "faas-slice/passive-paths")
	})
}

func passivePathLetsAFunctionScaleToZero(t *testing.T, p *harness.Provider) {
	const ours = "function_name=scraped.openfaas-fn"
	p.MustDeploy(t, p.Function("scraped", "max_inflight=1"))
	first := p.Call(t, "scraped")
	p.MustUpdate(t, p.Function("scraped", "max_inflight=1", passiveMetrics))

	source, sink := io.Pipe()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, p.URL+"/function/scraped/duplex", source)
	occupying, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	defer occupying.Body.Close()
	if scrape := p.Call(t, "scraped/metrics"); scrape.Instance != first.Instance {
		t.Errorf("the full replica is %s, but %s answered", first.Instance, scrape.Instance)
	}
	harness.Must(t, sink.Close())

	p.MustUpdate(t, p.Function("scraped", "max_inflight=1", passiveMetrics,
		"com.openfaas.scale.zero=true", "com.openfaas.scale.zero-duration=2s"))
	scrapeUntil(t, p, "scraped", "scaled to 0")
	p.AwaitSum(t, 2, "gateway_function_invocation_total", ours)
	p.AwaitStatus(t, "scraped", "scaled to 0")
	p.Call(t, "scraped/metrics/../chat")
}

func scrapedModelParksAndStaysParked(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("watched", twoGi, parkSoon, passiveMetrics))
	p.Call(t, "watched")
	scrapeUntil(t, p, "watched", "parked")
	p.AwaitSum(t, 0, "faas_slice_gpu_booked_memory_bytes")
	for range 10 {
		if response := p.Do(t, http.MethodGet, "/function/watched/metrics", ""); response.Status != http.StatusServiceUnavailable {
			t.Fatalf("a scrape of the parked model gave %+v", response)
		}
		time.Sleep(50 * time.Millisecond)
	}
	if reply := p.Call(t, "watched"); reply.Parked {
		t.Error("an ordinary call met a parked process")
	}
}

// requireForbidden sends a request's target byte for byte, which Go's client would not do.
func requireForbidden(t *testing.T, p *harness.Provider, method, target string) {
	t.Helper()
	const body = `{"model": "sleeper"}`
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	harness.Must(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		method, target, len(body), body)
	harness.Must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.Must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusForbidden || harness.Contains(string(reply), "-path of sleeper.openfaas-fn") != nil {
		t.Errorf("%s %s gave %d %.200s, %v", method, target, response.StatusCode, reply, err)
	}
}

func callersCannotReachParkPaths(t *testing.T, p *harness.Provider) {
	const base = "/function/sleeper"
	common := []string{twoGi, "faas-slice/park-after=1h", "faas-slice/passive-paths=/docs/*", "faas-slice/openai-model=sleeper"}
	p.MustDeploy(t, p.Function("sleeper", append(common, "faas-slice/park-path=/sleep?level=1", "faas-slice/wake-path=/wake_up")...))
	harness.Must(t, p.ScaleFunction(t.Context(), "sleeper", "", 0))
	p.AwaitStatus(t, "sleeper", "scaled to 0")
	for _, target := range []string{
		base + "/sleep", base + ".openfaas-fn/wake_up?tags=weights", base + "//Sleep/", base + "/%2573leep", base + `/a\..\sleep;a=b`,
		base + "/docs/../sleep", p.URL + base + "/sleep", "/v1/%252e%252e/sleep", p.URL + "/v1/%252e%252e/wake_up",
	} {
		requireForbidden(t, p, http.MethodPost, target)
		requireForbidden(t, p, http.MethodGet, target)
	}
	if status := p.AwaitStatus(t, "sleeper"); status.Replicas != 0 {
		t.Errorf("the refused calls woke %d replicas", status.Replicas)
	}
	old := p.Call(t, "sleeper/sleep/status")
	p.AwaitReady(t, "sleeper", 1)

	// The new version never gets ready, so the old one goes on serving.
	p.MustUpdate(t, p.Function("sleeper", append(common, "faas-slice/park-path=/v1/nap", "faas-slice/wake-path=/rise", "-start-after=1h")...))
	for _, target := range []string{base + "/sleep", base + "/rise", "/v1/nap"} {
		requireForbidden(t, p, http.MethodPost, target)
	}
	if reply := p.Call(t, "sleeper"); reply.Instance != old.Instance || reply.Parked {
		t.Errorf("%s became %+v", old.Instance, reply)
	}
}

func silentWebSocketGivesWayOnlyWhenItsRoomIsNeeded(t *testing.T, p *harness.Provider) {
	const tenGi, ours = "kubeshare/gpu_mem=10Gi", "function_name=listening.openfaas-fn"
	sameGPU := "kubeshare/GPUID=" + p.Metric(t, "faas_slice_gpu_replicas")[0].Labels["gpu"]
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	p.MustDeploy(t, p.Function("listening", tenGi, sameGPU, parkSoon))
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {p.URL}}}
	conn, _, err := websocket.Dial(ctx, p.URL+"/function/listening/websocket", options) //nolint:bodyclose // The library closes it.
	harness.Must(t, err)
	defer func() { _ = conn.CloseNow() }()

	// It is silent for well over park-after, but nobody needs the room.
	time.Sleep(3 * time.Second)
	harness.Must(t, conn.Write(ctx, websocket.MessageText, []byte("still here")))
	if _, reply, err := conn.Read(ctx); string(reply) != "still here" {
		t.Fatalf("after a silence, a message came back as %q, %v", reply, err)
	}

	closed := make(chan error, 1)
	go func() {
		_, _, err := conn.Read(ctx)
		closed <- err
	}()
	go func() {
		for conn.Ping(ctx) == nil {
			time.Sleep(200 * time.Millisecond)
		}
	}()
	p.MustDeploy(t, p.Function("needy", tenGi, sameGPU, "faas-slice/park-after=1h"))
	p.Call(t, "needy")
	err = <-closed
	if frame, _ := errors.AsType[websocket.CloseError](err); frame.Code != websocket.StatusGoingAway || frame.Reason == "" {
		t.Errorf("the WebSocket ended with %v", err)
	}
	p.AwaitSum(t, 0, "faas_slice_replica_inflight", ours)
	p.AwaitSum(t, 1, "faas_slice_replica_parked", ours)
}
