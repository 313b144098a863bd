package run

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/cli/apply"
	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// deployer has the state of one call of Deploy.
type deployer struct {
	Options
	provider *remote.Client
	out      io.Writer
	fleet    overview.Fleet
	ref      function.Ref
	// existing is the function that has the name already, as it was written, or nil.
	existing *types.FunctionDeployment
	// isInvalid says that the provider no longer accepts the existing function, as when its GPUs are gone.
	isInvalid bool
}

// Deploy makes a provider serve the model, waits until it does, and prints how to call it.
func Deploy(ctx context.Context, provider *remote.Client, o Options, timeout time.Duration, out io.Writer) error {
	fleet, err := provider.Fleet(ctx, "")
	if err != nil {
		return err
	}
	o.Namespace = cmp.Or(o.Namespace, fleet.DefaultNamespace)
	r := deployer{Options: o, provider: provider, out: out, fleet: fleet}
	d, err := r.complete(ctx)
	if err != nil {
		return err
	}
	// Only a deploy works the defaults out again, for the model's newest revision and the GPUs that there are now.
	changes, err := apply.Prepare(ctx, provider, apply.Of(d), apply.Options{Redeploy: o.Replace || r.isInvalid})
	if err != nil {
		return err
	}
	r.describe(changes.Stored())
	changes.Print(out)
	if err := changes.Write(ctx); err != nil {
		return err
	}
	if err := changes.Wait(ctx, timeout, apply.NewProgress(out)); err != nil {
		return r.undoCreate(ctx, err)
	}
	return printCall(ctx, out, provider, changes.Stored())
}

// undoCreate removes a function that this command has created and that has failed, and returns the failure. It would
// otherwise be started again with every later provider. After Ctrl-C the function stays, so that its download goes on.
func (r *deployer) undoCreate(ctx context.Context, failure error) error {
	if r.existing != nil || ctx.Err() != nil {
		return failure
	}
	request := types.DeleteFunctionRequest{FunctionName: r.ref.Name, Namespace: r.ref.Namespace}
	if _, err := r.provider.Do(ctx, http.MethodDelete, "/system/functions", request); err != nil {
		return fmt.Errorf("%w\nThe function could not be removed again: %w", failure, err)
	}
	return fmt.Errorf("%w\nThe function has been removed again. Fetched weights stay until \"faas-slice weights --prune\"", failure)
}

// complete returns the function to deploy, with all that depends on the provider. It stores the token.
func (r *deployer) complete(ctx context.Context) (d types.FunctionDeployment, err error) {
	r.ref = function.Ref{Name: r.deployment().Service, Namespace: r.Namespace}
	if f, found := r.fleet.Function(r.ref); found {
		r.existing, r.isInvalid = new(function.AsWritten(f.Deployment)), f.State == function.Invalid
	}
	if err := r.fitProvider(); err != nil {
		return d, err
	}
	if r.isSameModel() {
		// A second run changes nothing and asks no hub, even in a shell with another PATH, or without the two variables.
		earlier, _ := engine.Parse((*r.existing.Annotations)[function.KeyEngine]) // It is nil for a function with no engine.
		r.Engine = cmp.Or(r.Engine, earlier)
		r.keepHub()
	}
	passesToken := r.Token != "" && r.Model.isOnHub()
	if passesToken && !slices.Contains(r.secrets, function.HubTokenSecret) {
		r.secrets = append(r.secrets, function.HubTokenSecret)
	}
	if err := r.checkReplaceable(r.deployment()); err != nil {
		return d, err
	}
	if passesToken {
		if err := r.storeToken(ctx); err != nil {
			return d, err
		}
	}
	if r.Engine == nil {
		format, err := r.findFormat(ctx, r.deployment())
		if err != nil {
			return d, err
		}
		r.Engine, err = pickEngine(format)
		return r.deployment(), err
	}
	return r.deployment(), nil
}

// fitProvider refuses what the provider cannot do with the flags that were given, and asks a cluster with no GPU for the CPU.
// One machine with no GPU uses the CPU by itself.
func (r *deployer) fitProvider() error {
	switch {
	case !slices.Contains(r.fleet.Namespaces, r.Namespace):
		return fmt.Errorf("--namespace: %s is not one of the provider's, which are %s", r.Namespace,
			weights.ListNames(r.fleet.Namespaces))
	case r.fleet.Limits.OneMachine:
		return nil
	case r.Model.Source == nil:
		return fmt.Errorf("%s is a cluster, which cannot read this machine's files; name the model as hf://ORG/REPO or by a URL", r.provider.URL)
	case r.Cache == "":
		return fmt.Errorf("%s is a cluster, which fetches weights to a PersistentVolumeClaim; name one with --cache pvc://CLAIM", r.provider.URL)
	case len(r.fleet.GPUs) == 0 && r.GPUCount == "":
		r.GPUCount = "0"
		fmt.Fprintln(r.out, "the cluster has no GPU, so the model runs on the CPU")
	}
	return nil
}

func (r *deployer) isSameModel() bool {
	return r.existing != nil && strings.TrimSpace((*r.existing.Annotations)[function.KeyModel]) == r.Model.Text
}

// ownKeys are the keys of a function that the command's flags and variables decide, as apply.Diff names them.
var ownKeys = []string{
	"annotations." + function.KeyEngine, "annotations." + function.KeyContextLength, "annotations." + slice.KeyCount,
	"annotations." + function.KeyCache, "annotations." + function.KeyArgs, "environment." + function.EnvHubEndpoint, "secrets",
}

// checkReplaceable refuses to change a function of the same name, unless an earlier run of the same model could have made it.
func (r *deployer) checkReplaceable(d types.FunctionDeployment) error {
	if r.existing == nil || r.Replace {
		return nil
	}
	differences := apply.Diff(*r.existing, d)
	foreign := slices.IndexFunc(differences, func(d apply.Difference) bool { return !slices.Contains(ownKeys, d.Key) })
	var why string
	switch model, _, _ := strings.Cut((*r.existing.Annotations)[function.KeyModel], "?"); {
	case !r.isSameModel():
		why = "serves " + cmp.Or(model, "something else")
	case foreign >= 0:
		why = "has been given " + differences[foreign].Key + ", which it would lose"
	case len(differences) > 0 && apply.StackOf(*r.existing) != "":
		why = "has other settings from the stack " + apply.StackOf(*r.existing)
	default:
		return nil
	}
	return fmt.Errorf("the function %s exists and %s; choose another --name, or add --replace", r.ref.Name, plain.Text(why))
}

// findFormat finds out the weights' format. It has the provider ask the hub, since the provider's network, mirror and token
// are those that will fetch the weights.
func (r *deployer) findFormat(ctx context.Context, d types.FunctionDeployment) (weights.Format, error) {
	if r.Model.Source == nil {
		manifest, err := r.listFolder()
		return manifest.Format, err
	}
	// With no engine, a deployment needs an image and cannot have a context length. Nothing is stored.
	d.Image, d.Annotations = "unused", &map[string]string{function.KeyModel: r.Model.Text}
	reply, err := r.provider.Deploy(ctx, http.MethodPost, "/system/defaults", d)
	if err != nil {
		return "", err
	}
	if err := json.Unmarshal(reply, &d); err != nil {
		return "", err
	}
	defaults := function.DefaultsOf(d.Annotations)
	if defaults == nil || defaults.Weights == nil {
		return "", fmt.Errorf("the provider at %s has not looked the model up; upgrade it", r.provider.URL)
	}
	return defaults.Weights.Format, nil
}
