package function

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// These are values of Details.WhyWaiting. Each follows "NAME is waiting: " in the message.
const (
	WaitsForDrain      = "another replica is being drained to make room"
	WaitsForParking    = "another replica is being parked to make room"
	WaitsForRelocation = "other replicas are being moved to make room"
	WaitsForTurn       = "other replicas have their turn on the GPU"
	// WaitsForUnusedRoom is for a replica that no call waits for.
	WaitsForUnusedRoom = "the room that it needs is in use by other models"
	// WaitsOnRoomOfParked is for a temporary copy of a function, which may not use the room of parked replicas.
	WaitsOnRoomOfParked = "needs room that parked replicas wake into"
	// WaitsForWeights is followed by the download's progress, and WeightsFailed by the cause.
	WaitsForWeights = "its weights are being fetched: "
	WeightsFailed   = "its weights cannot be fetched: "
)

// DriverLacksGate is the value of GPUNotes.WhyNoGate for a GPU that gives no reason of its own.
const DriverLacksGate = "the driver lacks the checkpoint calls; see faas-slice doctor"

// These are values of Details.WhyStopped.
const (
	NotLoadedYet         = "not loaded yet, as " + WaitsForUnusedRoom
	StoppedForHostMemory = "stopped, as " + hostMemoryIsShort
	StoppedAsPathFailed  = "stopped, as its park or wake path failed"
	StoppedAsNobodyWaits = "not loaded, as no call waits for it"
	stoppedToMakeRoomFor = "stopped to make room for "
	hostMemoryIsShort    = "the host memory for parking is short (--park-memory)"
)

// These may follow StoppedFor, and say why a replica that can park was stopped.
const (
	NotParkedForHostMemory = ", and not parked as " + hostMemoryIsShort
	NotParkedForResidual   = ", as a parked server still holds GPU memory, which was needed too"
	NotParkedForSharing    = ", as a parked replica keeps its sharing mode and tags, which were in the way"
)

// DescribeDownload says how far the weights have got, or why they have not. It gives "" for the zero value.
func DescribeDownload(download weights.Download) string {
	switch {
	case download == weights.Download{}:
		return ""
	case download.Failure != "":
		return WeightsFailed + download.Failure
	}
	return WaitsForWeights + cmp.Or(download.Waits, download.String())
}

// StoppedFor is the value of Details.WhyStopped for a function that gave its room to another.
func StoppedFor(other string) string { return stoppedToMakeRoomFor + other }

// StoppedWhileFailing is the value of Details.WhyStopped for a function whose failing replica gave its room to another.
func StoppedWhileFailing(other, problem string) string {
	return stoppedToMakeRoomFor + other + " while it was failing: " + problem
}

// BlockedByPinned adds to the reason for a wait the names of the pinned functions in the way, and the way out.
func BlockedByPinned(whyWaiting string, pinned []string) string {
	const mostNames = 3
	names, are, them := strings.Join(pinned[:min(len(pinned), mostNames)], ", "), "is", "it"
	if len(pinned) > mostNames {
		names += " and others"
	}
	if len(pinned) > 1 {
		are, them = "are", "them"
	}
	return fmt.Sprintf("%s; %s %s pinned there (to let %s give way when idle, set the label %s: true, or the annotation %s)",
		whyWaiting, names, are, them, LabelZero, slice.KeyParkAfter)
}

// BlockedByParking adds the way out to the reason why a pinned function waits for the room of models that park.
func BlockedByParking(whyWaiting string) string {
	return fmt.Sprintf("%s; models that park keep their room from a pinned function (to take turns with them, set the annotation %s)",
		whyWaiting, slice.KeyParkAfter)
}

// FailedForLackOfRoom words the failure of a version that was given up while it waited for room.
// The argument is the reason for the wait, such as "needs 0.50 of a GPU".
func FailedForLackOfRoom(whyWaiting string) string { return "it " + whyWaiting }

