// Package overview is what a provider and the commands that talk to it exchange, above all the reply of GET /system/fleet.
// Fields may be added, and none changed. It may import the pure packages, and no back end.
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
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Fleet is one moment of a provider.
type Fleet struct {
	Limits           function.Limits `json:"limits"`
	DefaultNamespace string          `json:"defaultNamespace"`
	Namespaces       []string        `json:"namespaces"`
	GPUs             []model.Usage   `json:"gpus,omitempty"`
	// Nodes are those of the GPUs, in a cluster.
	Nodes     []Node     `json:"nodes,omitempty"`
	Functions []Function `json:"functions,omitempty"`
	// Replicas has those of deleted functions too, until they are gone.
	Replicas []Replica          `json:"replicas,omitempty"`
	Groups   []v1.FunctionGroup `json:"groups,omitempty"`
	// Live, and the like below, are there only where they were asked for.
	Live *Live `json:"live,omitempty"`
}

// Node is what a function's rules are held against.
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
	// Extra counts the replicas that give way to other functions.
	Extra   int            `json:"extra"`
	State   function.State `json:"state"`
	Message string         `json:"message"`
	// WhyWaiting is the part of Message that says why replicas have no room or are held back.
	WhyWaiting string `json:"whyWaiting,omitempty"`
	// Revision and Code are empty where it is invalid.
	Revision string        `json:"revision"`
	Code     string        `json:"code"`
	Profile  speed.Results `json:"profile,omitempty"`
	Calls    *Calls        `json:"calls,omitempty"`
	// Trouble, which comes with Calls, is what a person should know of it, if anything.
	Trouble string `json:"trouble,omitempty"`
}

// Ref names the function.
func (f Function) Ref() function.Ref {
	return function.Ref{Name: f.Deployment.Service, Namespace: f.Deployment.Namespace}
}

// Replica is a process, container or pod.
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
	// PeakMemory is the most GPU memory that it was seen to use. A cluster knows it only of a profile's copies, and of one that is failing.
	PeakMemory slice.Bytes `json:"peakMemory,omitempty"`
	UsedMemory slice.Bytes `json:"usedMemory,omitempty"`
	Standing   *Standing   `json:"standing,omitempty"`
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
	// Lost replicas are on a node that does not answer, have no owner, or are in a namespace that is no longer ours.
	// They keep their room.
	Lost ReplicaState = "lost"
)

// ReplicaOf describes a replica.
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
	// One that leaves while it is parked has no room, and must not be counted as if it had.
	if state != Parked && r.Parking.State == model.Parked {
		r.Booking = nil
	}
	return Replica{
		Function: ref.Name, Namespace: ref.Namespace, Name: r.Name, Revision: r.Revision, Node: r.Node, Created: r.Created.UTC(),
		State: state, Restarts: r.Restarts, Booking: r.Booking, PeakMemory: peak,
	}
}

// Ref names the replica's function.
func (r Replica) Ref() function.Ref { return function.Ref{Name: r.Function, Namespace: r.Namespace} }

// Sort puts the lists in order of their names. A node's GPUs keep theirs.
func (f *Fleet) Sort() {
	slices.SortStableFunc(f.GPUs, func(a, b model.Usage) int { return cmp.Compare(a.Node, b.Node) })
	slices.SortFunc(f.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(f.Functions, func(a, b Function) int { return a.Ref().Compare(b.Ref()) })
	slices.SortFunc(f.Replicas, func(a, b Replica) int {
		return cmp.Or(a.Ref().Compare(b.Ref()), function.CompareReplicas(a.Name, b.Name))
	})
}

// Narrow leaves out the groups, and all other functions with their replicas.
func (f *Fleet) Narrow(ref function.Ref) {
	f.Functions = slices.DeleteFunc(f.Functions, func(one Function) bool { return one.Ref() != ref })
	f.Replicas, f.Groups = f.ReplicasOf(ref), nil
}

// Slim leaves out what only planning needs, and the functions' variables with it.
func (f *Fleet) Slim() {
	f.Nodes, f.Groups = nil, nil
	for i := range f.Functions {
		one, d := &f.Functions[i], f.Functions[i].Deployment
		one.Profile, one.Deployment = nil, types.FunctionDeployment{
			Service: d.Service, Namespace: d.Namespace, Image: d.Image, Labels: d.Labels, Annotations: d.Annotations,
		}
	}
}

// Function finds a function.
func (f *Fleet) Function(ref function.Ref) (Function, bool) {
	if i := slices.IndexFunc(f.Functions, func(one Function) bool { return one.Ref() == ref }); i >= 0 {
		return f.Functions[i], true
	}
	return Function{}, false
}

// ReplicasOf lists a function's replicas.
func (f *Fleet) ReplicasOf(ref function.Ref) []Replica {
	return slices.DeleteFunc(slices.Clone(f.Replicas), func(r Replica) bool { return r.Ref() != ref })
}

// GPU finds a card, and gives the zero value for an unknown one.
func (f *Fleet) GPU(uuid string) model.GPU {
	if i := slices.IndexFunc(f.GPUs, func(u model.Usage) bool { return u.UUID == uuid }); i >= 0 {
		return f.GPUs[i].GPU
	}
	return model.GPU{}
}
