package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/openfaas/faas-provider/types"
	"golang.org/x/sync/errgroup"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// checksAtOnce is how many functions the provider is asked about at once. Each may make it ask a hub.
const checksAtOnce = 4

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
		for _, name := range modelNamesOf(f.Deployment) {
			owners[name.Model] = f.Ref()
		}
	}
	isKept := func(f *change, name function.ModelName) bool {
		return f.deployed != nil && hasModelName(f.deployed.Deployment, name.Model)
	}
	for _, f := range c.functions {
		for _, name := range modelNamesOf(f.stored) {
			if isKept(f, name) {
				owners[name.Model] = f.ref
			}
		}
	}
	for _, f := range c.functions {
		for _, name := range modelNamesOf(f.stored) {
			owner, taken := owners[name.Model]
			if isKept(f, name) || !taken {
				owners[name.Model] = cmp.Or(owner, f.ref)
				continue
			}
			err := name.TakenBy(owner)
			if slices.ContainsFunc(c.leftover, func(old *change) bool { return old.ref == owner }) {
				err = fmt.Errorf("%w, which --prune does", err)
			}
			c.problems.Fail(f.Source, err)
		}
	}
}

func modelNamesOf(d types.FunctionDeployment) []function.ModelName {
	return function.ModelNamesOf(function.Ref{}, d.Annotations, time.Time{})
}

func hasModelName(d types.FunctionDeployment, model string) bool {
	return slices.ContainsFunc(modelNamesOf(d), func(name function.ModelName) bool { return name.Model == model })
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