const clauseSeparator = "; "

// JoinNotes gives the value of Details.Notes, which is one string so that Details can be compared with ==.
func JoinNotes(notes []string) string { return strings.Join(notes, clauseSeparator) }

// Message words the details in a way that does not change with time, so that it can be stored.
// A slow start reads "starting since 2026-01-02T15:04:05Z".
func (d Details) Message() string {
	return d.message(func(began time.Time) string { return "starting since " + began.UTC().Format(time.RFC3339) })
}

// MessageAt words the details as they are shown to a user at one moment. A slow start reads "starting for 12s".
func (d Details) MessageAt(now time.Time) string {
	return d.message(func(began time.Time) string {
		return "starting for " + max(now.Sub(began), 0).Truncate(time.Second).String()
	})
}

// message gives one line with no control characters, whatever the details quote.
func (d *Details) message(wordSlowStart func(began time.Time) string) string {
	if d.Text != "" {
		return d.Text
	}
	var out clauses
	switch {
	case d.WhyInvalid != "":
		out.add(d.WhyInvalid)
	case d.AtZero:
		out.add(withReason("scaled to 0 replicas", d.WhyScaled))
		if d.NextCallWaits > 0 {
			d.describeNextCall(&out)
		}
	case d.Counts.Wanted != 0:
		d.describeReplicas(&out, wordSlowStart)
		d.describeNextCall(&out)
		d.GPU.describe(&out)
		out.add(d.ReplicaNote)
		if d.GPU.Simulated {
			out.add("on simulated GPUs")
		}
		out.add(d.Notes)
	}
	if d.WaitingReplicas.Count == 0 {
		out.add(DescribeDownload(d.Download))
	}
	if lost := d.LostModelName; lost.Model != "" {
		out.addf("calls for the model %q go to %s, which is older; give one of the two another %s",
			lost.Model, lost.To, KeyOpenAIModel)
	}
	return plain.Text(strings.Join(out, clauseSeparator))
}

func (d *Details) describeReplicas(out *clauses, wordSlowStart func(began time.Time) string) {
	out.add(d.Counts.describeReady(d.HostMemory))
	out.add(d.WhyStopped)
	if d.WhyUpdateFailed != "" {
		out.addf("the new version did not become ready, so the previous one runs in its place "+
			"until it does or you deploy again: %s", d.WhyUpdateFailed)
	}
	if d.Counts.Lost > 0 {
		out.addf("%d on a node that is not ready", d.Counts.Lost)
	}
	if d.Counts.Starting > 0 {
		starting := "starting"
		if !d.StartingSince.IsZero() {
			starting = wordSlowStart(d.StartingSince)
		}
		out.addf("%d %s", d.Counts.Starting, withReason(starting, d.StartProgress))
	}
	if d.FailingReplicas.Count > 0 {
		out.addf("%s failing: %s", d.FailingReplicas.subjectAndVerb(), d.WhyFailing)
	}
	if restart := d.LastRestart; restart.Number > 0 {
		out.addf("restart %d of %s came because %s", restart.Number, restart.Replica, restart.Cause)
	}
	if d.WaitingReplicas.Count > 0 {
		out.addf("%s waiting: %s", d.WaitingReplicas.subjectAndVerb(), d.WhyWaiting)
	}
	if d.WhyScaled != "" {
		out.addf("scaled to %d: %s", d.Counts.Wanted, d.WhyScaled)
	}
	if d.CallsWaitForTurn {
		out.add("calls wait for its turn on the GPU")
	}
}

// ReplacementIsDue tells whether all ready replicas are of an older version, and the new one waits for room.
func (d *Details) ReplacementIsDue() bool {
	return d.Counts.Older == d.Counts.Ready && d.WaitingReplicas.Count > 0
}

