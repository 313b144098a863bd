// Package overview defines the JSON that a provider exchanges with commands such as top, plan and profile, above all
// the reply to GET /system/fleet. The format is released, so fields may be added but not changed.
package overview

import (
	"cmp"
	"slices"
	"time"

	"github.com/openfaas/faas-provider/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/speed"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Fleet is a snapshot of a provider's GPUs, functions and replicas.
type Fleet struct {
	Limits           function.Limits `json:"limits"`
	DefaultNamespace string          `json:"defaultNamespace"`
	Namespaces       []string        `json:"namespaces"`
	GPUs             []model.Usage   `json:"gpus,omitempty"`
	// HostMemory has an entry for each machine that has GPUs.
	HostMemory []HostMemory `json:"hostMemory,omitempty"`
	// Nodes lists the cluster's nodes that have GPUs. It is empty on one machine.
	Nodes     []Node     `json:"nodes,omitempty"`
	Functions []Function `json:"functions,omitempty"`
	// Replicas includes the replicas of deleted functions until they have exited.
	Replicas []Replica          `json:"replicas,omitempty"`
	Groups   []v1.FunctionGroup `json:"groups,omitempty"`
	// Live is set only if the request asked for live figures, as are Function.Calls and Replica.RoutingStats.
	Live *Live `json:"live,omitempty"`
}

// Node has the labels and taints of a cluster node, against which a function's scheduling constraints are matched.
type Node struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
}

// Function is a deployed function.
type Function struct {
	Deployment types.FunctionDeployment `json:"deployment"`
	Created    time.Time                `json:"created"`
	function.Count
	// Extra is how many of the wanted replicas are above the function's minimum, and so may be preempted by other
	// functions.
	Extra   int            `json:"extra"`
	State   function.State `json:"state"`
	Message string         `json:"message"`
	// WhyWaiting is the part of Message that says why replicas have no room or are in back-off.
	WhyWaiting string `json:"whyWaiting,omitempty"`
	// Download is set while the function's weights are being fetched.
	Download weights.Download `json:"download,omitzero"`
	// Place is where the model is. It is set only for a function that gives way, or waits for one that is in use.
	Place function.Place `json:"place,omitempty"`
	// NextCallSeconds is about how long the next call will wait for a wake or a load. It is 0 for a model that is on its
	// GPU, and where the time is not known.
	NextCallSeconds float64 `json:"nextCallSeconds,omitempty"`
	// HostMemory is the host memory that the function's parked replicas take.
	HostMemory slice.Bytes `json:"hostMemory,omitempty"`
	// Residency is what the provider remembers of the function's turns on the GPU, from which a plan starts.
	Residency function.Residency `json:"residency,omitzero"`
	// TakingItsTurn says that a model which gives way is Starting, and that nothing about that start is slow or failing.
	TakingItsTurn bool `json:"-"`
	// Revision identifies the replicas that the function should have. It is empty if the function is invalid.
	Revision string `json:"revision"`
	// Code is a hash of what the replicas run, which ties a profile to it. It is empty if the function is invalid.
	Code    string        `json:"code"`
	Profile speed.Results `json:"profile,omitempty"`
	Calls   *Calls        `json:"calls,omitempty"`
	// Trouble says what is waiting or wrong, for a person to read, or is empty. It is filled in only together with
	// Calls.
	Trouble string `json:"trouble,omitempty"`
}

// Ref names the function.
func (f Function) Ref() function.Ref {
	return function.Ref{Name: f.Deployment.Service, Namespace: f.Deployment.Namespace}
}

// SetStatus fills in the fields that come from the function's status, with the message as it reads at that time.
func (f *Function) SetStatus(status function.Status, now time.Time) {
	f.State, f.Message, f.WhyWaiting = status.State, status.MessageAt(now), status.WhyWaiting
	f.Place, f.NextCallSeconds, f.HostMemory = status.Place, status.NextCallWaits.Seconds(), status.HostMemory
	f.Residency, f.Download = status.Residency, status.Download
	f.TakingItsTurn = status.Place != "" && status.State == function.Starting && status.StartingSince.IsZero() &&
		status.FailingReplicas.Count == 0 && status.WhyUpdateFailed == ""
}

// Wanted is how many replicas the function should have now. A stopped function keeps its count, but lacks no replica.
func (f Function) Wanted() int {
	if f.State == function.Stopped {
		return 0
	}
	return f.Replicas
}

// LoadsOnCall is function.Status.LoadsOnCall, worked out from the fields that the JSON has.
func (f Function) LoadsOnCall() bool {
	return f.State == function.Stopped || f.State == function.Failing && f.Place == function.PlaceStopped && f.Residency.Crashed
}

// KeptOut tells whether a model is stopped and could not be loaded, even if all other models that can give way did so.
func (f Function) KeptOut() bool {
	return f.State == function.Waiting && f.Place == function.PlaceStopped
}

