package model

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Endpoint is a replica as a router sees it: a place to send calls.
type Endpoint struct {
	// ID distinguishes the replica from an earlier one with the same name.
	ID string
	// Name is the replica's name, as users see it.
	Name string
	// Revision identifies the version of the function that the replica runs.
	Revision string
	// Address is the host:port at which the replica takes calls.
	Address string
	// ReadySince is when the replica last became ready. A change means that it may have restarted, and lost its cache.
	ReadySince time.Time
	// NodeMayBeLost says that the replica's node may be lost. Calls try the replica, but their time limits are those of a
	// function that has no ready replica.
	NodeMayBeLost bool
	// GivesWay says that the replica may be parked or stopped while it is idle, so the router reports its idle time.
	GivesWay bool
	// Parked says that the replica is draining, parked, or on its way there or back. It gets no calls, but the router keeps its
	// statistics, and calls wait for it to wake.
	Parked bool
	// ProfiledRate is the calls per second that a profile measured for such a replica, or 0. The router assumes this rate
	// until it has measured the replica's own.
	ProfiledRate float64
}

// Target is all that a router needs to know in order to route one function's calls.
type Target struct {
	// CallSettings has the function's timeouts and limits for calls.
	function.CallSettings
	// Endpoints are the replicas that calls may go to.
	Endpoints []Endpoint
	// Status is the function's status. When a call finds no replica, Status decides whether the call waits, and
	// supplies the reason if the call is refused.
	Status function.Status
	// Refusal, if it is not nil, is the error that every call is answered with.
	Refusal error
	// PassivePaths are the paths whose calls wake nothing and do not count as use.
	PassivePaths function.PathList
	// HiddenPaths has the paths that callers must not reach, by the revision of each version that has any.
	HiddenPaths map[string][]function.HiddenPath
	// ParkAfter is how long a replica may be idle before it is parked, or 0 if the function does not park.
	ParkAfter time.Duration
	// ModelNames are the names by which OpenAI clients call the function.
	ModelNames []function.ModelName
}
