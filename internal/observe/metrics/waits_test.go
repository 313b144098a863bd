package metrics

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func TestOnlyFunctionsWithSamplesHaveTheHistogramsOfTokensAndPrompts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := routing.NewTable(routing.DefaultLimits())
		for name, tokensPerChunk := range map[string]int{"chat": 2, "plain": 0} {
			ref := function.Ref{Name: name, Namespace: "ns"}
			table.Set(ref, model.Target{
				CallSettings: function.DefaultLimits().DefaultCallSettings(), Endpoints: []model.Endpoint{{ID: name, Name: name}},
			})
			lease, err := table.Lease(t.Context(), ref)
			if err != nil {
				t.Fatal(err)
			}
			for range 3 {
				time.Sleep(time.Second / 8)
				lease.TokensReceived(tokensPerChunk)
				lease.AwaitNextChunk()
			}
			lease.End(routing.Answered)
		}
		prompted := routing.FunctionStats{
			Ref: function.Ref{Name: "prompted", Namespace: "ns"}, CachedShare: routing.Ratios{Count: 2, Sum: 0.75},
		}
		const between, cached = "faas_slice_function_time_between_tokens_seconds", "faas_slice_function_prompt_cached_share"
		page, err := testutil.CollectAndFormat(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			collectWaits(out, append(table.Stats(), prompted))
		}), expfmt.TypeTextPlain, between, cached)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range []string{
			between + `_bucket{function_name="chat.ns",le="0.05"} 0`,
			between + `_bucket{function_name="chat.ns",le="0.1"} 4`,
			between + `_sum{function_name="chat.ns"} 0.25`,
			cached + `_bucket{function_name="prompted.ns",le="0.5"} 0`,
			cached + `_sum{function_name="prompted.ns"} 0.75`,
			cached + `_count{function_name="prompted.ns"} 2`,
		} {
			if !strings.Contains(string(page), fmt.Sprintln(line)) {
				t.Errorf("%s is missing from\n%s", line, page)
			}
		}
		if count := strings.Count(string(page), "_count{"); count != 2 {
			t.Errorf("there are %d histograms in\n%s", count, page)
		}
	})
}
