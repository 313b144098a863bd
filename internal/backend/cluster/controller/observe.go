package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// observation is the cluster at one moment.
type observation struct {
	fleet.Snapshot
	// began is on the real clock.
	began     time.Time
	functions map[function.Ref]kubeobject.Versions
	pods      map[types.NamespacedName]*corev1.Pod
	// leaving pods are drained to be deleted, and parking ones to be parked.
	leaving, parking []*corev1.Pod
	profiles         map[function.Ref]*v1.FunctionProfile
	gpuNodes         map[string]*v1.GPUNode
	nodes            map[string]*corev1.Node
	// nodeOf names each GPU's node.
	nodeOf map[string]string
	// bound counts each function's pods on each node.
	bound map[onNode]int
	// hpas are by their own names, and scaledBy names one that targets each function.
	hpas     map[function.Ref]*hpa
	scaledBy map[function.Ref]string
	// vetted becomes the controller's.
	vetted map[versionKey]fleet.StartBackoff
	// inquired are the pods that are being asked about, and lastWords those that a status still lacks.
	inquired  map[types.UID]bool
	lastWords map[types.UID]*v1.LastWords
	hpaWrites []func(context.Context) error
}

type onNode struct {
	owner types.UID
	node  string
}

func (c *controller) observe(ctx context.Context, now time.Time) (*observation, error) {
	var (
		sharePods v1.SharePodList
		pods      corev1.PodList
		gpuNodes  v1.GPUNodeList
		nodes     corev1.NodeList
		profiles  v1.FunctionProfileList
		groups    v1.FunctionGroupList
		hpas      autoscalingv2.HorizontalPodAutoscalerList
	)
	gpus, err := kubeclient.GPUs(ctx, c.Client)
	if err := errors.Join(err,
		c.Client.List(ctx, &sharePods), c.Client.List(ctx, &pods), c.Client.List(ctx, &gpuNodes), c.Client.List(ctx, &nodes),
		c.Client.List(ctx, &hpas), c.Client.List(ctx, &profiles), c.Client.List(ctx, &groups),
	); err != nil {
		return nil, err
	}
	o := &observation{
		Snapshot:  fleet.Snapshot{Now: now, GPUs: gpus, Groups: groups.Items, Replicas: map[function.Ref][]model.Replica{}},
		began:     time.Now(),
		functions: map[function.Ref]kubeobject.Versions{},
		pods:      make(map[types.NamespacedName]*corev1.Pod, len(pods.Items)),
		gpuNodes:  kubeclient.ByName(gpuNodes.Items),
		nodes:     kubeclient.ByName(nodes.Items),
		nodeOf:    make(map[string]string, len(gpus)),
		inquired:  map[types.UID]bool{}, vetted: map[versionKey]fleet.StartBackoff{},
		bound: make(map[onNode]int, len(pods.Items)),
	}
	for _, gpu := range gpus {
		o.nodeOf[gpu.UUID] = gpu.Node
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		o.pods[keyOf(pod)] = pod
		o.bound[onNode{kubeobject.OwnerOf(pod), pod.Spec.NodeName}]++
	}
	c.awaitAgents(o)
	c.forgetOldFailures(o)
	c.addPending(ctx, o.pods, now)
	c.addChanged(o.pods)
	c.readFunctions(ctx, o, sharePods.Items)
	o.profiles = kubeobject.ProfilesByFunction(profiles.Items)
	o.indexHPAs(hpas.Items)
	c.forgetRefusedHPAs(o)
	c.notePulls(o)
	for _, pod := range o.pods {
		c.observePod(ctx, o, pod)
	}
	for _, f := range o.functions {
		o.Functions = append(o.Functions, c.wanted(ctx, o, f))
	}
	c.vetted, o.lastWords = o.vetted, c.settleInquiries(o)
	return o, nil
}

func keyOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

func (c *controller) readFunctions(ctx context.Context, o *observation, objects []v1.SharePod) {
	before := c.parsed
	c.parsed = make(map[types.UID]kubeobject.Versions, len(objects))
	for i := range objects {
		object := &objects[i]
		if object.DeletionTimestamp != nil {
			continue
		}
		f := before[object.UID].Read(object, c.Limits)
		c.parsed[object.UID] = f
		c.announceCount(before[object.UID].Object, f.Object)
		if err := kubeclient.CheckNamespace(ctx, c.Client, c.Scope, object.Namespace); err != nil {
			f = kubeobject.Versions{Object: f.Object, Err: err}
		}
		o.functions[kubeobject.RefOf(object)] = f
	}
}