// Replica is one instance of a function: a process, a container or a pod.
type Replica struct {
	Function  string         `json:"function"`
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Revision  string         `json:"revision"`
	Node      string         `json:"node,omitempty"`
	Created   time.Time      `json:"created"`
	State     ReplicaState   `json:"state"`
	Restarts  int            `json:"restarts,omitempty"`
	Booking   *model.Booking `json:"booking,omitempty"`
	// Residual is the GPU memory that a parked replica still holds, and which stays booked.
	Residual slice.Bytes `json:"residual,omitempty"`
	// KeepsHostMemory says that the server has parked itself before, and so counts against host memory even while awake.
	KeepsHostMemory bool `json:"keepsHostMemory,omitempty"`
	// PeakMemory is the most GPU memory that the replica was seen to use. A cluster reports it only for the temporary
	// copies that a profile makes, and for failing replicas. Like Residual and UsedMemory, it is that of the fullest
	// card for a replica on several GPUs.
	PeakMemory   slice.Bytes   `json:"peakMemory,omitempty"`
	UsedMemory   slice.Bytes   `json:"usedMemory,omitempty"`
	RoutingStats *RoutingStats `json:"standing,omitempty"`
}

// ReplicaState sums a replica up in one word.
type ReplicaState string

// The states of a replica.
const (
	Starting ReplicaState = "starting"
	Ready    ReplicaState = "ready"
	Parked   ReplicaState = "parked"
	Stopping ReplicaState = "stopping"
	// Failing replicas have crashed or cannot start.
	Failing ReplicaState = "failing"
	// Lost replicas are on a node that does not answer, have no owner, or are in a namespace that the provider no
	// longer serves. Their slices stay booked.
	Lost ReplicaState = "lost"
)

// ReplicaOf converts a replica of the function ref to its JSON form, given its peak GPU memory.
func ReplicaOf(ref function.Ref, r model.Replica, peak slice.Bytes) Replica {
	state := Starting
	switch {
	case r.Lost:
		state = Lost
	case r.Phase > model.Ready:
		state = Stopping
	case r.Parking.State == model.Parked:
		state = Parked
	case r.Phase == model.Ready:
		state = Ready
	case r.Problem != "":
		state = Failing
	}
	// A parked replica takes no room on its GPU. Once it is stopping or lost, State no longer shows that, so its
	// booking is dropped to keep readers from counting it.
	if state != Parked && r.Parking.State == model.Parked {
		r.Booking = nil
	}
	var residual slice.Bytes
	if r.Parking.State == model.Parked {
		residual = r.Parking.Residual
	}
	return Replica{
		Function: ref.Name, Namespace: ref.Namespace, Name: r.Name, Revision: r.Revision, Node: r.Node,
		Created: r.Created.UTC(), State: state, Restarts: r.Restarts, Booking: r.Booking, Residual: residual, PeakMemory: peak,
		KeepsHostMemory: r.KeepsHostMemory(),
	}
}

// Ref names the replica's function.
func (r Replica) Ref() function.Ref { return function.Ref{Name: r.Function, Namespace: r.Namespace} }

// Sort orders the lists by name. GPUs are ordered by node, and keep their order within a node.
func (f *Fleet) Sort() {
	slices.SortStableFunc(f.GPUs, func(a, b model.Usage) int { return cmp.Compare(a.Node, b.Node) })
	slices.SortFunc(f.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(f.Functions, func(a, b Function) int { return a.Ref().Compare(b.Ref()) })
	slices.SortFunc(f.Replicas, func(a, b Replica) int {
		return cmp.Or(a.Ref().Compare(b.Ref()), function.CompareReplicas(a.Name, b.Name))
	})
}

// KeepOnly removes the groups, and every function and replica that does not belong to ref.
func (f *Fleet) KeepOnly(ref function.Ref) {
	f.Functions = slices.DeleteFunc(f.Functions, func(fn Function) bool { return fn.Ref() != ref })
	f.Replicas, f.Groups = f.ReplicasOf(ref), nil
}

// DropPlanningFields removes what only planning needs: the nodes, groups, profiles and residencies, the GPUs' links, and
// most of each deployment, including its environment variables.
func (f *Fleet) DropPlanningFields() {
	f.Nodes, f.Groups = nil, nil
	for i := range f.GPUs {
		f.GPUs[i].Links = ""
	}
	for i := range f.Functions {
		fn := &f.Functions[i]
		d := fn.Deployment
		fn.Profile, fn.Residency = nil, function.Residency{}
		fn.Deployment = types.FunctionDeployment{
			Service: d.Service, Namespace: d.Namespace, Image: d.Image, Labels: d.Labels, Annotations: d.Annotations,
		}
	}
}

// Function returns the function that ref names, and whether the fleet has it.
func (f *Fleet) Function(ref function.Ref) (Function, bool) {
	if i := slices.IndexFunc(f.Functions, func(fn Function) bool { return fn.Ref() == ref }); i >= 0 {
		return f.Functions[i], true
	}
	return Function{}, false
}

// ReplicasOf lists a function's replicas.
func (f *Fleet) ReplicasOf(ref function.Ref) []Replica {
	return slices.DeleteFunc(slices.Clone(f.Replicas), func(r Replica) bool { return r.Ref() != ref })
}

// GPU returns the GPU with that UUID, or the zero value if the fleet has none.
func (f *Fleet) GPU(uuid string) model.GPU {
	if i := slices.IndexFunc(f.GPUs, func(u model.Usage) bool { return u.UUID == uuid }); i >= 0 {
		return f.GPUs[i].GPU
	}
	return model.GPU{}
}
