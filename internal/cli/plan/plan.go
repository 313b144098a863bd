// Package plan tells what deploying some files would do. It reads them into the provider's own functions, and runs
// the control loop on an imagined back end, whose replicas start and stop at once.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// MostReplicas is how many one plan takes.
const MostReplicas = 100_000

// Target is what files are planned onto.
type Target struct {
	overview.Fleet
	// imagined says that no provider runs, so any namespace and either back end will do.
	imagined bool
}

// OnGPUs gives a provider with default flags and nothing deployed.
func OnGPUs(gpus []model.GPU) Target {
	t := Target{imagined: true, Fleet: overview.Fleet{Limits: function.DefaultLimits(), DefaultNamespace: function.DefaultNamespace}}
	for _, gpu := range gpus {
		t.GPUs = append(t.GPUs, model.Usage{GPU: gpu})
	}
	return t
}

// wanted is a valid function from the files.
type wanted struct {
	source
	control.Function
	parsed *function.Function
	// least is how many of its replicas must have room.
	least int
}

type planner struct {
	Target
	problems
	// kinds has one of each node's GPUs that are alike.
	gpus, kinds []model.GPU
	nodes       map[string]*corev1.Node
	deployed    map[function.Ref]overview.Function
	// wanted is in the order of the files, and index finds each there.
	wanted []wanted
	index  map[function.Ref]int
	groups []v1.FunctionGroup
	// others are deployed and not in the files, and has counts each deployed function's replicas.
	others []control.Function
	has    map[function.Ref]int
}

// Make plans the input onto the target, as if it were deployed in the order in which it is written.
func Make(in Input, target Target) Report {
	p := newPlanner(target)
	p.Errors, p.Warnings = append([]Problem{}, in.Errors...), append([]Problem{}, in.Warnings...)
	replicas := 0
	for _, e := range in.entries {
		w, err := p.admit(e)
		if replicas += w.Count.Replicas; replicas > MostReplicas {
			p.fail(e.source, fmt.Errorf("with it the files ask for more than the limit of %d replicas; plan fewer at once", MostReplicas))
			return Report{problems: p.problems}
		}
		if err != nil {
			p.fail(e.source, err)
		} else {
			p.keep(w)
		}
	}
	if len(in.entries)+len(p.Errors) == 0 {
		p.fail(source{}, errors.New("the files hold no function and no SharePod"))
	}
	p.readOthers()
	p.linkGroups(in.groups)
	p.checkModelNames()
	return p.report(p.settle(p.gpus))
}

func newPlanner(target Target) *planner {
	p := &planner{
		Target: target, nodes: map[string]*corev1.Node{}, deployed: map[function.Ref]overview.Function{},
		index: map[function.Ref]int{}, has: map[function.Ref]int{},
	}
	alike := map[model.GPU]bool{}
	for _, usage := range target.GPUs {
		p.gpus = append(p.gpus, usage.GPU)
		kind := usage.GPU
		if kind.UUID = ""; !alike[kind] {
			alike[kind], p.kinds = true, append(p.kinds, usage.GPU)
		}
	}
	for _, n := range target.Nodes {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: n.Taints}}
		node.Name, node.Labels, p.nodes[n.Name] = n.Name, n.Labels, node
	}
	for _, f := range target.Functions {
		p.deployed[f.Ref()] = f
	}
	return p
}

// admit does what a provider does with a deploy, and the controller with a SharePod.
func (p *planner) admit(e entry) (wanted, error) {
	f, pod, err := p.parse(e)
	if err == nil {
		err = f.CheckNoCopy()
	}
	if err == nil && f.OnHost() {
		_, err = f.Argv(nil)
	}
	if err == nil && !p.imagined {
		err = f.Server.CheckFolders(p.Limits.OneMachine)
	}
	if err != nil {
		return wanted{}, err
	}
	if !p.imagined && !slices.Contains(p.Namespaces, f.Namespace) {
		return wanted{}, fmt.Errorf("namespace: %.80q is not one of the provider's; create it, or use %s", f.Namespace, p.DefaultNamespace)
	}
	// Asking the few kinds first spares a walk over every GPU for each function.
	if fleet.Admit(f, p.kinds) != nil {
		if err := fleet.Admit(f, p.gpus); err != nil {
			return wanted{}, err
		}
	}
	for _, note := range f.Notes {
		p.warn(e.source, note)
	}

	return p.newWanted(e, f, pod), nil
}

