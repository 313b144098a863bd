package model

import (
	"time"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// ParkState is how far a replica is on its way out of its GPU's memory, or back.
type ParkState string

// A replica goes round these in order. It takes calls only while Awake, and holds its room in all but Parked.
const (
	Awake ParkState = ""
	// Draining waits until every router is done with it.
	Draining ParkState = "draining"
	// Saving and Waking wait for its node to move its memory.
	Saving ParkState = "saving"
	Parked ParkState = "parked"
	Waking ParkState = "waking"
)

// Parking is what a back end stores of that. The zero value has never been parked.
type Parking struct {
	State ParkState `json:"state,omitempty"`
	Since time.Time `json:"since"`
	// WakeTook is how long its last wake took.
	WakeTook time.Duration `json:"wakeTook,omitempty"`
	// Refusal, where set, is why the driver would not park it. It is stopped instead when its turn is over.
	Refusal string `json:"refusal,omitempty"`
	// Restarts is the replica's count of them when it began to be parked.
	Restarts int `json:"restarts,omitempty"`
	// Unused says that it had no call between its last wake and being parked again.
	Unused bool `json:"unused,omitempty"`
	// Moving says that it is to be replaced on a GPU where it need not take turns.
	Moving bool `json:"moving,omitempty"`
}

// longestTransfer is how long a node may take to park or wake a replica: 80 GiB take about 100 s.
const longestTransfer = 5 * time.Minute

// Stranded tells whether the replica has lost the process that was parked, or its node does not get on with it.
// A process that starts where a parked one was has no room.
func (r Replica) Stranded(now time.Time) bool {
	p := r.Parking
	return !r.Lost && ((p.Out() || p.State == Draining) && (r.Problem != "" || r.Restarts != p.Restarts) ||
		(p.State == Saving || p.State == Waking) && now.Sub(p.Since) > longestTransfer)
}

// Out tells whether its memory belongs in the host's.
func (p Parking) Out() bool { return p.State == Saving || p.State == Parked }

// Token tells this state from the same one in an earlier round.
func (p Parking) Token() string {
	if p.State == Awake {
		return ""
	}
	return string(p.State) + " " + p.Since.UTC().Format(time.RFC3339Nano)
}

// To gives the parking in another state.
func (p Parking) To(state ParkState, now time.Time) Parking {
	if p.State == Waking {
		p.WakeTook = now.Sub(p.Since)
	}
	p.State, p.Since = state, now.UTC()
	return p
}

// Applied is what a replica's node says that it has done.
type Applied struct {
	// Request is the share that the gate goes by.
	Request slice.Share
	// Obeyed is the Token of the last Parking that it has carried out, or has refused for that reason.
	Obeyed, Refusal string
	// GateError, where set, is why the gate cannot hold it.
	GateError string
	// Unenforced, where set, is why the node does not try to gate or park it, with the cure.
	Unenforced string
	// Unsound says that the Refusal came from a failed checkpoint, so that the replica must be restarted before its next call.
	Unsound bool
	// OffGPU says that it is awake, and has had no process on its GPU for some seconds.
	OffGPU bool
}

// Advance gives the replica's parking after a step that is no decision. A drain is called off after the limit.
func (r Replica) Advance(now time.Time, drainLimit time.Duration) Parking {
	p, obeyed := r.Parking, r.Applied.Obeyed == r.Parking.Token()
	switch {
	case p.State == Draining && r.Applied.Unenforced != "":
		return p.To(Awake, now)
	case p.State == Draining && r.Drained:
		return p.To(Saving, now)
	case p.State == Saving && obeyed && r.Applied.Refusal != "":
		p.Refusal = r.Applied.Refusal
		if r.Applied.Unsound {
			// It goes the way of a failed wake: it keeps its room, and calls wait while its node restarts it.
			return p.To(Waking, now)
		}
		return p.To(Awake, now)
	case p.State == Saving && obeyed:
		return p.To(Parked, now)
	case p.State == Waking && r.Applied.Refusal != "" && r.Phase == Ready && r.Restarts == p.Restarts:
		// The wake has failed and its process is ended, but it still looks ready. Calls would meet a closed port.
	case p.State == Waking && obeyed, p.State == Draining && now.Sub(p.Since) > drainLimit:
		return p.To(Awake, now)
	}
	return p
}