func (c *controller) wanted(ctx context.Context, o *observation, read kubeobject.Versions) fleet.Function {
	count := kubeobject.DesiredOf(read.Object).Count
	f := fleet.Function{
		Ref: kubeobject.RefOf(read.Object), Replicas: count.Replicas, Reason: count.Reason,
		History: kubeobject.StatusOf(read.Object).History, Created: read.Object.CreationTimestamp.Time,
		DrainLimit: c.Limits.Silence, Expiry: function.Expiry(&read.Object.Annotations),
	}
	// No scaler of ours sees the first call of a function that an HPA scales.
	f.Loads, f.Ahead = c.Routers.Loads(f.Ref), count.Ahead && o.scaledBy[f.Ref] == ""
	if read.Err == nil || kubeclient.CheckNamespace(ctx, c.Client, c.Scope, f.Namespace) == nil {
		f.ModelName = kubeobject.ModelNameOf(read.Object)
	}
	if read.Err != nil {
		f.Invalid = read.Err.Error()
		return f
	}
	f.Version, f.Notes = c.version(ctx, o, read.Wanted), slices.Concat(read.Wanted.Notes, c.keepHPA(o, read.Wanted), c.Scalers.Notes(f.Ref))
	if len(o.GPUs) == 0 && f.Slice != nil && f.Replicas > 0 && !kubeobject.Simulated(read.Object) {
		f.Notes = append(f.Notes, c.whyNoGPU(ctx, o, f.Namespace))
	}
	f.DrainLimit, f.Dependencies, f.Speeds = read.Wanted.Silence, read.Wanted.Dependencies, read.Speeds(o.profiles[f.Ref])
	f.Extra = read.Extra(o.scaledBy)
	if read.Previous != nil {
		f.Previous, f.Backoff = new(c.version(ctx, o, read.Previous)), cmp.Or(c.vet(ctx, o, read.Wanted), f.Backoff)
	}
	return f
}

func (c *controller) version(ctx context.Context, o *observation, f *kubeobject.Function) fleet.Version {
	key := versionKey{owner: f.Object.UID, revision: f.Revision}
	v := fleet.Version{
		Revision: f.Revision, Slice: f.Slice, Unbound: c.avoid[key].nodes, Backoff: c.held(key, o.Now),
		OnNode: func(name string) bool { return o.nodes[name] != nil && f.RunsOn(o.nodes[name]) },
	}
	if v.Backoff.Reason != "" {
		c.passAgainIn(retryEvery)
	}
	if !f.HasClaims() {
		return v
	}
	storage, err := c.storage(ctx, f)
	if err != nil {
		v.Backoff = fleet.StartBackoff{Reason: err.Error()}
	}
	v.Attaches, v.Mounts = storage.Attaches, func(name string) bool { return o.nodes[name] != nil && storage.Mounts(o.nodes[name]) }
	return v
}

func (c *controller) observePod(ctx context.Context, o *observation, pod *corev1.Pod) {
	ref, owner := kubeobject.FunctionOf(pod), kubeobject.OwnerOf(pod)
	version := o.functions[ref].Of(pod.Labels[kubeobject.LabelRevision])
	replica := kubeobject.ReplicaOf(pod, version, kubeobject.ReportOn(o.gpuNodes[pod.Spec.NodeName], pod.UID), c.inquire(ctx, o, pod, version))
	replica.Problem = cmp.Or(c.pending.created[keyOf(pod)].problem, replica.Problem)
	replica.Lost = pod.Spec.NodeName != "" && kubeobject.NodeLost(o.nodes[pod.Spec.NodeName])
	if kubeobject.Leaving(pod) {
		o.leaving = append(o.leaving, pod)
	} else if replica.Parking.State == model.Draining {
		o.parking, replica.Drained = append(o.parking, pod), c.drained(pod)
	}
	switch {
	// A pod that was orphaned on purpose keeps running, and nothing waits for its booking.
	case owner == "":
		replica.Phase, replica.Lost = model.Stopping, true
	case c.pending.stopped[pod.UID]:
		replica.Phase = model.Stopping
	case replica.Phase == model.Ended:
		c.holdBack(versionOf(pod), replica.Problem, true, o.Now)
	case c.givesUpPull(pod):
		replica.Displaced = true
	case replica.Booking != nil && kubeobject.DriverUpgrading(o.nodes[o.nodeOf[replica.Booking.GPUs.First()]]):
		replica.Displaced = true
	case replica.Booking != nil:
		replica.Displaced = c.givesUpOn(o, pod, o.nodeOf[replica.Booking.GPUs.First()])
	}
	// A pod whose SharePod is gone belongs to no function, even where a new one has taken the name.
	if f := o.functions[ref]; f.Object == nil || f.Object.UID != owner {
		ref.Name = ""
	}
	o.Replicas[ref] = append(o.Replicas[ref], replica)
}

func (o *observation) pod(namespace, name string) *corev1.Pod {
	return o.pods[types.NamespacedName{Namespace: namespace, Name: name}]
}
