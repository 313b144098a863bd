package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/cli/stackfile"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
)

// Options say how far a provider is made to match a stack.
type Options struct {
	// Prune removes the functions that the stack has applied earlier, and no longer has.
	Prune bool
	// Redeploy also deploys the functions that have not changed, as faas-cli does.
	Redeploy bool
}

// action is what happens to one function.
type action int

const (
	keep action = iota
	// adopt changes only the name of the stack that the function belongs to.
	adopt
	create
	update
	remove
)

// change is what happens to one function, and why.
type change struct {
	wanted
	ref    function.Ref
	action action
	// deployed is nil for a function that is new.
	deployed    *overview.Function
	differences []Difference
	// stored is the deployment as the provider will have it, with its defaults.
	stored       types.FunctionDeployment
	dependencies []string
}

// Changes are what it takes to make a provider match a stack. All of them have been checked.
type Changes struct {
	provider *remote.Client
	fleet    overview.Fleet
	// functions has the stack's functions in the order in which they are written, and byRef the same by name.
	functions []*change
	byRef     map[function.Ref]*change
	// leftover has the functions that the stack has applied earlier and no longer has.
	leftover      []*change
	newNamespaces []string
	problems      stackfile.Problems
}

// Prepare compares a stack with what a provider has, and checks each change. It changes nothing.
func Prepare(ctx context.Context, provider *remote.Client, stack *Stack, o Options) (*Changes, error) {
	fleet, err := provider.Fleet(ctx, "")
	if err != nil {
		return nil, err
	}
	c := &Changes{provider: provider, fleet: fleet, byRef: map[function.Ref]*change{}}
	c.compare(stack, o)
	if len(stack.Warnings) > 0 && len(c.removed()) > 0 {
		c.problems.Fail(stackfile.Source{}, fmt.Errorf("--prune would remove %s, which may be in a part of the file that is ignored; "+
			"mend what the warnings name first", c.name(c.removed()[0].ref)))
	}
	if err := c.checkEach(ctx); err != nil {
		return nil, err
	}
	if len(c.problems.Errors) == 0 {
		c.checkModelNames()
		c.checkDependencies()
	}
	return c, refuse(c.problems.Errors)
}

// compare decides the action for each function of the stack, and for those that it no longer has.
func (c *Changes) compare(stack *Stack, o Options) {
	for _, w := range stack.functions {
		w.deployment = function.AsWritten(w.deployment)
		w.deployment.Namespace = cmp.Or(w.deployment.Namespace, c.fleet.DefaultNamespace)
		ref := function.Ref{Name: w.deployment.Service, Namespace: w.deployment.Namespace}
		if earlier := c.byRef[ref]; earlier != nil {
			c.problems.Warn(w.Source, fmt.Sprintf("it replaces the function of that name at %s:%d", earlier.File, earlier.Line))
			earlier.wanted = w
			continue
		}
		c.byRef[ref] = &change{wanted: w, ref: ref, action: create}
		c.functions = append(c.functions, c.byRef[ref])
		if !slices.Contains(c.fleet.Namespaces, ref.Namespace) && !slices.Contains(c.newNamespaces, ref.Namespace) {
			c.newNamespaces = append(c.newNamespaces, ref.Namespace)
		}
	}
	for i := range c.fleet.Functions {
		deployed := &c.fleet.Functions[i]
		owner := StackOf(deployed.Deployment)
		// A temporary copy has its original's annotations.
		isOurs := owner != "" && slices.Contains(stack.names, owner) && function.Expiry(deployed.Deployment.Annotations).IsZero()
		if f := c.byRef[deployed.Ref()]; f != nil {
			f.compareWith(deployed, o)
		} else if isOurs {
			f := &change{ref: deployed.Ref(), deployed: deployed}
			if o.Prune {
				f.action = remove
			}
			c.leftover = append(c.leftover, f)
		}
	}
}

func (f *change) compareWith(deployed *overview.Function, o Options) {
	f.deployed, f.stored = deployed, deployed.Deployment
	f.differences = Diff(deployed.Deployment, f.deployment)
	switch {
	case len(f.differences) > 0 || o.Redeploy:
		f.action = update
	case f.stackName != "" && f.stackName != StackOf(deployed.Deployment):
		f.action = adopt
	default:
		f.action = keep
	}
	// Another spelling of the same image would replace the replicas.
	if written := function.AsWritten(deployed.Deployment); imageOf(written) == imageOf(f.deployment) {
		f.deployment.Image = written.Image
	}
}

func (c *Changes) removed() []*change {
	return slices.DeleteFunc(slices.Clone(c.leftover), func(f *change) bool { return f.action != remove })
}

// withStackName returns the deployment to send, whose maps are its own.
func (f *change) withStackName() types.FunctionDeployment {
	d := function.AsWritten(f.deployment)
	delete(*d.Annotations, function.KeyStack)
	if f.stackName != "" {
		(*d.Annotations)[function.KeyStack] = f.stackName
	}
	return d
}

// Warnings are those that the comparison has added to the stack's own.
func (c *Changes) Warnings() []stackfile.Problem { return c.problems.Warnings }

// Stored returns the deployment of the stack's first function as the provider will have it, with its defaults.
func (c *Changes) Stored() types.FunctionDeployment { return c.functions[0].stored }