// describeNextCall says what the next call costs, unless the model is on its GPU or a call is waiting already.
func (d *Details) describeNextCall(out *clauses) {
	var does string
	switch {
	case d.Place == PlaceParked && d.Counts.Parked > 0 && !d.CallsWaitForTurn:
		does = "wakes"
		if d.ReplacementIsDue() {
			does = "loads"
		}
	case d.Place == PlaceStopped && d.WaitingReplicas.Count == 0:
		does = "loads"
	default:
		return
	}
	if d.NextCallWaits == 0 {
		out.addf("its next call %s it", does)
		return
	}
	out.addf("its next call %s it, in about %s", does, d.NextCallWaits)
}

// describeReady gives the message's first clause, such as "2 of 3 replicas ready, 1 parked in 4Gi of host memory".
func (c ReplicaCounts) describeReady(hostMemory slice.Bytes) string {
	text := fmt.Sprintf("%d of %d replicas ready", c.Ready, c.Wanted)
	addCount := func(count int, what string) {
		if count > 0 {
			text += fmt.Sprintf(", %d %s", count, what)
		}
	}
	addCount(c.Older, "of them an older version")
	if hostMemory > 0 {
		addCount(c.Parked, fmt.Sprintf("parked in %s of host memory", hostMemory))
	} else {
		addCount(c.Parked, "parked")
	}
	addCount(c.BeingParked, "being parked")
	addCount(c.GivingWay, "finishing its calls to make room")
	addCount(c.Waking, "waking")
	if hostMemory > 0 && c.Parked == 0 {
		text += fmt.Sprintf(", keeping %s of host memory from its last parking", hostMemory)
	}
	return text
}

func (n *GPUNotes) describe(out *clauses) {
	if n.NextMemory > 0 {
		out.addf("replicas that start from now on get %s of GPU memory, which follows from the request; "+
			"set %s to keep it the same", n.NextMemory, slice.KeyMemory)
	}
	if n.OffGPU.Count > 0 {
		out.addf("%s serving calls with no process on the GPU, so probably from the CPU; look in faas-cli logs "+
			"for a CUDA error, and use a CUDA build that the driver supports, or remove the slice", n.OffGPU.subjectAndVerb())
	}
	if n.UsedByOthers > 0 {
		out.addf("other programs hold %s of a replica's GPU, so it may not get the memory that it has booked; "+
			"end those that nvidia-smi lists", n.UsedByOthers)
	}
	if n.WhyNoGate != "" {
		out.add("time shares are not enforced and nothing is parked, as " + n.WhyNoGate)
	}
	if n.UnifiedMemory {
		out.add("nothing is parked on a GPU whose memory is the host's, as that would free none; remove " + slice.KeyParkAfter)
	}
	if n.WhyUnenforced != "" {
		out.add("time shares and parking are not enforced: " + n.WhyUnenforced)
	}
	if n.PauseError != "" {
		out.add("time shares are not enforced, as a replica cannot be held: " + n.PauseError)
	}
	if n.ParkError != "" {
		out.add("a replica is stopped when its room is needed, as it cannot be parked: " + n.ParkError)
	}
	if n.LacksHostMemory {
		out.add("an idle replica stays on its GPU, as " + hostMemoryIsShort)
	}
}

// subjectAndVerb gives "f-0 is" for one replica, and "f-0 and 2 more are" for three.
func (n ReplicaNames) subjectAndVerb() string {
	if n.Count == 1 {
		return n.First + " is"
	}
	return fmt.Sprintf("%s and %d more are", n.First, n.Count-1)
}

// withReason gives "text: reason", or only the text if the reason is empty.
func withReason(text, reason string) string { return strings.TrimSuffix(text+": "+reason, ": ") }

// clauses collects the parts of a status message.
type clauses []string

// add appends a clause, unless the clause is empty.
func (c *clauses) add(clause string) {
	if clause != "" {
		*c = append(*c, clause)
	}
}

func (c *clauses) addf(format string, args ...any) { c.add(fmt.Sprintf(format, args...)) }
