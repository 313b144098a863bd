package controller

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// observation is the cluster as one pass sees it: the cache, plus the writes that the cache does not show yet.
type observation struct {
	passClock

	functions map[function.Ref]kubeobject.Versions
	pods      map[types.NamespacedName]*corev1.Pod
	profiles  map[function.Ref]*v1.FunctionProfile
	gpuNodes  map[string]*v1.GPUNode
	nodes     map[string]*corev1.Node
	// nodeOf names each GPU's node, by the GPU's UUID.
	nodeOf map[string]string
	// hpaOf has, for each function that is the target of an HPA, the name of that HPA.
	hpaOf map[function.Ref]string
	// podCounts counts each function's pods on each node.
	podCounts map[functionOnNode]int
	// leaving are the pods that are being drained and deleted.
	leaving []*corev1.Pod
	// budgets has each node's host memory for parking.
	budgets budgets

	// checks are the read-only requests to the API server that this pass has queued. A later pass sees the answers.
	checks []control.Write
	// undecided has the functions whose new version waits for the answer to its dry run, or for its defaults.
	undecided map[function.Ref]bool
}

type functionOnNode struct {
	owner types.UID
	node  string
}

// passClock is the time of a pass. A slow write keeps only this of its observation, so that the rest can be freed.
type passClock struct {
	// now is the time of the pass on the loop's clock, and began is the same moment on the real clock.
	now, began time.Time
}

// clock gives the present time on the loop's clock, for a write that ends long after its pass.
func (c passClock) clock() time.Time { return c.now.Add(time.Since(c.began)) }

// has tells whether the pass saw this SharePod, and not just another of the same name.
func (o *observation) has(object *v1.SharePod) bool {
	seen := o.functions[kubeobject.RefOf(object)].Object
	return seen != nil && seen.UID == object.UID
}

func (o *observation) pod(namespace, name string) *corev1.Pod {
	return o.pods[types.NamespacedName{Namespace: namespace, Name: name}]
}

func keyOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

// Observe implements control.Backend. It reads nothing but the cache and its own memory.
func (c *controller) Observe(ctx context.Context, now time.Time) (control.State, error) {
	// Withdraw the last pass's writes that have not begun. They could book room that this pass is about to count as free.
	c.podWriter.Withdraw()
	o, state, err := c.readCache(ctx, now)
	if err != nil {
		return state, err
	}
	c.markReturningGPUs(state.GPUs, now)
	c.forgetUnschedulableNodes(o)
	c.addPending(o)
	c.recordPulls(o)
	c.recordCountChanges(c.lastFunctions, o.functions)
	c.forgetDeleted(o)
	c.observed, c.lastFunctions = o, o.functions

	state.Replicas = make(map[function.Ref][]model.Replica, len(o.functions))
	for _, pod := range o.pods {
		ref, replica := c.observePod(o, pod)
		state.Replicas[ref] = append(state.Replicas[ref], replica)
		o.countReplica(pod, &replica)
	}
	o.budgets.setParkMemory(state.GPUs)
	state.Functions = make([]control.Function, 0, len(o.functions))
	for _, read := range o.functions {
		state.Functions = append(state.Functions, c.observeFunction(ctx, o, read))
	}
	return state, nil
}

// readCache lists and indexes the cache's objects. The State that it returns has only the GPUs and the groups.
func (c *controller) readCache(ctx context.Context, now time.Time) (*observation, control.State, error) {
	var (
		sharePods v1.SharePodList
		pods      corev1.PodList
		gpuNodes  v1.GPUNodeList
		nodes     corev1.NodeList
		profiles  v1.FunctionProfileList
		groups    v1.FunctionGroupList
		hpas      autoscalingv2.HorizontalPodAutoscalerList
	)
	began := time.Now()
	gpus, err := kubeclient.GPUs(ctx, c.Client)
	for _, list := range []client.ObjectList{&sharePods, &pods, &gpuNodes, &nodes, &hpas, &profiles, &groups} {
		err = errors.Join(err, c.Client.List(ctx, list))
	}
	if err != nil {
		return nil, control.State{}, err
	}
	o := &observation{
		passClock: passClock{now: now, began: began},
		functions: make(map[function.Ref]kubeobject.Versions, len(sharePods.Items)),
		pods:      make(map[types.NamespacedName]*corev1.Pod, len(pods.Items)),
		profiles:  kubeobject.ProfilesByFunction(profiles.Items),
		gpuNodes:  kubeclient.ByName(gpuNodes.Items),
		nodes:     kubeclient.ByName(nodes.Items),
		nodeOf:    make(map[string]string, len(gpus)),
		hpaOf:     kubeobject.HPANamesByFunction(hpas.Items),
		podCounts: make(map[functionOnNode]int, len(pods.Items)),
		undecided: map[function.Ref]bool{},
	}
	for _, gpu := range gpus {
		o.nodeOf[gpu.UUID] = gpu.Node
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		o.pods[keyOf(pod)] = pod
		o.podCounts[functionOnNode{kubeobject.OwnerOf(pod), pod.Spec.NodeName}]++
	}
	for i := range sharePods.Items {
		if object := &sharePods.Items[i]; object.DeletionTimestamp == nil {
			o.functions[kubeobject.RefOf(object)] = c.readSharePod(ctx, object)
		}
	}
	o.budgets, err = c.readBudgets(ctx, o)
	return o, control.State{GPUs: gpus, Groups: groups.Items}, err
}

