package overview

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Live is the part of a Fleet that the routers and the GPUs have seen lately. Its functions and replicas have more of it.
type Live struct {
	Time time.Time `json:"time"`
	// StepSeconds is the time between two points of a function's Past.
	StepSeconds int `json:"stepSeconds"`
	// AskEverySeconds is how long a live view waits before it asks again.
	AskEverySeconds int `json:"askEverySeconds"`
	// Used is by GPU: the share of the time in which it is busy, and its processes' memory. One that does not tell is left out.
	Used map[string]slice.Size `json:"used,omitempty"`
	// Decisions has the newest first.
	Decisions []Decision `json:"decisions,omitempty"`
	// Unheard names the providers that did not answer, and whose calls are therefore not counted.
	Unheard []string `json:"unheard,omitempty"`
}

// AskEvery grows with a fleet, since the answer then takes the provider longer, and that time is its calls'.
func (f *Fleet) AskEvery() time.Duration {
	const least, most, perSecond = 2, 20, 500
	return time.Duration(min(max((len(f.GPUs)+len(f.Replicas))/perSecond, least), most)) * time.Second
}

// Decision is a change of a function's count.
type Decision struct {
	Time      time.Time `json:"time"`
	Function  string    `json:"function"`
	Namespace string    `json:"namespace"`
	From      int       `json:"from"`
	To        int       `json:"to"`
	Reason    string    `json:"reason"`
}

// Ref names the function.
func (d Decision) Ref() function.Ref { return function.Ref{Name: d.Function, Namespace: d.Namespace} }

// Calls are a function's, over all providers. Times run from a call's arrival to its reply's first byte, and are 0 where there was none.
type Calls struct {
	PerSecond float64 `json:"perSecond"`
	Inflight  int     `json:"inflight"`
	Waiting   int     `json:"waiting"`
	// Failed, P50Seconds and P99Seconds are of the last minute. A call that failed at once has no time.
	Failed     uint64  `json:"failed"`
	P50Seconds float64 `json:"p50Seconds"`
	P99Seconds float64 `json:"p99Seconds"`
	Past       Past    `json:"past"`
}

// Past has a point for each of the last steps, the oldest first. The first two are left out where there was no call.
type Past struct {
	PerSecond  []float64 `json:"perSecond,omitempty"`
	P99Seconds []float64 `json:"p99Seconds,omitempty"`
	Ready      []int     `json:"ready"`
}

// Standing is what the routers have seen of a replica.
type Standing struct {
	// Rank is its place among its function's ready replicas, from 1, by flag and then by rate. It is 0 for any other.
	Rank int    `json:"rank"`
	Flag string `json:"flag"`
	// Rate is the calls a second that it can serve, and PerSecond those that it gets.
	Rate      float64 `json:"rate"`
	Trend     string  `json:"trend"`
	PerSecond float64 `json:"perSecond"`
	Inflight  int     `json:"inflight"`
}

// Use is what one machine's GPUs are doing.
type Use struct {
	GPUs map[string]slice.Size `json:"gpus"`
	// Replicas has each one's GPU memory, by UseKey.
	Replicas map[string]slice.Bytes `json:"replicas"`
}

// UseKey names a replica.
func UseKey(namespace, replica string) string { return namespace + "/" + replica }
