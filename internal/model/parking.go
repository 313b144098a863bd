package model

import (
	"time"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// ParkState is a replica's stage in parking and waking. To park a replica is to move its GPU memory to host memory, so
// that other replicas can use its room on the GPU. To wake it is to move that memory back.
type ParkState string

// A replica cycles through these states in order. It takes calls only while Awake, and occupies its room on the GPU in
// every state but Parked.
const (
	// Awake is the normal state, in which the replica's memory is on the GPU.
	Awake ParkState = ""
	// Draining means that the replica gets no new calls, and waits until no router has a call on it. It is then parked
	// or stopped. The drain is called off if nobody needs the replica's room any more.
	Draining ParkState = "draining"
	// Saving means that the replica's node is moving its GPU memory to the host.
	Saving ParkState = "saving"
	// Parked means that the replica's GPU memory is in host memory.
	Parked ParkState = "parked"
	// Waking means that the replica's node is moving its memory back to the GPU.
	Waking ParkState = "waking"
)

// Parking is a replica's stored parking state. The zero value describes a replica that has never been parked.
type Parking struct {
	State ParkState `json:"state,omitempty"`
	// Since is when the replica entered State.
	Since time.Time `json:"since"`
	// Woke is when the replica's last wake ended. A drain that was called off does not count.
	Woke time.Time `json:"woke,omitzero"`
	// ParkTook and WakeTook are how long the replica last spent in Saving and in Waking.
	ParkTook time.Duration `json:"parkTook,omitempty"`
	WakeTook time.Duration `json:"wakeTook,omitempty"`
	// Residual is the GPU memory that the replica still held when it was last parked. Of several GPUs it is the
	// fullest one's, and is booked on each.
	Residual slice.Bytes `json:"residual,omitempty"`
	// Refusal is the driver's reason for refusing to park the replica, or empty. When another replica needs its room, a
	// replica with a Refusal is stopped instead of parked.
	Refusal string `json:"refusal,omitempty"`
	// Restarts is the value of Replica.Restarts when the parking began. A different value now means that the parked
	// process is gone.
	Restarts int `json:"restarts,omitempty"`
	// Unused says that the replica got no call between its last wake and being parked again.
	Unused bool `json:"unused,omitempty"`
	// Moving says that the replica is to be replaced by one on another GPU, where it need not take turns with other
	// replicas.
	Moving bool `json:"moving,omitempty"`
}

// longestTransfer is how long a node may take to park or wake a replica. Moving 80 GiB takes about 100 s.
const longestTransfer = 5 * time.Minute

// ParkingFailed tells whether the replica's parking cannot be completed, so that the replica must be replaced. That is so if
// its process failed or restarted after the parking began, since a new process there has no room on the GPU. It is also
// so if its node takes too long to park or wake it.
func (r Replica) ParkingFailed(now time.Time) bool {
	p := r.Parking
	processGone := (p.IsSavingOrParked() || p.State == Draining) && (r.Problem != "" || r.Restarts != p.Restarts)
	transferStuck := p.InTransfer() && now.Sub(p.Since) > longestTransfer
	return !r.Lost && (processGone || transferStuck)
}

// PathError says why the call to a server's own park or wake path has failed, or gives "". Nothing is known of such a
// server's memory afterwards, so the replica must be stopped.
func (r Replica) PathError() string {
	if r.Booking != nil && r.Booking.ParksByPath && r.Parking.InTransfer() && r.Applied.Acknowledged == r.Parking.Token() {
		return r.Applied.Refusal
	}
	return ""
}

// UsesHostMemory tells whether the replica takes host memory for parking now.
func (r Replica) UsesHostMemory() bool {
	return r.Parking.IsSavingOrParked() || r.Parking.State == Waking || r.KeepsHostMemory()
}

// KeepsHostMemory tells whether the replica must be assumed to hold its host memory even while awake. That is so for a
// server that has parked itself before, as vLLM and others built on PyTorch keep the buffers for the next time.
func (r Replica) KeepsHostMemory() bool {
	return r.Booking != nil && r.Booking.ParksByPath && r.Parking.ParkTook > 0
}

// InTransfer tells whether the replica's GPU memory is being moved to or from the host.
func (p Parking) InTransfer() bool { return p.State == Saving || p.State == Waking }

// IsSavingOrParked tells whether the replica's GPU memory is in host memory, or is being moved there.
func (p Parking) IsSavingOrParked() bool { return p.State == Saving || p.State == Parked }

// Token identifies this visit to the state, as distinct from a visit in an earlier cycle. A node reports the token back
// in Applied.Acknowledged. The token of Awake is empty.
func (p Parking) Token() string {
	if p.State == Awake {
		return ""
	}
	return string(p.State) + " " + p.Since.UTC().Format(time.RFC3339Nano)
}

// To returns a copy of p that has entered the given state now. It records how long a transfer took.
func (p Parking) To(state ParkState, now time.Time) Parking {
	if p.State == Waking {
		p.WakeTook, p.Woke = now.Sub(p.Since), now.UTC()
	}
	if p.State == Saving {
		p.ParkTook = now.Sub(p.Since)
	}
	p.State, p.Since = state, now.UTC()
	return p
}

// Applied is what the enforcer on a replica's GPU reports having done for that replica.
type Applied struct {
	// Request is the share of GPU time that the gate now guarantees the replica. The gate is what pauses a temporal
	// replica that has used up its share.
	Request slice.Share
	// Acknowledged is the Token of the last Parking that the enforcer has acted on, whether or not with success.
	Acknowledged string
	// Refusal is why the enforcer could not carry out that Parking. It is empty after a success.
	Refusal string
	// Residual is the GPU memory that the replica still holds, once a call to its server has parked it.
	Residual slice.Bytes
	// GateError is why the gate cannot pause the replica, or empty.
	GateError string
	// Unenforced is why the enforcer does not try to pause or park the replica, with the fix. It is normally empty.
	Unenforced string
	// NeedsRestart says that the Refusal came from a failed checkpoint, so the replica must be restarted before its next
	// call.
	NeedsRestart bool
	// OffGPU says that the replica is awake, but has had no process on its GPU for some seconds.
	OffGPU bool
}

// Advance returns the replica's next parking state, for the transitions that need no decision because they only follow
// from what the enforcer has done.
func (r Replica) Advance(now time.Time) Parking {
	p := r.Parking
	obeyed := r.Applied.Acknowledged == p.Token()
	switch {
	case p.State == Saving && obeyed && r.Applied.Refusal != "":
		p.Refusal = r.Applied.Refusal
		if r.Applied.NeedsRestart {
			// This is treated like a failed wake: the replica keeps its room, and calls wait while its node restarts it.
			return p.To(Waking, now)
		}
		return p.To(Awake, now)
	case p.State == Saving && obeyed:
		p.Residual = r.Applied.Residual
		return p.To(Parked, now)
	case p.State == Waking && r.Applied.Refusal != "" && r.Phase == Ready && r.Restarts == p.Restarts:
		// The wake has failed and the process has been ended, but the replica still looks ready. It stays in Waking,
		// because calls would find its port closed.
	case p.State == Waking && obeyed:
		return p.To(Awake, now)
	}
	return p
}
