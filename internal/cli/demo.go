package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/cli/demo"
	"github.com/faas-slice/faas-slice/internal/cli/upgrade"
	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/gpu"
)

func newDemo() *cobra.Command {
	o := localOptions{serverOptions: defaultServerOptions(localAddress)}
	run := demo.Demo{Out: queuedStdout, Screen: func() view.Screen { return view.ScreenOf(os.Stdout) }}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run sample functions on GPU slices, and watch their calls being routed",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if run.For < 0 {
				return errors.New("--for must not be negative")
			}
			if run.Models {
				o.driver.simulate = cmp.Or(o.driver.simulate, demo.ModelsGPU)
				o.parkMemory = demo.ModelsParkMemory
			}
			if o.driver.simulate == "" {
				run.Fallback = checkRealGPUs()
				if run.Fallback != nil {
					o.driver.simulate = demo.SimulatedGPUs
				}
			}
			return runDemo(cmd.Context(), &o, &run, !cmd.Flags().Changed("listen"))
		},
	}
	cmd.Flags().DurationVar(&run.For, "for", 0, "end after this long (default: at Ctrl-C)")
	cmd.Flags().BoolVar(&run.Models, "models", false, "show thirty models taking turns on one simulated GPU")
	cmd.Flags().StringVar(&o.listen, "listen", o.listen, "address to serve on; where the default is taken, a free port")
	o.driver.addFlags(cmd.Flags())
	return cmd
}

// checkRealGPUs returns why the demo cannot use this machine's GPUs, or nil if it can.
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

// runDemo starts a local provider in a temporary state directory, and runs the demo against it. If anyPort is set and
// the listen address is taken, the provider listens on a free port.
func runDemo(ctx context.Context, o *localOptions, run *demo.Demo, anyPort bool) (err error) {
	queueOutput() // A closed pipe ("demo | head") is then an error from Write, so that the clean-up still runs.
	o.stateDir, err = os.MkdirTemp("", "faas-slice-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(o.stateDir)
	discardLog := slog.New(slog.DiscardHandler)
	// The demo is never upgraded, so it is its own keeper.
	g := &upgrade.Generation{FirstPID: os.Getpid(), Stopping: ctx}
	g.Keeper, err = keeper.InProcess()
	if err != nil {
		return err
	}
	defer g.Keeper.Close()
	running, err := o.start(g, discardLog)
	if anyPort && errors.Is(err, syscall.EADDRINUSE) {
		o.listen = "127.0.0.1:0"
		running, err = o.start(g, discardLog)
	}
	if err != nil {
		return err
	}
	defer running.close()

	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	handler := running.handler(serving)
	running.calls.serve(handler, o.clients, discardLog)
	go func() { served <- o.serve(serving, running.ports.API, handler, discardLog) }()
	run.URL = running.url()
	run.State = running.state
	run.Provider = running.provider
	err = run.Run(ctx)
	if errors.Is(err, syscall.EPIPE) {
		err = nil
	}
	stop()
	return errors.Join(err, <-served)
}

// newSample returns the hidden command that the demo deploys as the process of each sample replica.
func newSample() *cobra.Command {
	var loadTime time.Duration
	cmd := &cobra.Command{
		Use:    demo.SampleCommand + " TIME",
		Short:  "Serve one replica of a sample function",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			work, err := time.ParseDuration(args[0])
			if err != nil {
				return err
			}
			return demo.ServeSample(cmd.Context(), work, loadTime)
		},
	}
	cmd.Flags().DurationVar(&loadTime, "load", 0, "how long to wait before listening")
	return cmd
}
