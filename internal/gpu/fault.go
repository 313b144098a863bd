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
	// faultEvery is how often a sound server is asked for its state. Each question starts a process.
	faultEvery = 2 * time.Second
	// faultPatience is how long a server may stay in FAULT before it is shut down.
	faultPatience = 12 * time.Second
)

// faultWatch gets one GPU's MPS server out of the state FAULT. The server waits there until all its clients have exited,
// and an idle client never notices the fault. It is not safe for concurrent use.
type faultWatch struct {
	mps   MPS
	asked time.Time
	// since is when the fault was first seen, and zero while there is none.
	since time.Time
}

func (f *faultWatch) faulted() bool { return !f.since.IsZero() }

// check gives a process of each replica that a fault has reached. Joined are the processes that were clients earlier,
// which a server in FAULT may no longer list.
func (f *faultWatch) check(ctx context.Context, now time.Time, joined []int, owner func(pid int) string) ([]Violation, error) {
	if !f.faulted() && now.Sub(f.asked) < faultEvery {
		return nil, nil
	}
	f.asked = now
	// A daemon that is down has no server in FAULT. The join check deals with its clients.
	servers, _ := f.mps.Servers(ctx)
	maps.DeleteFunc(servers, func(_ int, state ServerState) bool { return state != ServerFault })
	if len(servers) == 0 {
		f.since = time.Time{}
		return nil, nil
	}
	if !f.faulted() {
		f.since = now
	}
	if now.Sub(f.since) > faultPatience {
		// A client that is not ours, or that does not die, is in the way. The next client gets a new server.
		for server := range servers {
			if _, err := f.mps.ask(ctx, fmt.Sprintf("shutdown_server %d -f", server)); err != nil {
				return nil, err
			}
		}
		return nil, nil
	}

	clients, err := f.mps.Clients(ctx)
	byReplica := map[string]Violation{}
	for _, pid := range slices.AppendSeq(slices.Clone(joined), maps.Keys(clients)) {
		if replica := owner(pid); replica != "" {
			byReplica[replica] = Violation{PID: pid, Replica: replica, Failure: failure.MPSFault(f.mps.UUID)}
		}
	}
	return slices.Collect(maps.Values(byReplica)), err
}
