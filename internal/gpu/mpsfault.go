package gpu

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/failure"
)

const (
	// faultCheckInterval is how often a healthy MPS server is asked for its state. Each query starts a process.
	faultCheckInterval = 2 * time.Second
	// faultShutdownAfter is how long an MPS server may stay in the state FAULT before it is shut down by force.
	faultShutdownAfter = 12 * time.Second
)

// faultRecovery gets one GPU's MPS server out of the state FAULT, by having the server's clients stopped. The server
// stays in that state until all its clients have exited, and an idle client never notices the fault by itself. A
// faultRecovery is not safe for concurrent use.
type faultRecovery struct {
	mps MPS
	// lastQueried is when the daemon was last asked for the state of its servers.
	lastQueried time.Time
	// faultSince is when the current fault was first seen. It is zero while there is no fault.
	faultSince time.Time
}

func (f *faultRecovery) faulted() bool { return !f.faultSince.IsZero() }

// check returns one violation for each replica that a fault has affected. It needs knownClients, the processes that
// were MPS clients earlier, because a server in FAULT may no longer list them. The owner function returns the ID of a
// process's replica, or "".
func (f *faultRecovery) check(
	ctx context.Context, now time.Time, knownClients []int, owner func(pid int) string,
) ([]Violation, error) {
	if !f.faulted() && now.Sub(f.lastQueried) < faultCheckInterval {
		return nil, nil
	}
	f.lastQueried = now
	// The error is ignored, because a daemon that is down has no server in FAULT. mpsMonitor.checkMembership deals with
	// that daemon's clients.
	servers, _ := f.mps.Servers(ctx)
	maps.DeleteFunc(servers, func(_ int, state ServerState) bool { return state != ServerFault })
	if len(servers) == 0 {
		f.faultSince = time.Time{}
		return nil, nil
	}
	if !f.faulted() {
		f.faultSince = now
	}
	if now.Sub(f.faultSince) > faultShutdownAfter {
		// The fault persists because some client is not a replica, or does not exit. After the shutdown, the daemon
		// starts a new server for the next client.
		for server := range servers {
			if _, err := f.mps.query(ctx, fmt.Sprintf("shutdown_server %d -f", server)); err != nil {
				return nil, err
			}
		}
		return nil, nil
	}

	clients, err := f.mps.Clients(ctx)
	byReplica := map[string]Violation{}
	for _, pid := range slices.AppendSeq(slices.Clone(knownClients), maps.Keys(clients)) {
		if replica := owner(pid); replica != "" {
			byReplica[replica] = Violation{PID: pid, Replica: replica, Failure: failure.MPSFault(f.mps.UUID)}
		}
	}
	return slices.Collect(maps.Values(byReplica)), err
}
