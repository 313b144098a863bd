// Package plan predicts what deploying some stack files or manifests would do. It parses them as the provider would,
// and runs the control loop on an in-memory back end whose replicas start and stop instantly.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/cli/stackfile"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// MaxReplicas is the largest number of replicas that the files of one plan may ask for.
const MaxReplicas = 100_000

// Target is the provider that the files are planned for, with its GPUs and deployed functions.
type Target struct {
	overview.Fleet
	Default Defaulter
	// offline says that the target is only a list of GPUs and no running provider. Any namespace is then accepted, as
	// are the settings of either back end.
	offline bool
}

// OnGPUs returns an offline target with these GPUs, default flags and nothing deployed.
func OnGPUs(gpus []model.GPU) Target {
	t := Target{
		offline: true,
		Fleet:   overview.Fleet{Limits: function.DefaultLimits(), DefaultNamespace: function.DefaultNamespace},
	}
	for _, gpu := range gpus {
		t.GPUs = append(t.GPUs, model.Usage{GPU: gpu})
	}
	return t
}

// SetParkMemory gives each of the target's machines that much host memory for parked replicas. Zero means none at all.
func (t *Target) SetParkMemory(budget slice.Bytes) {
	for i := range t.GPUs {
		t.GPUs[i].ParkMemory, t.GPUs[i].NoParkMemory = budget, budget == 0
	}
}

// wantedFunction is a valid function from the files.
type wantedFunction struct {
	source
	control.Function
	parsed *function.Function
	// required is how many of the function's replicas must find room for the plan to be OK. Extra replicas need not.
	required int
}

// planner has the state of one call of Make.
type planner struct {
	Target
	problems
	gpus []model.GPU
	// kinds has one representative of each set of identical GPUs on a node.
	kinds []model.GPU
	// pools has the GPUs of each model on each node.
	pools map[poolKey][]model.GPU
	nodes map[string]*corev1.Node
	// deployed has the functions that the target already has.
	deployed map[function.Ref]overview.Function
	// wanted has the valid functions from the files, in the order in which they are written.
	wanted []wantedFunction
	// index has each function's position in wanted.
	index  map[function.Ref]int
	groups []v1.FunctionGroup
	// others are the deployed functions that are not in the files.
	others []control.Function
	// replicaCounts has each deployed function's number of replicas, without stopping and lost ones.
	replicaCounts map[function.Ref]int
}

// Make plans the input onto the target, as if it were deployed in the order in which it is written.
func Make(in Input, target Target) Report {
	p := newPlanner(target)
	p.Errors, p.Warnings = append([]Problem{}, in.Errors...), append([]Problem{}, in.Warnings...)
	replicas := 0
	for _, e := range in.Entries {
		w, err := p.admit(e)
		replicas += w.Count.Replicas
		if replicas > MaxReplicas {
			p.fail(e.Source, fmt.Errorf("with it the files ask for more than the limit of %d replicas; "+
				"plan fewer at once", MaxReplicas))
			return Report{problems: p.problems}
		}
		if err != nil {
			p.fail(e.Source, err)
		} else {
			p.addWanted(w)
		}
	}
	if len(in.Entries)+len(p.Errors) == 0 {
		p.fail(source{}, errors.New("the files hold no function and no SharePod"))
	}
	p.collectOthers()
	p.resolveGroups(in.Groups)
	p.checkModelNames()
	return p.report(p.settle(p.gpus))
}

