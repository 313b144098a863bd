package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

var (
	functionQueue     = describe("function_queue_seconds", "How long calls waited until they had a replica.", "function_name")
	functionFirstByte = describe("function_first_byte_seconds",
		"How long calls waited until the reply's body began, or for a stream of tokens until the first token, "+
			"the queue included.", "function_name")
	functionBetweenTokens = describe("function_time_between_tokens_seconds",
		"How long streams waited for each token after their first.", "function_name")
	functionCachedShare = describe("function_prompt_cached_share",
		"Share of each prompt that its replica was expected to have cached, from 0 to 1.", "function_name")
)

// collectWaits exports each function's histograms of waits and of cached prompts. It leaves out the functions that
// have had no call, no stream of tokens or no prompt, because there may be thousands of them.
func collectWaits(out chan<- prometheus.Metric, functions []routing.FunctionStats) {
	for _, f := range functions {
		if f.Queue.Count > 0 {
			out <- waitHistogram(functionQueue, &f.Queue, f.String())
			out <- waitHistogram(functionFirstByte, &f.FirstByte, f.String())
		}
		if f.BetweenTokens.Count > 0 {
			out <- waitHistogram(functionBetweenTokens, &f.BetweenTokens, f.String())
		}
		if shares := f.CachedShare; shares.Count > 0 {
			out <- prometheus.MustNewConstHistogram(functionCachedShare, shares.Count, shares.Sum, shares.Buckets(), f.String())
		}
	}
}

func waitHistogram(desc *prometheus.Desc, h *routing.Histogram, functionName string) prometheus.Metric {
	return prometheus.MustNewConstHistogram(desc, h.Count, h.Seconds, h.Buckets(), functionName)
}
