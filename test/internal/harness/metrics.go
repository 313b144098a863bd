package harness

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Series is one sample of a scrape.
type Series struct {
	Labels map[string]string
	Value  float64
}

// Metric scrapes a gauge, a counter or a histogram's count from every provider, and keeps the series that have all of the "label=value" pairs.
// Counts of calls are added up. Of any other series that several providers have, it takes the first that is not 0.
func (p *Provider) Metric(t testing.TB, name string, pairs ...string) (merged []Series) {
	t.Helper()
	adds := regexp.MustCompile(`_(total|inflight|calls|started|cached_share)$|^gateway_functions_seconds$|_(queue|first_byte|between_tokens)_seconds$`).MatchString(name)
	for _, url := range p.Routers() {
		for _, series := range scrape(t, url, name, pairs) {
			i := slices.IndexFunc(merged, func(s Series) bool { return maps.Equal(s.Labels, series.Labels) })
			switch {
			case i < 0:
				merged = append(merged, series)
			case adds || merged[i].Value == 0 && series.Labels["state"] == "":
				merged[i].Value += series.Value
			}
		}
	}
	return merged
}

// MetricsText joins the pages of all providers.
func (p *Provider) MetricsText(t testing.TB) (text string) {
	t.Helper()
	for _, url := range p.Routers() {
		text += page(t, url)
	}
	return text
}

func page(t testing.TB, url string) string {
	t.Helper()
	request := Connect(url, "", "", "").Request(t, http.MethodGet, "/metrics", "")
	request.Header.Set("Accept-Encoding", "identity") // A compressor, which is pooled, would add a megabyte to the heap that is read.
	response, err := Send(request)
	Must(t, err)
	return response.Body
}

func scrape(t testing.TB, url, name string, pairs []string) []Series {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page(t, url)))
	Must(t, err)
	var found []Series
next:
	for _, metric := range families[name].GetMetric() {
		series := Series{Labels: map[string]string{}, Value: metric.GetGauge().GetValue() + metric.GetCounter().GetValue()}
		series.Value += float64(metric.GetHistogram().GetSampleCount())
		for _, label := range metric.GetLabel() {
			series.Labels[label.GetName()] = label.GetValue()
		}
		for _, pair := range pairs {
			if label, value, _ := strings.Cut(pair, "="); series.Labels[label] != value {
				continue next
			}
		}
		found = append(found, series)
	}
	return found
}

// Sum adds series up.
func Sum(series []Series) (sum float64) {
	for _, s := range series {
		sum += s.Value
	}
	return sum
}

// AwaitSum waits until a metric's series add up to a value.
func (p *Provider) AwaitSum(t testing.TB, want float64, name string, pairs ...string) {
	t.Helper()
	Eventually(t, func() error {
		if got := Sum(p.Metric(t, name, pairs...)); got != want {
			return fmt.Errorf("%s%v adds up to %v, and not to %v", name, pairs, got, want)
		}
		return nil
	})
}

// AwaitEmpty waits until nothing is booked on any GPU.
func (p *Provider) AwaitEmpty(t testing.TB) {
	t.Helper()
	for _, name := range []string{"faas_slice_gpu_replicas", "faas_slice_gpu_booked_compute_ratio", "faas_slice_gpu_booked_memory_bytes"} {
		p.AwaitSum(t, 0, name)
	}
}
