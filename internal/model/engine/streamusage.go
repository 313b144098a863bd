package engine

import (
	"slices"
	"strings"
)

// RunningUsage names the option of a request that makes a server put its counts of tokens in every event of a stream. OpenAI's
// API has no such option.
type RunningUsage string

// The options for running usage. The zero value stands for none.
const (
	// TimingsPerToken is llama-server's, at the top level of the request.
	TimingsPerToken RunningUsage = "timings_per_token"
	// ContinuousUsageStats is vLLM's and SGLang's, within stream_options.
	ContinuousUsageStats RunningUsage = "continuous_usage_stats"
)

// StreamUsage is how a server reports the tokens of a stream. The zero value stands for a server of which nothing is known.
type StreamUsage struct {
	Running RunningUsage
	// Unasked says that the server has been started so that it sends usage to every client.
	Unasked bool
}

// StreamUsage tells from a server's engine and flags how it reports the tokens of a stream.
func (s Server) StreamUsage() StreamUsage {
	runs := func(e *Engine) bool { return s.Engine == e || s.Engine == nil && s.plainlyRuns(e) }
	has := func(flag string) bool {
		return slices.ContainsFunc(s.Words, func(word string) bool { return strings.ReplaceAll(word, "_", "-") == flag })
	}
	switch {
	case runs(LlamaCpp):
		return StreamUsage{Running: TimingsPerToken}
	case runs(VLLM) && has("--enable-force-include-usage"):
		return StreamUsage{Unasked: true} // That flag turns on the running counts too.
	case runs(VLLM):
		return StreamUsage{Running: ContinuousUsageStats}
	case runs(SGLang):
		return StreamUsage{Running: ContinuousUsageStats, Unasked: has("--stream-response-default-include-usage")}
	}
	return StreamUsage{}
}
