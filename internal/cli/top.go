package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/faas-slice/faas-slice/internal/cli/top"
	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/model/overview"
)

func newTop() *cobra.Command {
	var (
		o    remoteOptions
		once bool
	)
	cmd := &cobra.Command{
		Use:   "top [FUNCTION]",
		Short: "Show the GPUs, functions and replicas of a provider, live",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			t := top.Top{Source: o.address(), Out: os.Stdout, Screen: func() view.Screen { return view.ScreenOf(os.Stdout) }}
			// The password is looked up for each request, so that a new "faas-cli login" takes effect while top is
			// running.
			t.Fetch = func(ctx context.Context) (overview.Fleet, error) {
				client, err := o.connect()
				if err != nil {
					return overview.Fleet{}, err
				}
				return client.Live(ctx, strings.Join(args, ""))
			}
			switch {
			case o.json:
				fleet, err := t.Fetch(cmd.Context())
				if err != nil {
					return err
				}
				return printJSON(os.Stdout, fleet)
			case once || t.Screen() == view.Screen{}:
				return t.Once(cmd.Context())
			}
			return t.Watch(cmd.Context())
		},
	}
	o.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&once, "once", false,
		"print all of it once, as plain text; the default where the output is no terminal")
	return cmd
}
