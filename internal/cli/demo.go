package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/faas-slice/faas-slice/internal/cli/demo"
	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/gpu"
)

func newDemo() *cobra.Command {
	o := localOptions{serverOptions: defaultServerOptions(localAddress)}
	show := demo.Demo{Out: os.Stdout, Screen: func() view.Screen { return view.ScreenOf(os.Stdout) }}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run sample functions on GPU slices, and watch their calls being routed",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if show.For < 0 {
				return errors.New("--for must not be negative")
			}
			if o.driver.simulate == "" {
				if show.Fallback = checkRealGPUs(); show.Fallback != nil {
					o.driver.simulate = demo.SimulatedGPUs
				}
			}
			return runDemo(cmd.Context(), &o, &show, !cmd.Flags().Changed("listen"))
		},
	}
	cmd.Flags().DurationVar(&show.For, "for", 0, "end after this long (default: at Ctrl-C)")
	cmd.Flags().StringVar(&o.listen, "listen", o.listen, "address to serve on; where the default is taken, a free port")
	o.driver.addFlags(cmd.Flags())
	return cmd
}

func checkRealGPUs() error {
	driver, err := gpu.Open()
	if err != nil {
		return errors.New("no NVIDIA driver was found")
	}
	if inventory, err := driver.Inventory(""); err != nil || len(inventory.GPUs) == 0 {
		return errors.New("this machine has no usable GPU")
	}
	if driver.Control == nil {
		return errors.New("MPS is not installed")
	}
	return nil
}

func runDemo(ctx context.Context, o *localOptions, show *demo.Demo, anyPort bool) (err error) {
	// With a handler, a closed pipe (demo | head) is an error from Write, and the clean-up still runs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if o.stateDir, err = os.MkdirTemp("", "faas-slice-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(o.stateDir)
	quiet := slog.New(slog.DiscardHandler)
	running, err := o.start(ctx, quiet)
	if anyPort && errors.Is(err, syscall.EADDRINUSE) {
		o.listen = "127.0.0.1:0"
		running, err = o.start(ctx, quiet)
	}
	if err != nil {
		return err
	}
	defer running.close()

	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- running.serve(serving) }()
	show.URL, show.State, show.Provider = running.url(), running.state, running.provider
	if err = show.Run(ctx); errors.Is(err, syscall.EPIPE) {
		err = nil
	}
	stop()
	return errors.Join(err, <-served)
}

func newSample() *cobra.Command {
	return &cobra.Command{
		Use:    demo.SampleCommand + " TIME",
		Short:  "Serve one replica of a sample function",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			work, err := time.ParseDuration(args[0])
			if err != nil {
				return err
			}
			return demo.ServeSample(cmd.Context(), work)
		},
	}
}
