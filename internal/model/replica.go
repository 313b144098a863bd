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

// The phases of a replica. A replica keeps its booking in every phase but Ended.
const (
	// Starting replicas are not ready for calls, either not yet or not since a failure.
	Starting Phase = iota
	// Ready replicas have passed their readiness probe.
	Ready
	// Stopping replicas get no new calls, and never come back.
	Stopping
	// Ended replicas have stopped for good without being asked to, and have yet to be removed.
	Ended
)

// Replica is one running copy of a function: a host process, a container or a pod.
type Replica struct {
	// ID is what the routers know the replica by. It differs from that of an earlier replica with the same name.
	ID string
	// Name is what users see. In a cluster it is the pod's name.
	Name string
	// Revision identifies the version of the function that the replica runs.
	Revision string
	Phase    Phase
	// Created is when the replica was created. It is zero while the replica has been requested but not yet observed.
	Created time.Time
	// Node is the Kubernetes node of the replica's pod. It is empty until the pod is bound, and in the local back end.
	Node string
	// Address is the host:port at which the replica takes calls.
	Address string
	// Booking is the replica's reserved part of a GPU. It is nil for a replica that uses no GPU.
	Booking *Booking
	// SingleNodeVolumes identifies those of the replica's volumes that only one node can mount at a time.
	SingleNodeVolumes []string
	// Problem tells the user why a replica that is not ready has crashed or cannot start.
	Problem string
	// ProblemReason is the category of Problem, where that is known.
	ProblemReason failure.Reason
	// StartProgress tells the user what a starting replica is busy with or waiting for, such as pulling its image.
	StartProgress string
	// Note is anything else that the user should know about the replica, such as that its image may be stale.
	Note string
	// Restarts counts how often the replica has been restarted.
	Restarts int
	// LastFailure is the cause of the latest restart. Its Reason is empty until the cause is known.
	LastFailure failure.Failure
	// StartingSince is when the replica's latest start or restart began.
	StartingSince time.Time
	// StartTook is how long the replica took to become ready. It is 0 until the replica has been ready.
	StartTook time.Duration
	// ReadySince is when the replica became ready. It is zero until then.
	ReadySince time.Time
	// Parking says whether the replica's GPU memory is on the GPU, parked in host memory, or in between.
	Parking Parking
	// AwaitsDrain says that a Stopping replica gets no new calls, and is kept running until its open calls have ended.
	AwaitsDrain bool
	// DrainingFor is how long the replica has been waiting for its open calls to end.
	DrainingFor time.Duration
	// DrainDeadline is when the platform ends the replica even if calls are still open, as at the end of a pod's grace
	// period. It is zero if there is no such limit.
	DrainDeadline time.Time
	// ScaledDown says that a Stopping replica goes only because an autoscaler wants fewer. Its drain has no limit of its
	// own until something waits for it to end.
	ScaledDown bool
	// DrainAwaitedSince is when something began to wait for the drain of a replica that is ScaledDown, or zero. The drain's
	// limit counts from then.
	DrainAwaitedSince time.Time
	// CallTimeout is that of the replica's own version, and is the limit of its drain. It is needed only while it is Stopping.
	CallTimeout time.Duration
	// Drained says that, since Parking entered Draining, every router has confirmed that it has no call on the replica.
	Drained bool
	// Applied is what the GPU's enforcer reports having done for the replica.
	Applied Applied
	// Flagged says that a router has flagged the replica because its calls were slow or failed.
	Flagged bool
	// Served says that the replica answered its first call at least some seconds ago. It is worked out only for a
	// replica with Applied.OffGPU, to detect one that serves calls from the CPU.
	Served bool
	// Displaced says that the replica cannot go on running where it is, for example because its GPU has a fault. It is
	// stopped at once, without waiting for a replacement.
	Displaced bool
	// NeedsRelocation says that the replica's GPU lacks the room that the replica needs. It keeps running until a replacement
	// is ready.
	NeedsRelocation bool
	// LastSeenReady says that the replica was ready when its node last reported, and counts as Starting only because
	// the node has stopped reporting.
	LastSeenReady bool
	// Lost says that the replica's node does not respond. The replica is kept until a replacement is ready, since the
	// node may return. Nothing waits for a lost replica to terminate.
	Lost bool
}
