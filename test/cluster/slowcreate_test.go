//go:build cluster

package cluster_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// delayPodsOf registers an admission webhook that calls delay before it lets each of a function's pods be created.
// These tests share the API server's network namespace, so the API server reaches the webhook on loopback.
func delayPodsOf(t testing.TB, name string, delay func(*http.Request)) {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Errorf("the webhook got no review: %v", err)
			return
		}
		if !*review.Request.DryRun {
			delay(r)
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // The API server may have given up.
	}))
	t.Cleanup(webhook.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	manifest := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: slow-pods}
webhooks:
- name: slow-pods.faas-slice.test
  clientConfig: {url: %q, caBundle: %q}
  objectSelector: {matchLabels: {faas_function: %q}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
`, webhook.URL, base64.StdEncoding.EncodeToString(certificate), name)
	run(t, manifest, "kubectl", "apply", "-f", "-")
	t.Cleanup(func() { run(t, manifest, "kubectl", "delete", "-f", "-") })
}

func scaleTo(t testing.TB, p *harness.Provider, name string, replicas int) {
	t.Helper()
	body := fmt.Sprintf(`{"serviceName": %q, "replicas": %d}`, name, replicas)
	if response := p.Do(t, http.MethodPost, "/system/scale-function/"+name, body); response.Status != http.StatusAccepted {
		t.Fatalf("scaling %s: %s", name, response.Body)
	}
}

// The other function's create lasts until this test is over, so the wake and the drain cannot have waited for it.
func stalledCreateDelaysNoWakeAndNoDrain(t *testing.T, p *harness.Provider) {
	stalled, abandoned, release := make(chan bool, 100), make(chan bool, 100), make(chan struct{})
	delayPodsOf(t, "slow", func(r *http.Request) {
		stalled <- true
		select {
		case <-release:
		case <-r.Context().Done():
			abandoned <- true
		}
	})
	defer close(release)
	p.MustDeploy(t, p.Function("woken", "kubeshare/gpu_request=0.25"))
	p.AwaitReady(t, "woken", 1)
	p.MustDeploy(t, p.Function("slow", "kubeshare/gpu_request=0.25"))
	<-stalled

	scaleTo(t, p, "woken", 0)
	harness.Eventually(t, func() error {
		if pods := kubectl(t, "get pods -o name"); pods != "" {
			return fmt.Errorf("there are still %s", pods)
		}
		return nil
	})
	p.Call(t, "woken")
	if len(abandoned) > 0 {
		t.Error("the call was answered only after the other function's create had timed out")
	}
}

// BenchmarkWakeBesideSlowCreate times a call to a function at zero while another function's pod takes 8 s to create,
// and with no such create. The target is 1.2 times. Run it with make bench-wake.
func BenchmarkWakeBesideSlowCreate(b *testing.B) {
	const rounds, createTakes = 9, 8 * time.Second
	p := install(b)
	kubectl(b, "label nodes --all --overwrite faas-slice/gpu=true")
	stalled := make(chan bool, rounds+1)
	delayPodsOf(b, "slow", func(*http.Request) {
		stalled <- true
		time.Sleep(createTakes)
	})
	for _, name := range []string{"woken", "slow"} {
		p.MustDeploy(b, p.Function(name, "kubeshare/gpu_request=0.25"))
		p.AwaitReady(b, name, 1)
	}

	seconds := map[bool][]float64{}
	for round := range rounds {
		for _, beside := range []bool{round%2 == 0, round%2 == 1} {
			scaleTo(b, p, "woken", 0)
			scaleTo(b, p, "slow", 0)
			p.AwaitEmpty(b)
			for len(stalled) > 0 {
				<-stalled
			}
			if beside {
				scaleTo(b, p, "slow", 1)
				<-stalled
			}
			began := time.Now()
			p.Call(b, "woken")
			seconds[beside] = append(seconds[beside], time.Since(began).Seconds())
			if beside {
				p.AwaitReady(b, "slow", 1)
			}
		}
	}
	b.Logf("alone: %.2f; beside the slow create: %.2f", seconds[false], seconds[true])
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[rounds/2] }
	b.ReportMetric(median(seconds[false]), "s-alone")
	b.ReportMetric(median(seconds[true]), "s-beside")
	b.ReportMetric(median(seconds[true])/median(seconds[false]), "of-alone")
}
