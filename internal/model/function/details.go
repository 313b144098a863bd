package function

import (
	"time"
	"unicode/utf8"

	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Details are the facts behind a function's status message. Message and MessageAt put them into words.
//
// A cluster stores them as JSON, so that any provider can word them. They contain nothing that changes merely with time,
// and can be compared with ==, so a status needs to be written only when they differ. The zero value has no message.
type Details struct {
	// Text, where set, is the whole message. The other fields then add nothing to it.
	Text string `json:"text,omitempty"`
	// WhyInvalid, where set, says why the function's definition cannot be read. The message then describes no replicas.
	WhyInvalid string `json:"whyInvalid,omitempty"`
	// AtZero says that the function is scaled to zero. The message then describes no replicas.
	AtZero bool `json:"atZero,omitempty"`
	// WhyScaled, where set, says why the wanted number of replicas last changed.
	WhyScaled string `json:"whyScaled,omitempty"`

	Counts ReplicaCounts `json:"counts,omitzero"`
	// WhyUpdateFailed, where set, says why the new version was given up, so that the previous one runs in its place.
	WhyUpdateFailed string `json:"whyUpdateFailed,omitempty"`
	// StartingSince is when the longest of the current starts began. It is zero until that start has become slow.
	StartingSince time.Time `json:"startingSince,omitzero"`
	// StartProgress is what is known of the longest start, such as that its image is being pulled.
	StartProgress string `json:"startProgress,omitempty"`
	// FailingReplicas are the replicas that have crashed or cannot start.
	FailingReplicas ReplicaNames `json:"failing,omitzero"`
	// WhyFailing is the problem of the first of FailingReplicas.
	WhyFailing string `json:"whyFailing,omitempty"`
	// KindOfFailure sums WhyFailing up in fixed words, for callers without the password. It is empty for an unusual failure.
	KindOfFailure string `json:"kindOfFailure,omitempty"`
	// LastRestart is the latest restart of one replica that is not failing now.
	LastRestart Restart `json:"lastRestart,omitzero"`
	// WaitingReplicas are the replicas that cannot be started yet, for lack of room or because of a back-off.
	WaitingReplicas ReplicaNames `json:"waiting,omitzero"`
	// WhyWaiting says why WaitingReplicas cannot be started.
	WhyWaiting string `json:"whyWaiting,omitempty"`
	// WaitsOnlyForRoom says that WhyWaiting is about room on the GPUs, and quotes no other program. Callers without the
	// password may then read it.
	WaitsOnlyForRoom bool `json:"waitsOnlyForRoom,omitempty"`
	// Download is the zero value unless the wanted version's weights are being fetched.
	Download weights.Download `json:"download,omitzero"`
	// CallsWaitForTurn says that calls have been waiting a while for one of the parked replicas to get its turn on the GPU.
	CallsWaitForTurn bool `json:"callsWaitForTurn,omitempty"`

	// Place is where the model is. It is set only for a function that gives way, or waits for one that is in use.
	Place Place `json:"place,omitempty"`
	// WhyStopped says why a function in PlaceStopped has no replica.
	WhyStopped string `json:"whyStopped,omitempty"`
	// NextCallWaits is about how long the next call will wait for a wake or a load. It is 0 in PlaceGPU, and if not known.
	NextCallWaits time.Duration `json:"nextCallWaits,omitempty"`
	// HostMemory is the host memory that the function's parked replicas take, and that its woken servers keep.
	HostMemory slice.Bytes `json:"hostMemory,omitempty"`

	GPU GPUNotes `json:"gpu,omitzero"`
	// ReplicaNote is a back end's remark on one of the replicas.
	ReplicaNote string `json:"replicaNote,omitempty"`
	// Notes are remarks on the function's settings and its group, as JoinNotes gives them.
	Notes         string        `json:"notes,omitempty"`
	LostModelName LostModelName `json:"lostModelName,omitzero"`
}

// ReplicaCounts counts a function's replicas by what they are doing.
type ReplicaCounts struct {
	Wanted int `json:"wanted,omitempty"`
	Ready  int `json:"ready,omitempty"`
	// Older counts the ready replicas that are not of the wanted revision.
	Older int `json:"older,omitempty"`
	// Parked, BeingParked, GivingWay and Waking each count some of the ready replicas. Those that are GivingWay finish their
	// calls in order to be stopped.
	Parked      int `json:"parked,omitempty"`
	BeingParked int `json:"beingParked,omitempty"`
	GivingWay   int `json:"givingWay,omitempty"`
	Waking      int `json:"waking,omitempty"`
	// Lost counts the replicas that are not ready and whose node does not answer.
	Lost     int `json:"lost,omitempty"`
	Starting int `json:"starting,omitempty"`
}

// ReplicaNames stands for some replicas in a message, which names the first of them and counts the rest.
type ReplicaNames struct {
	First string `json:"first,omitempty"`
	// Count includes the first replica.
	Count int `json:"count,omitempty"`
}

// Restart is one restart of a replica.
type Restart struct {
	Replica string `json:"replica,omitempty"`
	// Number is 1 for the replica's first restart.
	Number int    `json:"number,omitempty"`
	Cause  string `json:"cause,omitempty"`
}

// GPUNotes are the ways in which a function's running replicas do not get what their slice asks for.
type GPUNotes struct {
	// NextMemory, where set, is the GPU memory that a new replica would get. It differs from what a running replica has
	// kept through a change of the function's request.
	NextMemory slice.Bytes `json:"nextMemory,omitempty"`
	// OffGPU are the replicas that have served calls although they have no process on their GPU.
	OffGPU ReplicaNames `json:"offGPU,omitzero"`
	// UsedByOthers is the memory that other programs use on a replica's GPU. It is set only if some of that is booked.
	UsedByOthers slice.Bytes `json:"usedByOthers,omitempty"`
	// WhyNoGate says why the driver of a temporal replica's GPU can neither pause nor park processes.
	WhyNoGate string `json:"whyNoGate,omitempty"`
	// UnifiedMemory says that a replica which should park is on a GPU whose memory is the host's.
	UnifiedMemory bool `json:"unifiedMemory,omitempty"`
	// WhyUnenforced says why a replica's node does not try to pause or park it.
	WhyUnenforced string `json:"whyUnenforced,omitempty"`
	// PauseError is the driver's error from pausing a replica that had used up its time share.
	PauseError string `json:"pauseError,omitempty"`
	// ParkError is the error from parking a replica, of the driver or of the server's own paths.
	ParkError string `json:"parkError,omitempty"`
	// LacksHostMemory says that a replica has been idle for its park-after time, but finds no host memory.
	LacksHostMemory bool `json:"lacksHostMemory,omitempty"`
	// Simulated says that a replica's GPU is simulated.
	Simulated bool `json:"simulated,omitempty"`
}

// LostModelName is an OpenAI model name that the function asks for, but whose calls go to an older function.
type LostModelName struct {
	Model string `json:"model,omitempty"`
	// To is the older function, as "name.namespace".
	To string `json:"to,omitempty"`
}

// Normalized gives the details in a form that a round trip through JSON leaves equal: the time is in whole seconds of
// UTC, and texts, which can quote a process's output, are valid UTF-8.
func (d Details) Normalized() Details {
	d.StartingSince = d.StartingSince.UTC().Truncate(time.Second)
	for _, text := range []*string{
		&d.Text, &d.WhyInvalid, &d.WhyScaled, &d.WhyUpdateFailed, &d.StartProgress, &d.WhyFailing, &d.LastRestart.Cause,
		&d.WhyStopped, &d.WhyWaiting, &d.GPU.WhyNoGate, &d.GPU.WhyUnenforced, &d.GPU.PauseError, &d.GPU.ParkError, &d.ReplicaNote, &d.Notes,
		&d.Download.Waits, &d.Download.Failure,
	} {
		if !utf8.ValidString(*text) {
			*text = string([]rune(*text)) // The conversion replaces each invalid byte, as encoding/json does.
		}
	}
	return d
}
