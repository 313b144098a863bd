package compat_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestReleasedHTTPInterfaceRemains(t *testing.T) {
	p, _ := startOnReleasedState(t)
	// Some metrics and fields appear with a function's first call.
	for _, function := range []string{"cpu", "by-hand", "spatial", "temporal?gpu=10"} {
		p.Call(t, function)
	}
	t.Run("Metrics", func(t *testing.T) {
		harness.Eventually(t, func() error { return compareWithList(t, "metrics", describeMetrics(t, p)) })
	})
	t.Run("Replies", func(t *testing.T) {
		harness.Eventually(t, func() error { return compareWithList(t, "replies", describeReplies(t, p)) })
	})
	// The routes come last, because some of them delete what the other subtests read.
	t.Run("Routes", func(t *testing.T) { checkRoutes(t, p) })
}

// describeMetrics lists each metric's name and type, alone and with each of its labels.
func describeMetrics(t *testing.T, p *harness.Local) (entries []string) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(p.MetricsText(t)))
	harness.Must(t, err)

	// Only a provider in a cluster exports the leader's gauge.
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewLeader())
	clusterOnly, err := registry.Gather()
	harness.Must(t, err)
	for _, family := range clusterOnly {
		families[family.GetName()] = family
	}

	for name, family := range families {
		// Prometheus's client library decides on these metrics.
		if strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_") {
			continue
		}
		metric := name + " " + strings.ToLower(family.GetType().String())
		entries = append(entries, metric)
		for _, label := range family.GetMetric()[0].GetLabel() {
			entries = append(entries, metric+" {"+label.GetName()+"}")
		}
	}
	return entries
}

// describeReplies lists the fields of the replies whose Go types are not the product's own, or are not exported.
// TestReleasedJSONFieldsRemain covers the other replies.
func describeReplies(t *testing.T, p *harness.Local) (entries []string) {
	for _, path := range []string{
		"/system/info", "/system/functions", "/system/function/cpu", "/system/secrets", "/system/namespaces",
		"/system/namespace/staging", "/system/groups", "/system/logs?name=cpu&tail=1",
		"/v1/models", "/v1/models/tiny", "/v1/models/unknown",
	} {
		// The logs are a stream of JSON values, of which the first is enough.
		var reply any
		harness.Must(t, json.NewDecoder(strings.NewReader(p.Do(t, http.MethodGet, path, "").Body)).Decode(&reply))
		entries = append(entries, describeFields(t, path, reply)...)
	}
	return entries
}

// checkRoutes sends each released route a request with no body, and expects the status that c8e5349 answered with.
// Every name in the paths exists, so a missing route shows as a 404 or a 405 that the list does not have.
func checkRoutes(t *testing.T, p *harness.Local) {
	for _, entry := range readList(t, "routes") {
		words := strings.Fields(entry)
		method, path, status := words[0], words[1], words[2]
		if reply := p.Do(t, method, path, ""); strconv.Itoa(reply.Status) != status {
			t.Errorf("%s %s gave %d (%.200q), and c8e5349 gave %s", method, path, reply.Status, reply.Body, status)
		}
	}
}
