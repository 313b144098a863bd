// Package control is the one loop that runs a provider, on one machine and in a cluster, and that "faas-slice plan" runs on
// an imagined fleet. Each pass of the loop observes a back end, builds the snapshot, asks package fleet what to do, and
// hands the answer to the back end. The loop also owns the scale tick, the back-off of failing versions, the choice of the
// last good version, the draining of replicas, the probing of stalled ones, and what the routers are told. A back end only
// observes, applies and stores.
package control

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Backend is the place where functions are stored and replicas run. The loop never calls two of its methods at once.
// Neither method may wait for a disk or a network, as that would delay every function: slow work goes to a Writer.
// A method that does not return makes the loop count as stalled.
type Backend interface {
	// Observe describes all that exists now. An error ends the loop.
	Observe(ctx context.Context, now time.Time) (State, error)
	// Apply carries out what was decided about the State that Observe has just returned.
	Apply(ctx context.Context, decision *Decision)
}

// State is what a back end sees at one moment. The loop may change the Replicas' fields.
type State struct {
	Functions []Function
	// Replicas holds every replica that exists, by its function, also where that function has been deleted.
	Replicas map[function.Ref][]model.Replica
	GPUs     []model.GPU
	// Groups are as they were last stored.
	Groups []v1.FunctionGroup
	// IgnoreGroupOrder is as in fleet.Snapshot. Only a plan sets it.
	IgnoreGroupOrder bool
}

// Decision is the result of one pass, for the back end to apply and store.
type Decision struct {
	Now time.Time
	State
	fleet.Plan
	// Drained are the stopping replicas that may now be ended: their calls are over, or their time for them is.
	Drained []Drain
	// DrainClocks are the changes to store in the replicas' DrainAwaitedSince.
	DrainClocks []DrainClock
	// Hung are the ready replicas to restart or replace, with no drain. Each pass repeats one until it is no longer ready.
	Hung []Hung
}

// Routers are all the routers that carry calls: one on a single machine, and each provider's in a cluster.
type Routers interface {
	// Loads gives each router's measure of a function's calls. It answers from memory.
	Loads(ref function.Ref) []model.Load
	// Drained gives those of the replicas on which no router has a call, or will start one. It may be slow.
	Drained(ctx context.Context, replicas []Drain) []Drain
}

// Metrics is told what the loop does.
type Metrics interface {
	// Passed is called at the end of each pass, by one goroutine at a time.
	Passed(snapshot fleet.Snapshot, plan fleet.Plan, took time.Duration)
	// WriteFailed is called for each write that fails or meets its deadline, with its Write.Kind.
	WriteFailed(kind string)
}