func newPlanner(target Target) *planner {
	p := &planner{
		Target: target, nodes: map[string]*corev1.Node{}, deployed: map[function.Ref]overview.Function{},
		index: map[function.Ref]int{}, replicaCounts: map[function.Ref]int{}, pools: map[poolKey][]model.GPU{},
	}
	seenKinds := map[model.GPU]bool{}
	for _, usage := range target.GPUs {
		p.gpus = append(p.gpus, usage.GPU)
		pool := poolKey{usage.Node, usage.Model}
		p.pools[pool] = append(p.pools[pool], usage.GPU)
		kind := usage.GPU
		kind.UUID, kind.Links = "", ""
		if !seenKinds[kind] {
			seenKinds[kind] = true
			p.kinds = append(p.kinds, usage.GPU)
		}
	}
	for _, n := range target.Nodes {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: n.Taints}}
		node.Name, node.Labels = n.Name, n.Labels
		p.nodes[n.Name] = node
	}
	for _, f := range target.Functions {
		p.deployed[f.Ref()] = f
	}
	return p
}

// admit validates an entry, as a provider validates a deploy and the controller a SharePod.
func (p *planner) admit(e entry) (wantedFunction, error) {
	f, pod, err := p.parse(e)
	if err == nil {
		err = f.CheckNoCopy()
	}
	if err == nil && f.OnHost() {
		_, err = f.Argv(nil)
	}
	if err == nil && !p.offline {
		err = f.Server.CheckFolders(p.Limits.OneMachine)
	}
	if err != nil {
		return wantedFunction{}, err
	}
	if !p.offline && !slices.Contains(p.Namespaces, f.Namespace) {
		return wantedFunction{}, fmt.Errorf("namespace: %.80q is not one of the provider's; create it, or use %s",
			f.Namespace, p.DefaultNamespace)
	}
	// Checking the few kinds of GPU first avoids a walk over every GPU for each function that fits.
	if fleet.Admit(f, p.kinds) != nil {
		if err := fleet.Admit(f, p.gpus); err != nil {
			return wantedFunction{}, err
		}
	}
	for _, note := range f.Notes {
		p.warn(e.Source, note)
	}

	return p.newWanted(e, f, pod), nil
}

// newWanted works out the revision and the replica count that a valid function would have after its deploy.
func (p *planner) newWanted(e entry, f *function.Function, pod *kubeobject.Function) wantedFunction {
	w := wantedFunction{source: e.Source, parsed: f}
	w.Ref, w.ID = f.Ref, f.String()
	w.Autoscaled = true
	// Creation times one nanosecond apart keep the functions in the order of the files.
	w.Created = deployTime.Add(time.Duration(len(p.wanted)))
	revision, count := "new", f.InitialDesired().Count
	if old, found := p.deployed[f.Ref]; found {
		next := f.DesiredAfterDeploy(old.Deployment, function.Desired{Count: old.Count})
		count = f.Woken(next.Count) // A function that is at zero counts as it will be after its next call.
		w.Created, w.History.ReadyRevision = old.Created, old.Revision
		w.History.Residency = old.Residency
		if next.Deploys == 0 || e.Manifest != nil && f.SameReplicas(old.Deployment) {
			revision = old.Revision
		}
	}
	w.Wanted = dryRunVersion(*f, revision, p.nodeFilter(pod))
	w.Count.Replicas = count.Replicas
	w.required = count.Replicas - w.Extra()
	if e.Manifest != nil {
		w.useManifestCount(e.Manifest)
	}
	return w
}

// nodeFilter returns a predicate for the nodes that a function's pods may run on, or nil if there is no restriction.
func (p *planner) nodeFilter(pod *kubeobject.Function) func(node string) bool {
	if pod == nil || len(p.nodes) == 0 {
		return nil
	}
	return func(name string) bool { return p.nodes[name] != nil && pod.RunsOn(p.nodes[name]) }
}

