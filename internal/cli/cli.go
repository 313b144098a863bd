// Package cli is the command line of faas-slice. It defines the commands and their flags, and wires the other packages
// together. Its subpackages hold the logic that only one or a few commands use.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/internal/cli/upgrade"
	"github.com/faas-slice/faas-slice/internal/sys/version"
)

// Main runs the command that the process was given, and returns its exit code.
func Main() int {
	ctx, stop := untilSignal(context.Background())
	defer stop()
	defer flushOutput()
	if err := newRoot().ExecuteContext(ctx); err != nil {
		printError(err)
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "faas-slice",
		Short:         "An OpenFaaS provider that runs each replica on a slice of a GPU",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.AddCommand(newVersion())
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(newRun(), newApply(), newDemo(), newSample(), newLocal(), newServe(), newAgent(), newMPS(), newSimulate(),
		newTop(), newPlan(), newProfile(), newDoctor(), newDoctorTenant(), newReservation(), newWeights(), newFetchWeights(),
		newRemoveWeights(), newKey())
	return root
}

// explainFlagError says where help is, and words a number's error without the name of Go's parser.
func explainFlagError(cmd *cobra.Command, err error) error {
	invalid, isInvalid := errors.AsType[*pflag.InvalidValueError](err)
	if number, isNumber := errors.AsType[*strconv.NumError](err); isInvalid && isNumber && number.Func == "ParseInt" {
		err = fmt.Errorf("--%s: %.80q is not a whole number in range; write it in digits alone, like 100000",
			invalid.GetFlag().Name, invalid.GetValue())
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// untilSignal returns a context that ends on SIGINT or SIGTERM, and also on SIGHUP unless the process runs under nohup.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	if upgrade.UnderNohup {
		return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	}
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
