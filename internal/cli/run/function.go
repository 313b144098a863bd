package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/cli/stackfile"
	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
	"github.com/faas-slice/faas-slice/internal/weights/folder"
	"github.com/faas-slice/faas-slice/internal/weights/hub"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Options describe the function to make. All but Model may be left empty.
type Options struct {
	Model           Model
	Name, Namespace string
	Engine          *engine.Engine
	// ContextLength, GPUCount and Cache are the values of their annotations.
	ContextLength, GPUCount, Cache string
	// Args are further arguments for the server.
	Args []string
	// Endpoint and Token are the user's HF_ENDPOINT and HF_TOKEN.
	Endpoint, Token string
	// Replace deploys over a function of the same name, whatever that is. ReplaceToken overwrites a token that others use.
	Replace, ReplaceToken bool

	secrets []string
}

// deployment returns the function as a user would write it, but for the engine if that is still to be picked.
func (o *Options) deployment() types.FunctionDeployment {
	annotations := map[string]string{}
	set := func(key, value string) {
		if value != "" {
			annotations[key] = value
		}
	}
	set(function.KeyModel, o.Model.Text)
	set(function.KeyContextLength, o.ContextLength)
	set(slice.KeyCount, o.GPUCount)
	set(function.KeyCache, o.Cache)
	if o.Engine != nil {
		set(function.KeyEngine, o.Engine.Name)
	}
	var args []string
	for _, arg := range o.Args {
		args = append(args, strings.ReplaceAll(arg, "$", "$$")) // The user's shell has done all the expanding that is wanted.
	}
	set(function.KeyArgs, shellquote.Join(args...))

	d := types.FunctionDeployment{
		Service: cmp.Or(o.Name, o.Model.FunctionName()), Namespace: o.Namespace, Annotations: &annotations, Secrets: o.secrets,
	}
	if o.Model.isOnHub() && o.Endpoint != "" {
		d.EnvVars = map[string]string{function.EnvHubEndpoint: o.Endpoint}
	}
	return d
}

// Check makes the checks that need neither a provider nor a hub.
func (o *Options) Check() error {
	d := o.deployment()
	err := cmp.Or(function.CheckName("--name", d.Service), function.CheckName("--namespace", cmp.Or(o.Namespace, function.DefaultNamespace)))
	if err == nil {
		_, err = function.ReadWritten(d)
	}
	if err == nil && o.Model.Source == nil {
		_, err = o.listFolder()
	}
	return err
}

func (o *Options) format() weights.Format {
	if o.Engine == nil {
		return ""
	}
	return o.Engine.Format
}

func (o *Options) listFolder() (weights.Manifest, error) {
	manifest, _, err := folder.Resolve(o.Model.Path, o.format())
	if err != nil {
		err = fmt.Errorf("%s: %w", plain.Text(o.Model.Path), err)
	}
	return manifest, err
}

// pickEngine returns the engine for a format: the first whose program is on PATH, or else the first.
func pickEngine(format weights.Format) (*engine.Engine, error) {
	engines := engine.For(format)
	if len(engines) == 0 {
		return nil, fmt.Errorf("the model has neither a GGUF file nor safetensors with a config.json, so no engine serves it; "+
			"name a repository that has, or write a stack with %s and a server of your own", function.KeyModel)
	}
	for _, e := range engines {
		if _, err := exec.LookPath(e.Program); err == nil {
			return e, nil
		}
	}
	return engines[0], nil
}

// Print writes the function's stack.yml to out, and remarks to notes. It asks the hub for the weights' format, and no provider.
func Print(ctx context.Context, o Options, out, notes io.Writer) error {
	manifest, needsToken, err := o.lookUp(ctx)
	if hub.MayPass(err) && o.Engine != nil {
		fmt.Fprintln(notes, "warning: the model is not checked:", err)
	} else if err != nil {
		return err
	}
	if o.Engine == nil {
		if o.Engine, err = pickEngine(manifest.Format); err != nil {
			return err
		}
	}
	if needsToken {
		o.secrets = []string{function.HubTokenSecret}
		fmt.Fprintf(notes, "the model needs your token, so the provider must have that as the secret %s\n", function.HubTokenSecret)
	}
	if len(manifest.Others) > 0 {
		fmt.Fprintln(notes, plain.Text(fmt.Sprintf("it serves %s; for one of %s, add that to the model's name",
			manifest.Main, weights.ListNames(manifest.Others))))
	}
	return stackfile.Write(out, o.deployment())
}

// lookUp lists the model's files from this machine. It tries without the token first, so that the stack of a public model
// needs no secret.
func (o *Options) lookUp(ctx context.Context) (manifest weights.Manifest, needsToken bool, err error) {
	if o.Model.Source == nil {
		manifest, err = o.listFolder()
		return manifest, false, err
	}
	client := hub.Client{Endpoint: hub.Endpoint(o.Endpoint)}
	manifest, err = client.Resolve(ctx, *o.Model.Source, o.format())
	if err != nil && !hub.MayPass(err) && o.Model.isOnHub() && o.Token != "" {
		client.Token, needsToken = o.Token, true
		manifest, err = client.Resolve(ctx, *o.Model.Source, o.format())
	}
	return manifest, needsToken, err
}
