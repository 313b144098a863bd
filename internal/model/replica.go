// Package model has the nouns that all other packages share: a GPU, a booking on it, a replica with its parking state,
// and a function's load. The packages below it have the function itself, its failures, the API's errors and its wire types.
// Nothing here does I/O or makes a decision. It has nothing to do with the machine-learning models that functions serve.
package model

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model/failure"
)

// StopGrace is how long a drained replica has between SIGTERM and SIGKILL.
const StopGrace = 5 * time.Second

// Phase is where a replica is in its life.
type Phase int

// The phases of a replica. It holds its booking in all but Ended.
const (
	Starting Phase = iota
	Ready
	// Stopping replicas get no new calls, and never come back.
	Stopping
	// Ended replicas have stopped for good without being asked to, and have yet to be removed.
	Ended
)

// Replica is one process or pod of a function.
type Replica struct {
	// ID is what the routers know it by.
	ID, Name, Revision string
	Phase              Phase
	// Created is zero while it is not known to exist.
	Created time.Time
	// Node is empty on one machine, and until its pod is bound.
	Node string
	// Address is the host and port at which it takes calls.
	Address string
	// Booking is nil on the CPU.
	Booking *Booking
	// Attaches are its volumes that only one node can mount at a time.
	Attaches []string
	// Problem says why a replica that is not ready crashed or cannot start.
	Problem string
	// Doing is what is known of a start that is under way, and Note anything else that its user should know.
	Doing, Note string
	// Restarts counts how often it was started again, the last time because of LastFailure. That has no Reason until it is known.
	Restarts    int
	LastFailure failure.Failure
	// StartingSince is when its latest start began.
	StartingSince time.Time
	// StartTook is how long it took to become ready; 0 until it has.
	StartTook time.Duration
	// ReadySince is zero until it has.
	ReadySince time.Time
	Parking    Parking
	// AwaitsDrain says that a Stopping replica is out of routing, and is not ended until its calls are over.
	AwaitsDrain bool
	// DrainDeadline, where set, is when the platform will wait no longer for those calls, as with a pod's grace period.
	DrainDeadline time.Time
	// Drained says that every router is done with it since its Parking became Draining.
	Drained bool
	Applied Applied
	// Flagged says that a router has a timeout flag on it.
	Flagged bool
	// Served says that it answered a call some seconds ago or earlier.
	Served bool
	// Displaced says that it cannot run where it was placed, and is stopped at once.
	Displaced bool
	// Outgrown says that its GPU lacks the room for it. It stays until another is ready in its place.
	Outgrown bool
	// LastSeenReady says that it was ready when its node was last heard of, and now counts as Starting only for that silence.
	LastSeenReady bool
	// Lost says that its node does not answer. It stays until another is ready in its place, as the node may return,
	// and nothing waits for it to go.
	Lost bool
}
