package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/cli/run"
	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// runOptions are the flags of "faas-slice run".
type runOptions struct {
	remoteOptions
	function  run.Options
	engine    string
	driver    driverOptions
	timeout   time.Duration
	onlyPrint bool
}

func newRun() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run MODEL [-- SERVER-ARGUMENTS...]",
		Short: "Serve a model, on a running provider or on one that it starts",
		Long: "Serve a model, on a running provider or on one that it starts. " +
			"MODEL is hf://ORG/REPO[@REVISION][/FILE], a URL, or a file or a folder.",
		Example: "  faas-slice run hf://bartowski/SmolLM2-135M-Instruct-GGUF\n  faas-slice run ./model.gguf -- --temp 0.2",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(args, cmd.ArgsLenAtDash()); err != nil {
				return err
			}
			if o.onlyPrint {
				return o.withTokenHint(run.Print(cmd.Context(), o.function, cmd.OutOrStdout(), cmd.ErrOrStderr()))
			}
			return o.withTokenHint(o.serve(cmd.Context(), cmd.OutOrStdout()))
		},
	}
	flags, f := cmd.Flags(), &o.function
	o.addAddressFlags(flags)
	o.driver.addFlags(flags)
	addTimeoutFlag(flags, &o.timeout)
	flags.StringVar(&f.Name, "name", "", "the function's name, and the model's under /v1 (default: from MODEL)")
	flags.StringVarP(&f.Namespace, "namespace", "n", "", "the function's namespace (default: the provider's)")
	flags.StringVar(&o.engine, "engine", "", "llama.cpp, vllm or sglang (default: by the weights' format)")
	flags.StringVar(&f.ContextLength, "context-length", "", "most tokens of one call (default: from the model)")
	flags.StringVar(&f.GPUCount, "gpu-count", "", "whole GPUs for each replica, or 0 for the CPU (default: what the model needs)")
	flags.StringVar(&f.Cache, "cache", "", "in a cluster, the claim that the weights are fetched to, as pvc://CLAIM")
	flags.BoolVar(&f.Replace, "replace", false, "replace a function of the same name that serves something else")
	flags.BoolVar(&f.ReplaceToken, "replace-token", false, "store $HF_TOKEN even where other functions use the secret hf-token")
	flags.BoolVar(&o.onlyPrint, "print", false, "print the stack.yml, and deploy nothing")
	return cmd
}

// complete takes the rest of the function from the arguments and the environment, and checks it. Dash is the number of
// arguments before --, or -1.
func (o *runOptions) complete(args []string, dash int) (err error) {
	f := &o.function
	if dash >= 0 {
		args, f.Args = args[:dash], args[dash:]
	}
	switch {
	case len(args) == 0:
		return errors.New("no model is named; write it like faas-slice run hf://ORG/REPO")
	case len(args) > 1:
		return fmt.Errorf("%.80q is a second model; serve several with faas-slice apply, and put a server's arguments after --", args[1])
	case o.timeout <= 0:
		return errNoTimeout
	}
	if o.engine != "" {
		if f.Engine, err = engine.Parse(o.engine); err != nil {
			return fmt.Errorf("--engine: %w", err)
		}
	}
	f.Endpoint = strings.TrimSpace(os.Getenv(function.EnvHubEndpoint))
	f.Token = strings.TrimSpace(os.Getenv(function.EnvHubToken))
	f.Model, err = run.ParseModel(args[0])
	if err != nil {
		return err
	}
	return f.Check()
}

// withTokenHint adds this command's own way to a refusal that tells the user to make the token's secret.
func (o *runOptions) withTokenHint(err error) error {
	if err == nil || o.function.Token != "" || !strings.Contains(err.Error(), "secret "+function.HubTokenSecret) {
		return err
	}
	return fmt.Errorf("%w; for faas-slice run, put the token in $%s", err, function.EnvHubToken)
}

// serve deploys the model. If it has to start a provider for that, it returns only when that provider ends.
func (o *runOptions) serve(ctx context.Context, out io.Writer) error {
	address, err := remote.ParseAddress(o.address())
	if err != nil {
		return err
	}
	queueOutput() // A reader that leaves, as head does, then no longer ends the command and its provider.
	if !run.IsVacant(ctx, address) {
		if o.driver.simulate != "" {
			fmt.Fprintf(out, "--simulate-gpus is not used, as it is for a provider that this command starts\n")
		}
		return o.deploy(ctx, out)
	}

	if o.stateDir == "" {
		if o.stateDir, err = remote.DefaultStateDir(); err != nil {
			return err
		}
	}
	provider, err := run.StartProvider(ctx, address.Host, o.stateDir, "--simulate-gpus", o.driver.simulate)
	if err != nil {
		return err
	}
	defer provider.Stop()
	fmt.Fprintf(out, "no provider was running at %s, so one has been started; its log is %s\n", address, provider.LogFile)
	if err := o.deploy(ctx, out); err != nil {
		return provider.Explain(err)
	}
	fmt.Fprintln(out, "\nserving until Ctrl-C")
	return provider.Serve(ctx)
}

func (o *runOptions) deploy(ctx context.Context, out io.Writer) error {
	provider, err := o.connect()
	if err != nil {
		return err
	}
	return run.Deploy(ctx, provider, o.function, o.timeout, out)
}