// parse returns an entry's function, and also the function's Kubernetes form. The Kubernetes form is nil for an entry
// from a stack file whose target is not a cluster.
func (p *planner) parse(e entry) (*function.Function, *kubeobject.Function, error) {
	object := e.Manifest.DeepCopy()
	if object == nil {
		e.Deployment.Namespace = cmp.Or(e.Deployment.Namespace, p.DefaultNamespace)
		deployment, err := p.withDefaults(e.Deployment)
		if err != nil {
			return nil, nil, err
		}
		f, err := function.Parse(deployment, p.Limits)
		if err != nil || p.offline || p.Limits.OneMachine {
			return f, nil, err
		}
		object = &v1.SharePod{}
		if err := kubeobject.Store(object, f, f.InitialDesired()); err != nil {
			return nil, nil, err
		}
	} else if replicas := object.Spec.Replicas; replicas != nil && *replicas < 0 {
		return nil, nil, errors.New("spec.replicas: it is negative; write 0 or more")
	}
	object.Namespace = cmp.Or(object.Namespace, p.DefaultNamespace)
	if written := kubeobject.DeploymentOf(object); e.Manifest != nil && function.TakesDefaults(written) {
		deployment, err := p.withDefaults(written)
		if err != nil {
			return nil, nil, err
		}
		kubeobject.StoreDefaults(object, deployment)
	}
	pod, err := kubeobject.Parse(object, p.Limits)
	if err != nil {
		return nil, nil, err
	}
	return pod.Function, pod, nil
}

// useManifestCount takes the replica count from a SharePod's spec.replicas. If the SharePod is autoscaled, a count
// above zero is raised to the function's minimum, as the autoscaler would raise it.
func (w *wantedFunction) useManifestCount(object *v1.SharePod) {
	replicas := kubeobject.DesiredOf(object).Replicas
	w.Autoscaled = kubeobject.MayAutoscale(object)
	if w.Autoscaled && replicas > 0 {
		replicas = max(replicas, w.parsed.Scaling.Min)
	}
	w.Count.Replicas, w.required = replicas, replicas
}

// addWanted adds a function to the plan. It replaces an earlier function of the same name, with a warning.
func (p *planner) addWanted(w wantedFunction) {
	i, twice := p.index[w.Ref]
	if !twice {
		p.index[w.Ref] = len(p.wanted)
		p.wanted = append(p.wanted, w)
		return
	}
	p.warn(w.source, fmt.Sprintf("it replaces the function of that name at %s:%d", p.wanted[i].File, p.wanted[i].Line))
	w.Created = p.wanted[i].Created
	p.wanted[i] = w
}

// resolveGroups merges the files' function groups with the deployed ones, and checks the functions' dependencies. What
// the API would refuse becomes an error, and what would be a group's status condition becomes a warning.
func (p *planner) resolveGroups(written []stackfile.Group) {
	p.groups = slices.Clone(p.Groups)
	sources := map[function.Ref]source{}
	for _, g := range written {
		g.Namespace = cmp.Or(g.Namespace, p.DefaultNamespace)
		if err := cmp.Or(function.CheckObjectName("metadata.name", g.Name), group.Check(g.FunctionGroup)); err != nil {
			p.fail(g.Source, err)
			continue
		}
		ref := group.RefOf(&g.FunctionGroup)
		p.groups = slices.DeleteFunc(p.groups, func(other v1.FunctionGroup) bool { return group.RefOf(&other) == ref })
		p.groups = append(p.groups, g.FunctionGroup)
		sources[ref] = g.Source
	}
	calls, statuses := group.Calls{}, map[function.Ref]function.Status{}
	for _, f := range p.functions() {
		statuses[f.Ref] = function.Status{}
		if f.Wanted != nil && len(f.Wanted.Spec.Dependencies) > 0 {
			calls[f.Ref] = f.Wanted.Spec.Dependencies
		}
	}
	groups := group.Resolve(p.groups, calls)
	for _, w := range p.wanted {
		if err := groups.CheckCalls(w.parsed); err != nil {
			p.fail(w.source, err)
			continue
		}
		for _, note := range groups.Notes(w.Ref, func(ref function.Ref) bool { _, found := statuses[ref]; return found }) {
			p.warn(w.source, note)
		}
	}
	for _, object := range groups.Objects(deployTime, statuses) {
		for _, condition := range object.Status.Conditions {
			if at, ours := sources[group.RefOf(&object)]; ours && condition.Message != "" {
				p.warn(at, condition.Message)
			}
		}
	}
}
