//go:build monitoring

package monitoring_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/testing/dialect"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestAgainstPrometheus(t *testing.T) {
	prometheus := startPrometheus(t, startTroubledProvider(t))
	t.Run("EveryPanelHasData", func(t *testing.T) { everyPanelHasData(t, prometheus) })
	t.Run("EveryVariableHasChoices", func(t *testing.T) { everyVariableHasChoices(t, prometheus) })
	t.Run("AlertsSeeTheTrouble", func(t *testing.T) { alertsSeeTheTrouble(t, prometheus) })
}

// startTroubledProvider gives a provider under load, with each kind of trouble that a panel or an alert is for.
func startTroubledProvider(t *testing.T) *harness.Provider {
	p := harness.StartLocal(t, binaries, t.TempDir(), "--simulate-gpus", "3x16Gi", "--park-memory", "8Gi", "--engine", "no-such-engine").Provider
	const oneGi, twoGi = "FAAS_SLICE_SIMULATED_MEMORY=1Gi", "kubeshare/gpu_mem=2Gi"

	// The first GPU is spatial, the second temporal, and the third breaks.
	p.MustDeploy(t, p.Function("queued", "kubeshare/gpu_request=0.25", twoGi, oneGi, "max_inflight=1"))
	p.AwaitReady(t, "queued", 1)
	p.MustDeploy(t, p.Function("shared", "kubeshare/gpu_request=0.25", "kubeshare/gpu_limit=0.5", twoGi, oneGi))
	p.AwaitReady(t, "shared", 1)
	p.MustDeploy(t, p.Function("sleeper", "kubeshare/gpu_request=0.25", twoGi, "faas-slice/park-after=1s"))
	p.AwaitStatus(t, "sleeper", "1 parked")
	p.MustDeploy(t, p.Function("unlucky", "kubeshare/gpu_request=1", "FAAS_SLICE_SIMULATED_XID=79"))
	p.AwaitStatus(t, "unlucky", "0 of 1", "1 is unhealthy")
	p.MustDeploy(t, p.Function("greedy", "kubeshare/gpu_request=0.25", twoGi, "FAAS_SLICE_SIMULATED_MEMORY=3Gi"))
	p.MustDeploy(t, p.Function("failing"))
	p.MustDeploy(t, p.Function("chat", "faas-slice/openai-model=m"))
	p.AwaitReady(t, "chat", 1)

	secret := p.MustCreateKey(t, apikey.Spec{Name: "team"})

	p.Load(t, "queued?sleep=400ms", 5)
	p.Load(t, "shared?gpu=20&sleep=50ms", 1)
	var caller sync.WaitGroup
	t.Cleanup(caller.Wait)
	caller.Go(func() {
		for pause.For(t.Context(), 100*time.Millisecond) {
			if _, err := p.TryCall(context.WithoutCancel(t.Context()), "failing?status=500"); err == nil {
				t.Error("a call that should fail did not")
			}
		}
	})
	caller.Go(func() {
		for pause.For(t.Context(), 100*time.Millisecond) {
			// The test function streams tokens on one path, and answers a prompt on others, with a key and without.
			const prompt = `{"model": "m", "prompt": "Once upon a time", "max_tokens": 2}`
			for _, request := range []*http.Request{
				p.Request(t, http.MethodGet, "/function/chat/stream?seconds=0.5", ""),
				p.KeyRequest(t, secret, http.MethodPost, "/v1/completions", prompt),
				p.KeyRequest(t, "", http.MethodPost, "/function/chat/v1/embeddings", prompt),
			} {
				if request.Method == http.MethodPost {
					request.Header.Set(dialect.Header, dialect.VLLM)
				}
				reply, err := harness.Send(request)
				if reply.Status != http.StatusOK && t.Context().Err() == nil {
					t.Errorf("%s gave %d, %v", request.URL.Path, reply.Status, err)
				}
			}
		}
	})
	return p
}

// startPrometheus scrapes the provider as two instances, so that a query which counts a GPU once for each is found out.
func startPrometheus(t *testing.T, p *harness.Provider) promv1.API {
	dir := t.TempDir()
	rules, err := filepath.Abs(alertsFile)
	harness.Must(t, err)
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: faas-slice
    static_configs:
      - {targets: [%[2]q], labels: {instance: a}}
      - {targets: [%[2]q], labels: {instance: b}}
`, rules, strings.TrimPrefix(p.URL, "http://"))
	harness.Must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))

	free, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	address := free.Addr().String()
	harness.Must(t, free.Close())
	server := exec.CommandContext(t.Context(), "prometheus", "--web.listen-address", address, "--log.level", "warn")
	server.Dir, server.Stderr, server.SysProcAttr = dir, t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	harness.Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	client, err := api.NewClient(api.Config{Address: "http://" + address})
	harness.Must(t, err)
	return promv1.NewAPI(client)
}
