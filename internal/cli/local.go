package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/handlers"
	"github.com/faas-slice/faas-slice/internal/backend/local"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/internal/observe/ui"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const localAddress = "127.0.0.1:8080"

type localOptions struct {
	serverOptions
	driver     driverOptions
	stateDir   string
	gpus       string
	engine     string
	modelRoot  string
	parkMemory string
	allowHost  bool
	sameUser   bool
}

func newLocal() *cobra.Command {
	o := localOptions{serverOptions: defaultServerOptions(localAddress)}
	cmd := &cobra.Command{
		Use:   "local",
		Short: "Run the provider on this machine",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.stateDir == "" {
				home, err := os.UserHomeDir()
				if err != nil {
					return fmt.Errorf("%w; name a folder with --state-dir", err)
				}
				o.stateDir = filepath.Join(home, ".local", "state", "faas-slice")
			}
			log := newLog()
			running, err := o.start(cmd.Context(), log)
			if err != nil {
				return err
			}
			defer running.close()
			log.Info("listening", "url", running.url(), "page", running.url()+ui.Path, "user", running.state.Credentials.User, "passwordFile", running.state.PasswordFile())
			return running.serve(cmd.Context())
		},
	}
	flags := cmd.Flags()
	o.addFlags(flags)
	o.driver.addFlags(flags)
	flags.StringVar(&o.stateDir, "state-dir", "", "folder for the functions and the password (default ~/.local/state/faas-slice)")
	flags.StringVar(&o.gpus, "gpus", "", "GPUs to use, by index or UUID, such as 0,1 (default all)")
	flags.StringVar(&o.parkMemory, "park-memory", "",
		"host memory for the replicas that park, such as 64Gi (default half of the machine's; no limit on simulated GPUs)")
	flags.StringVar(&o.modelRoot, "model-root", "", "folder that holds the weights which functions name in faas-slice/model (default: none may)")
	flags.BoolVar(&o.allowHost, "allow-host", false, "run host processes even when listening beyond loopback")
	flags.BoolVar(&o.sameUser, "same-user", false, "run temporal containers as the provider's user, so that a provider that is not root can gate and park them")
	flags.StringVar(&o.engine, "engine", "", "container engine, docker or podman (default: the first that answers)")
	return cmd
}

// runningLocal is a provider that has started its functions and has an open port.
type runningLocal struct {
	state    *local.StateDir
	listener net.Listener
	provider *local.Provider
	calls    *callPort
	serve    func(context.Context) error
}

func (r *runningLocal) url() string { return "http://" + r.listener.Addr().String() }

func (r *runningLocal) close() {
	if r.provider != nil {
		r.provider.Close()
	}
	r.calls.close()
	if r.listener != nil {
		_ = r.listener.Close()
	}
	_ = r.state.Close()
}

func (o *localOptions) start(ctx context.Context, log *slog.Logger) (*runningLocal, error) {
	o.functions.OneMachine = true
	if err := o.check(); err != nil {
		return nil, err
	}
	state, err := local.OpenStateDir(o.stateDir)
	if err != nil {
		return nil, err
	}
	r := &runningLocal{state: state, calls: newCallPort()}
	if err := o.assemble(ctx, r, log); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (o *localOptions) assemble(ctx context.Context, r *runningLocal, log *slog.Logger) error {
	api, err := o.complete(handlers.Config{
		Credentials: r.state.Credentials, DefaultNamespace: function.DefaultNamespace, Orchestration: "local",
	})
	if err != nil {
		return fmt.Errorf("%s: %w", r.state.Path, err)
	}
	table := routing.NewTable(o.routing)
	config := local.Config{State: r.state, Limits: o.functions, Table: table, Scalers: o.scalers, Engine: o.engine, NonRoot: o.nonRoot, Log: log}
	if config.ModelRoot, err = local.CheckModelRoot(o.modelRoot); err != nil {
		return err
	}
	config.Metrics = o.loop
	if err := o.findGPUs(&config); err != nil {
		return err
	}
	if r.listener, err = o.listener(ctx); err != nil {
		return err
	}
	config.AllowHost = o.allowHost || r.listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	config.SameUser, config.URL, config.ServeCalls = o.sameUser, ownURL(r.listener), r.calls.open
	if r.provider, err = local.Open(config); err != nil {
		return err
	}
	api.Functions, api.Namespaces, api.Lookup, api.Secrets, api.Logs = r.provider, r.provider, r.provider, r.provider, r.provider
	api.Groups, api.Profiles, api.Fleet = r.provider, r.provider, r.provider
	api.OpenAI = o.openAI.config(openai.Models{Table: table})
	o.addMetrics(&api, table, r.provider.Usage, metrics.Tenants(r.provider.Tenants))
	r.serve = func(ctx context.Context) error {
		api.Stopping = ctx.Done()
		handler := handlers.New(api)
		r.calls.serve(handler, o.clients, log)
		return o.serve(ctx, r.listener, handler, log)
	}
	return nil
}

// findGPUs fails only where GPUs were asked for by a flag. Without any, CPU functions still run.
func (o *localOptions) findGPUs(config *local.Config) error {
	driver, err := o.driver.open(config.State.ID)
	if err != nil && o.driver.simulate != "" {
		return err
	} else if err != nil && o.gpus != "" {
		return fmt.Errorf("--gpus: %w", err)
	}
	if config.NoGPUs = err; err == nil {
		inventory, err := driver.Inventory(o.gpus)
		if err != nil {
			return fmt.Errorf("--gpus: %w", err)
		}
		for _, skipped := range inventory.Skipped {
			config.Log.Warn("skipped " + skipped)
		}
		config.Driver, config.GPUs = driver, inventory.GPUs
		config.NoGPUs = errors.New(strings.Join(append([]string{"this machine has no usable GPU"}, inventory.Skipped...), ": "))
	}
	budget, err := o.parkBudget()
	if err != nil {
		return fmt.Errorf("--park-memory: %w", err)
	}
	for i := range config.GPUs {
		config.GPUs[i].ParkMemory = budget
	}
	if len(config.GPUs) == 0 {
		config.Log.Warn("only CPU functions can run", "reason", config.NoGPUs)
	}
	for _, card := range config.GPUs {
		config.Log.Info("found a GPU", "uuid", card.UUID, "model", card.Model, "bookable", card.Memory, "mps", !card.NoMPS, "gate", !card.NoGate)
	}
	return nil
}

// parkBudget gives 0 for no limit. A simulated GPU parks nothing in host memory.
func (o *localOptions) parkBudget() (slice.Bytes, error) {
	if o.parkMemory != "" {
		return slice.ParseMemory(o.parkMemory)
	}
	var machine unix.Sysinfo_t
	if err := unix.Sysinfo(&machine); err != nil || o.driver.simulate != "" {
		return 0, err
	}
	return slice.Bytes(machine.Totalram) * slice.Bytes(machine.Unit) / 2, nil
}
