package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/cli/apply"
	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/cli/stackfile"
)

// stackOptions are the flags that "faas-slice apply" and "faas-slice local" share.
type stackOptions struct {
	apply.Options
	files   []string
	name    string
	timeout time.Duration
	// dryRun and noWait end the command early. Only "faas-slice apply" has flags for them.
	dryRun, noWait bool
}

func (o *stackOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&o.files, "file", "f", nil, "a stack.yml to apply; - is standard input")
	flags.BoolVar(&o.Prune, "prune", false, "remove the functions that this stack has applied earlier and no longer has")
	flags.StringVar(&o.name, "stack", "", "the name by which --prune knows the stack (default: the host's name and each file's path)")
	addTimeoutFlag(flags, &o.timeout)
}

func addTimeoutFlag(flags *pflag.FlagSet, timeout *time.Duration) {
	flags.DurationVar(timeout, "timeout", apply.DefaultTimeout,
		"how long to wait for functions to become ready, counted from when a download last got further")
}

var errNoTimeout = errors.New("--timeout must be more than 0")

// read checks the flags and reads the files. It prints the files' warnings.
func (o *stackOptions) read(stdin io.Reader, warnings io.Writer) (*apply.Stack, error) {
	if o.timeout <= 0 {
		return nil, errNoTimeout
	}
	stack, err := apply.Read(o.files, o.name, stdin)
	printWarnings(warnings, stack.Warnings)
	if err == nil && o.Prune {
		err = stack.CanPrune()
	}
	return stack, err
}

func printWarnings(w io.Writer, warnings []stackfile.Problem) {
	(&stackfile.Problems{Warnings: warnings}).WriteProblems(w)
}

// applyTo makes a provider match the stack, and waits until its functions are ready.
func (o *stackOptions) applyTo(ctx context.Context, provider *remote.Client, stack *apply.Stack, out, warnings io.Writer) error {
	changes, err := apply.Prepare(ctx, provider, stack, o.Options)
	if err != nil {
		return err
	}
	printWarnings(warnings, changes.Warnings())
	changes.Print(out)
	if o.dryRun {
		fmt.Fprintf(out, "nothing was changed at %s, as this is a dry run\n", provider.URL)
		return nil
	}
	err = changes.Write(ctx)
	if err == nil && !o.noWait {
		err = changes.Wait(ctx, o.timeout, apply.NewProgress(out))
	}
	if err == nil {
		fmt.Fprintln(out, changes.Summary())
	}
	return err
}

func newApply() *cobra.Command {
	var (
		o  stackOptions
		to remoteOptions
	)
	cmd := &cobra.Command{
		Use:   "apply -f FILE...",
		Short: "Make a provider match a stack, and leave alone what has not changed",
		Long: "Make a provider match a stack, and leave alone what has not changed. It prints the changes, " +
			"and waits until the functions are ready. If anything in the files is invalid, it changes nothing.",
		RunE: func(cmd *cobra.Command, args []string) error {
			o.files = append(o.files, args...)
			if len(o.files) == 0 {
				return errors.New("no file is named; write -f stack.yml")
			}
			stack, err := o.read(cmd.InOrStdin(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if err := to.followStack(stack.Gateways); err != nil {
				return err
			}
			provider, err := to.connect()
			if err != nil {
				return err
			}
			queueOutput() // A reader that leaves, as head does, then no longer ends the command between two changes.
			return o.applyTo(cmd.Context(), provider, stack, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	o.addFlags(flags)
	to.addAddressFlags(flags)
	flags.BoolVar(&o.dryRun, "dry-run", false, "check and print the changes, and make none")
	flags.BoolVar(&o.noWait, "no-wait", false, "exit once the changes are made")
	flags.BoolVar(&o.Redeploy, "redeploy", false,
		"also deploy what has not changed, as faas-cli does, for new code under an old tag or a model's newest revision")
	return cmd
}

// followStack takes the provider's address from the stack files as faas-cli does, unless --gateway gives one.
func (o *remoteOptions) followStack(gateways []stackfile.Gateway) error {
	if o.gateway != "" || len(gateways) == 0 {
		return nil
	}
	first := gateways[0]
	for _, g := range gateways {
		if !stackfile.SameGateway(g.Address, first.Address) {
			return fmt.Errorf("provider.gateway: %s has %.200q, and %s has %.200q; choose with --gateway",
				first.File, first.Address, g.File, g.Address)
		}
	}
	// A file alone must not send this machine's password elsewhere.
	if address, err := remote.ParseAddress(first.Address); o.stateDir != "" && err == nil && !remote.IsLoopback(address) {
		return fmt.Errorf("provider.gateway: %s has %.200q, and --state-dir is for a provider on this machine; choose with --gateway",
			first.File, first.Address)
	}
	o.gateway = first.Address
	return nil
}
