package overview

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Live is the fleet-wide part of what the routers and the GPUs have recently measured. The rest is in Function.Calls
// and Replica.RoutingStats.
type Live struct {
	Time time.Time `json:"time"`
	// StepSeconds is the time between two consecutive points in a function's History.
	StepSeconds int `json:"stepSeconds"`
	// AskEverySeconds is how long a live view should wait before it polls again.
	AskEverySeconds int `json:"askEverySeconds"`
	// Used gives, by GPU UUID, the share of time in which the GPU is busy and the memory that its processes use. A GPU
	// that reports no figures is left out.
	Used map[string]slice.Size `json:"used,omitempty"`
	// Decisions lists the recent scaling decisions, newest first.
	Decisions []Decision `json:"decisions,omitempty"`
	// Tokens lists the keys' use of the functions, busiest first. MoreTokens says that the least busy are left out.
	Tokens     []TokenUse `json:"tokens,omitempty"`
	MoreTokens bool       `json:"moreTokens,omitempty"`
	// UnreachableProviders names the provider instances that did not answer, and whose calls are therefore
	// missing from the figures.
	UnreachableProviders []string `json:"unheard,omitempty"`
}

// PollInterval returns how often a live view should poll. The interval grows with the fleet, because a larger answer takes
// more of the CPU time that the provider needs for calls.
func (f *Fleet) PollInterval() time.Duration {
	const minSeconds, maxSeconds, objectsPerSecond = 2, 20, 500
	return time.Duration(min(max((len(f.GPUs)+len(f.Replicas))/objectsPerSecond, minSeconds), maxSeconds)) * time.Second
}

// Decision records one change of a function's replica count.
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

// Calls describes a function's recent calls, summed over all provider instances. A latency runs from a call's arrival
// to the first byte of its reply, and is 0 if there was no call.
type Calls struct {
	PerSecond float64 `json:"perSecond"`
	Inflight  int     `json:"inflight"`
	Waiting   int     `json:"waiting"`
	// Failed, P50Seconds and P99Seconds cover the last minute. A call that failed at once is left out of the latencies.
	Failed     uint64  `json:"failed"`
	P50Seconds float64 `json:"p50Seconds"`
	P99Seconds float64 `json:"p99Seconds"`
	History    History `json:"past"`
}

// History is a function's recent history, with one point for each Live.StepSeconds, oldest first. PerSecond and P99Seconds
// are empty if there was no call in that time.
type History struct {
	PerSecond  []float64 `json:"perSecond,omitempty"`
	P99Seconds []float64 `json:"p99Seconds,omitempty"`
	// Ready is the number of ready replicas at each point.
	Ready []int `json:"ready"`
}

// RoutingStats is what the routers have measured of one replica, and how it compares with the function's other replicas.
type RoutingStats struct {
	// Rank is the replica's position among its function's ready replicas, from 1, ordered by Flag and then by Rate. It
	// is 0 for a replica that is not ready.
	Rank int `json:"rank"`
	// Flag is the routers' verdict on the replica: "healthy", "suspect" or "timed_out".
	Flag string `json:"flag"`
	// Rate is how many calls per second the replica is able to serve.
	Rate float64 `json:"rate"`
	// Trend says how Rate is changing: "falling", "steady" or "rising".
	Trend string `json:"trend"`
	// PerSecond is how many calls per second the replica receives.
	PerSecond float64 `json:"perSecond"`
	Inflight  int     `json:"inflight"`
}

// Use is the measured use of one machine's GPUs.
type Use struct {
	// GPUs gives each GPU's busy share and used memory, by UUID.
	GPUs map[string]slice.Size `json:"gpus"`
	// Replicas gives the GPU memory that each replica uses, by UseKey.
	Replicas map[string]slice.Bytes `json:"replicas"`
}

// UseKey returns a replica's key in Use.Replicas.
func UseKey(namespace, replica string) string { return namespace + "/" + replica }
