package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"
	"golang.org/x/sync/errgroup"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/cli/stackfile"
	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// checksAtOnce is how many functions the provider is asked about at once. Each may make it ask a hub.
const checksAtOnce = 4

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

// checkEach has the provider check each function that is to be deployed. It returns an error only if the provider fails.
func (c *Changes) checkEach(ctx context.Context) error {
	errs := make([]error, len(c.functions))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, f := range c.functions {
		checks.Go(func() error {
			errs[i] = c.check(ctx, f)
			if _, refused := errors.AsType[*refusal.Error](errs[i]); !refused {
				return errs[i]
			}
			return nil
		})
	}
	if err := checks.Wait(); err != nil {
		return err
	}
	for i, err := range errs {
		if err != nil {
			c.problems.Fail(c.functions[i].Source, err)
		}
	}
	return nil
}

func (c *Changes) check(ctx context.Context, f *change) (err error) {
	f.dependencies, err = function.DependenciesOf(f.deployment)
	if err != nil || f.action != create && f.action != update {
		return err
	}
	d := f.withStackName()
	if slices.Contains(c.newNamespaces, d.Namespace) {
		if err := function.CheckName("namespace", d.Namespace); err != nil {
			return err
		}
		if len(d.Secrets) > 0 {
			return refusal.Invalid("secrets: the namespace %s does not exist yet, so it has none; create it and the secrets first", d.Namespace)
		}
		// The provider checks a function only in a namespace that exists.
		d.Namespace = c.fleet.DefaultNamespace
		delete(*d.Annotations, function.KeyCalls)
	}
	reply, err := c.provider.Deploy(ctx, http.MethodPost, "/system/check", d)
	// The namespace exists and a hub's refusal is a 400, so only the route itself can be missing.
	if refusal.Status(err) == http.StatusNotFound {
		return fmt.Errorf("the provider at %s is older than this command; upgrade it, or deploy with faas-cli", c.provider.URL)
	} else if err != nil {
		return err
	}
	f.stored = types.FunctionDeployment{}
	return json.Unmarshal(reply, &f.stored)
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

// others lists the deployed functions that stay, and that the stack does not have.
func (c *Changes) others() []overview.Function {
	removed := map[function.Ref]bool{}
	for _, f := range c.removed() {
		removed[f.ref] = true
	}
	return slices.DeleteFunc(slices.Clone(c.fleet.Functions), func(f overview.Function) bool {
		return c.byRef[f.Ref()] != nil || removed[f.Ref()]
	})
}

// checkModelNames refuses a deploy that would leave two functions with one OpenAI name.
func (c *Changes) checkModelNames() {
	owners := map[string]function.Ref{}
	for _, f := range c.others() {
		owners[modelNameOf(f.Deployment)] = f.Ref()
	}
	isKept := func(f *change) bool {
		return f.deployed != nil && modelNameOf(f.deployed.Deployment) == modelNameOf(f.stored)
	}
	for _, f := range c.functions {
		if isKept(f) {
			owners[modelNameOf(f.stored)] = f.ref
		}
	}
	for _, f := range c.functions {
		name := modelNameOf(f.stored)
		owner, taken := owners[name]
		if name == "" || isKept(f) || !taken {
			owners[name] = cmp.Or(owner, f.ref)
			continue
		}
		err := function.ModelName{Model: name, By: owner}.Taken()
		if slices.ContainsFunc(c.leftover, func(old *change) bool { return old.ref == owner }) {
			err = fmt.Errorf("%w, which --prune does", err)
		}
		c.problems.Fail(f.Source, err)
	}
}

func modelNameOf(d types.FunctionDeployment) string {
	return function.ModelNameOf(function.Ref{}, d.Annotations, time.Time{}).Model
}

// checkDependencies refuses a deploy that would leave a cycle of functions that call each other.
func (c *Changes) checkDependencies() {
	calls := group.Calls{}
	add := func(ref function.Ref, dependencies []string) {
		if len(dependencies) > 0 {
			calls[ref] = dependencies
		}
	}
	for _, f := range c.others() {
		dependencies, _ := function.DependenciesOf(f.Deployment) // A function whose list is invalid depends on nothing.
		add(f.Ref(), dependencies)
	}
	for _, f := range c.functions {
		add(f.ref, f.dependencies)
	}
	groups := group.Resolve(c.fleet.Groups, calls)
	for _, f := range c.functions {
		if err := groups.CheckCalls(&function.Function{Ref: f.ref, Dependencies: f.dependencies}); err != nil {
			c.problems.Fail(f.Source, err)
		}
	}
}

// Warnings are those that the comparison has added to the stack's own.
func (c *Changes) Warnings() []stackfile.Problem { return c.problems.Warnings }

// Stored returns the deployment of the stack's first function as the provider will have it, with its defaults.
func (c *Changes) Stored() types.FunctionDeployment { return c.functions[0].stored }

// Print prints a line for each function, that says what is to happen to it.
func (c *Changes) Print(w io.Writer) {
	for _, namespace := range c.newNamespaces {
		fmt.Fprintf(w, "namespace %s: create\n", namespace)
	}
	for _, f := range c.functions {
		fmt.Fprintln(w, plain.Text(c.name(f.ref)+": "+f.describe()))
	}
	for _, f := range c.leftover {
		what := "remove"
		if f.action == keep {
			what = "no longer in the stack; --prune removes it"
		}
		fmt.Fprintln(w, plain.Text(c.name(f.ref)+": "+what))
	}
}

func (f *change) describe() string {
	if f.action == create {
		return "create"
	}
	text := "unchanged"
	if f.action == update {
		var keys []string
		for _, d := range f.differences {
			keys = append(keys, d.String())
		}
		text = "update " + cmp.Or(strings.Join(keys, ", "), "with the same keys")
	}
	switch owner := StackOf(f.deployed.Deployment); {
	case f.action == keep || owner == f.stackName:
		return text
	case owner == "":
		return text + "; it joins this stack"
	default:
		return text + "; it leaves the stack " + owner
	}
}

// name leaves out the default namespace.
func (c *Changes) name(ref function.Ref) string {
	return strings.TrimSuffix(ref.String(), "."+c.fleet.DefaultNamespace)
}