// forgetDeleted drops what is remembered of SharePods and versions that are gone.
func (c *controller) forgetDeleted(o *observation) {
	c.sharePods.forgetDeleted(o)
	wanted := make(map[types.UID]*kubeobject.Versions, len(o.functions))
	for _, read := range o.functions {
		wanted[read.Object.UID] = &read
	}
	c.diagnostics.forgetStoredOutput(wanted)
	c.hangs.forgetOld(o.now)
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.warnedNotes, func(uid types.UID, _ []string) bool { return wanted[uid] == nil })
	maps.DeleteFunc(c.dryRuns, func(version control.VersionID, _ *dryRun) bool {
		read := wanted[types.UID(version.Function)]
		return read == nil || read.LastGood == nil || read.Wanted.Revision != version.Revision
	})
}

// observeFunction adds to a SharePod what the rest of the cluster says about it.
func (c *controller) observeFunction(ctx context.Context, o *observation, read kubeobject.Versions) control.Function {
	ref := kubeobject.RefOf(read.Object)
	f := read.ForControl(o.profiles[ref], o.hpaOf[ref] != "")
	if read.Wanted == nil {
		if kubeclient.CheckNamespace(ctx, c.Client, c.Scope, ref.Namespace) != nil {
			// A SharePod outside the provider's namespaces must not take an OpenAI model name from a function inside them.
			f.Annotations = new(maps.Clone(read.Object.Annotations))
			delete(*f.Annotations, function.KeyOpenAIModel)
		}
		if errors.Is(read.Err, function.ErrNeedsDefaults) {
			why := c.defaultsFailures.of(read.Object).why
			f.WhyInvalid, o.undecided[ref] = cmp.Or(why, f.WhyInvalid), why == ""
		}
		return f
	}

	c.addNodeRules(ctx, o, read.Wanted, f.Wanted)
	if read.LastGood != nil {
		c.addNodeRules(ctx, o, read.LastGood, f.LastGood)
		f.Wanted.Blocked = cmp.Or(c.dryRunVerdict(o, read.Wanted), f.Wanted.Blocked)
	}
	f.Notes = slices.Concat(read.Wanted.Notes, c.hpas.notes(ref, o.hpaOf[ref]))
	if len(o.nodeOf) == 0 && read.Wanted.Slice != nil && f.Count.Replicas > 0 && !kubeobject.Simulated(read.Object) {
		f.Notes = append(f.Notes, c.whyNoGPU(o, ref.Namespace))
	}
	return f
}

// addNodeRules tells the loop on which nodes a version's pods can run, and what their claims still lack.
func (c *controller) addNodeRules(ctx context.Context, o *observation, f *kubeobject.Function, v *control.Version) {
	nodes := o.nodes // The rules outlive the pass in the scaler's view, and must not keep all of the observation alive.
	v.OnNode = func(name string) bool { return nodes[name] != nil && f.RunsOn(nodes[name]) }
	v.SchedulerRefusals = c.unschedulable[versionID(f)].reasons
	if !f.HasClaims() {
		return
	}
	storage, err := c.storage(ctx, f)
	if err != nil {
		v.Blocked = fleet.StartBackoff{Reason: err.Error()}
	}
	v.SingleNodeVolumes = storage.SingleNodeVolumes
	onlyOn := c.nodeOfWeightsPod(ctx, f.Namespace, storage)
	v.Mounts = func(name string) bool {
		return nodes[name] != nil && storage.Mounts(nodes[name]) && (onlyOn == "" || name == onlyOn)
	}
	if f.FetchesWeights() {
		v.Download = f.Download(kubeclient.Find[corev1.PersistentVolumeClaim](ctx, c.Client, f.Namespace, f.Server.Cache.Claim))
	}
}

// observePod shows a pod as a replica, and names its function.
func (c *controller) observePod(o *observation, pod *corev1.Pod) (function.Ref, model.Replica) {
	ref, owner := kubeobject.FunctionOf(pod), kubeobject.OwnerOf(pod)
	read := o.functions[ref]
	version := read.Of(pod.Labels[kubeobject.LabelRevision])
	report := kubeobject.ReportOn(o.gpuNodes[pod.Spec.NodeName], pod.UID)
	replica := kubeobject.ReplicaOf(pod, version, report, c.findings(o, pod, version))
	replica.Lost = pod.Spec.NodeName != "" && kubeobject.NodeLost(o.nodes[pod.Spec.NodeName])
	createProblem, beingStopped := c.pendingFor(pod)
	replica.Problem = cmp.Or(createProblem, replica.Problem)
	if kubeobject.Leaving(pod) {
		o.leaving = append(o.leaving, pod)
		kubeobject.DescribeDrain(pod, &replica)
	}

	switch {
	case owner == "":
		// A pod that was orphaned on purpose keeps running, and nothing waits for its booking.
		replica.Phase, replica.Lost = model.Stopping, true
	case beingStopped:
		replica.Phase = model.Stopping
	case replica.Phase == model.Ended:
	case c.abandonsPull(o, pod):
		replica.Displaced = true
	case replica.Booking != nil:
		node := o.nodeOf[replica.Booking.GPUs.First()]
		replica.Displaced = kubeobject.DriverUpgrading(o.nodes[node]) || c.abandonsScheduling(o, pod, node)
	}
	// A pod whose SharePod is gone belongs to no function, even where a new SharePod has taken the name.
	if read.Object == nil || read.Object.UID != owner {
		ref.Name = ""
	}
	return ref, replica
}