// newWanted gives a valid function the revision and the count that its deploy would.
func (p *planner) newWanted(e entry, f *function.Function, pod *kubeobject.Function) wanted {
	w := wanted{source: e.source, parsed: f}
	w.Ref, w.ID, w.Autoscaled = f.Ref, f.String(), true
	w.Created = planned.Add(time.Duration(len(p.wanted)))
	revision, count := "new", f.First().Count
	if old, found := p.deployed[f.Ref]; found {
		next := f.After(old.Deployment, function.Desired{Count: old.Count})
		count = f.Woken(next.Count) // A function that is at zero counts as it will be after its next call.
		w.Created, w.History.ReadyRevision = old.Created, old.Revision
		if next.Deploys == 0 || e.manifest != nil && f.SameReplicas(old.Deployment) {
			revision = old.Revision
		}
	}
	w.Wanted = imagineVersion(*f, revision, p.nodeRule(pod))
	w.Count.Replicas = count.Replicas
	w.least = count.Replicas - w.Extra()
	if e.manifest != nil {
		w.countAsWritten(e.manifest)
	}
	return w
}

func (p *planner) nodeRule(pod *kubeobject.Function) func(node string) bool {
	if pod == nil || len(p.nodes) == 0 {
		return nil
	}
	return func(name string) bool { return p.nodes[name] != nil && pod.RunsOn(p.nodes[name]) }
}

// parse also gives the function as a cluster has it, unless it is a stack's and is not for a cluster.
func (p *planner) parse(e entry) (*function.Function, *kubeobject.Function, error) {
	object := e.manifest.DeepCopy()
	if object == nil {
		e.deployment.Namespace = cmp.Or(e.deployment.Namespace, p.DefaultNamespace)
		f, err := function.Parse(e.deployment, p.Limits)
		if err != nil || p.imagined || p.Limits.OneMachine {
			return f, nil, err
		}
		object = &v1.SharePod{}
		if err := kubeobject.Store(object, f, f.First()); err != nil {
			return nil, nil, err
		}
	} else if replicas := object.Spec.Replicas; replicas != nil && *replicas < 0 {
		return nil, nil, errors.New("spec.replicas: it is negative; write 0 or more")
	}
	object.Namespace = cmp.Or(object.Namespace, p.DefaultNamespace)
	pod, err := kubeobject.Parse(object, p.Limits)
	if err != nil {
		return nil, nil, err
	}
	return pod.Function, pod, nil
}

// countAsWritten goes by spec.replicas, which the scaler raises to the minimum where it may.
func (w *wanted) countAsWritten(object *v1.SharePod) {
	replicas := kubeobject.DesiredOf(object).Replicas
	w.Autoscaled = kubeobject.Scaled(object)
	if w.Autoscaled && replicas > 0 {
		replicas = max(replicas, w.parsed.Scaling.Min)
	}
	w.Count.Replicas, w.least = replicas, replicas
}

func (p *planner) keep(w wanted) {
	i, twice := p.index[w.Ref]
	if !twice {
		p.index[w.Ref], p.wanted = len(p.wanted), append(p.wanted, w)
		return
	}
	p.warn(w.source, fmt.Sprintf("it replaces the function of that name at %s:%d", p.wanted[i].File, p.wanted[i].Line))
	w.Created = p.wanted[i].Created
	p.wanted[i] = w
}

// linkGroups reports what the API would refuse as errors, and what would be a group's conditions as warnings.
func (p *planner) linkGroups(written []declared) {
	p.groups = slices.Clone(p.Groups)
	sources := map[function.Ref]source{}
	for _, g := range written {
		g.Namespace = cmp.Or(g.Namespace, p.DefaultNamespace)
		if err := cmp.Or(function.CheckObjectName("metadata.name", g.Name), group.Check(g.FunctionGroup)); err != nil {
			p.fail(g.source, err)
			continue
		}
		ref := group.RefOf(&g.FunctionGroup)
		p.groups = slices.DeleteFunc(p.groups, func(other v1.FunctionGroup) bool { return group.RefOf(&other) == ref })
		p.groups, sources[ref] = append(p.groups, g.FunctionGroup), g.source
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
	for _, object := range groups.Objects(planned, statuses) {
		for _, condition := range object.Status.Conditions {
			if at, ours := sources[group.RefOf(&object)]; ours && condition.Message != "" {
				p.warn(at, condition.Message)
			}
		}
	}
}
