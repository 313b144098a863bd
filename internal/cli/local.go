package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/handlers"
	"github.com/faas-slice/faas-slice/internal/backend/local"
	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/cli/upgrade"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const localAddress = "127.0.0.1:8080"

// localOptions are the flags of "faas-slice local".
type localOptions struct {
	serverOptions
	stack      stackOptions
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
				dir, err := remote.DefaultStateDir()
				if err != nil {
					return err
				}
				o.stateDir = dir
			}
			log := newLog()
			return upgrade.Run(cmd.Context(), log, func(g *upgrade.Generation) error { return o.runGeneration(g, log) })
		},
	}
	flags := cmd.Flags()
	o.addFlags(flags)
	o.stack.addFlags(flags)
	o.driver.addFlags(flags)
	flags.StringVar(&o.stateDir, "state-dir", "", "folder for the functions and the password (default ~/.local/state/faas-slice)")
	flags.StringVar(&o.gpus, "gpus", "", "GPUs to use, by index or UUID, such as 0,1 (default all)")
	flags.StringVar(&o.parkMemory, "park-memory", "",
		"host memory for the replicas that park, such as 64Gi or 0 (default half of the machine's; no limit on simulated GPUs)")
	flags.StringVar(&o.modelRoot, "model-root", "",
		"folder that holds the weights which functions name in faas-slice/model (default: none may)")
	flags.BoolVar(&o.allowHost, "allow-host", false, "run host processes even when listening beyond loopback")
	flags.BoolVar(&o.sameUser, "same-user", false,
		"run temporal containers as the provider's user, so that a provider that is not root can gate and park them")
	flags.StringVar(&o.engine, "engine", "", "container engine, docker or podman (default: the first that answers)")
	return cmd
}

// runningLocal is a local provider that has started its functions and opened its port.
type runningLocal struct {
	state *local.StateDir
	ports upgrade.Ports
	// scheme is that of the port which --listen names.
	scheme   string
	table    *routing.Table
	provider *local.Provider
	// calls is the second port, on which containers call other functions.
	calls *callPort
	// handler returns the API. The context ends when the provider begins to stop.
	handler func(context.Context) http.Handler
}

func (r *runningLocal) url() string { return r.scheme + "://" + r.ports.API.Addr().String() }

// close stops the replicas, and releases the ports and the state directory. It also works after a failed assemble.
func (r *runningLocal) close() {
	if r.provider != nil {
		r.provider.Close()
	}
	r.calls.close()
	r.ports.Close()
	_ = r.state.Close() // The lock is released anyway when the process exits.
}

// start checks the flags and starts the provider, or takes over from the generation's predecessor. The caller must close the
// result, unless the provider has been upgraded.
func (o *localOptions) start(g *upgrade.Generation, log *slog.Logger) (*runningLocal, error) {
	o.functions.OneMachine = true
	if err := o.check(); err != nil {
		return nil, err
	}
	openState := local.OpenStateDir
	if g.Predecessor != nil {
		openState = local.InheritStateDir
	}
	state, err := openState(o.stateDir)
	if err != nil {
		return nil, err
	}
	r := &runningLocal{state: state, scheme: o.exposure.scheme(), calls: newCallPort()}
	if err := o.assemble(g, r, log); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// assemble opens the listener and the provider, and connects the API to them. It stores each part in r as soon as it
// exists, so that r.close can clean up after a failure.
func (o *localOptions) assemble(g *upgrade.Generation, r *runningLocal, log *slog.Logger) error {
	api, err := o.completeAPIConfig(handlers.Config{
		Credentials: r.state.Credentials, DefaultNamespace: function.DefaultNamespace, Orchestration: "local",
	})
	if err != nil {
		return fmt.Errorf("%s: %w", r.state.Path, err)
	}
	table := o.newTable()
	api.Tokens = o.newLedger(table)
	config := local.Config{
		Keeper: g.Keeper, KeeperPID: g.FirstPID,
		State: r.state, Limits: o.functions, Table: table, Scalers: o.scalers, Metrics: o.loopMetrics, Log: log,
		Engine: o.engine, NonRoot: o.nonRoot, SameUser: o.sameUser, ServeCalls: r.calls.open, Logs: o.logs,
		HostMemory: hostMemory(), Keys: api.Access.Keys, Tokens: api.Tokens,
	}
	config.ModelRoot, err = local.CheckModelRoot(o.modelRoot)
	if err != nil {
		return err
	}
	if err := o.findGPUs(&config); err != nil {
		return err
	}
	r.table = table
	open := o.openProvider
	if g.Predecessor != nil {
		open = o.inheritProvider
	}
	if err := open(g, r, config); err != nil {
		return err
	}
	api.Functions = r.provider
	api.Defaults = r.provider.Default
	api.Namespaces = r.provider
	api.Lookup = r.provider
	api.Secrets = r.provider
	api.Keys = r.provider
	api.Logs = r.provider
	api.Groups = r.provider
	api.Profiles = r.provider
	api.Fleet = r.provider
	api.Weights = r.provider
	api.Health = r.provider.Health
	api.Login = r.state.Login
	api.OpenAI = o.openAI.config(openai.Models{Table: table})
	o.addMetrics(&api, table, r.provider.Usage, metrics.Tenants(r.provider.Tenants))
	r.handler = func(ctx context.Context) http.Handler {
		api.Stopping = ctx.Done()
		followCredentials(ctx, api, log)
		return handlers.New(api)
	}
	return nil
}

// openProvider opens the API's port, and starts the stored functions.
func (o *localOptions) openProvider(g *upgrade.Generation, r *runningLocal, config local.Config) error {
	listener, err := o.listener(g.Stopping)
	// If an upgraded provider has just been killed, its port outlasts the lock on its state directory for a moment.
	for began := time.Now(); errors.Is(err, syscall.EADDRINUSE) && time.Since(began) < time.Second; {
		time.Sleep(20 * time.Millisecond)
		listener, err = o.listener(g.Stopping)
	}
	if err != nil {
		return err
	}
	r.ports, err = o.openPorts(g.Stopping, listener.(*net.TCPListener))
	if err != nil {
		return err
	}
	r.provider, err = local.Open(o.listeningAt(r.ports, config))
	return err
}

// inheritProvider takes over the ports and the replicas of the provider that is being upgraded.
func (o *localOptions) inheritProvider(g *upgrade.Generation, r *runningLocal, config local.Config) error {
	inheritance, err := g.Predecessor.Receive()
	if err != nil {
		return err
	}
	r.ports = inheritance.Ports
	if err := o.checkInherited(r.ports); err != nil {
		return err
	}
	provider, err := local.Inherit(o.listeningAt(r.ports, config), inheritance.Provider, inheritance.Containers)
	if err != nil {
		return err
	}
	if err := g.Predecessor.TakeOver(config.Table, o.access.control.Limiter); err != nil {
		return err
	}
	// Only now is the provider this process's to close.
	r.provider = provider
	provider.Resume()
	return nil
}

// listeningAt completes a configuration with what follows from the API's address.
func (o *localOptions) listeningAt(ports upgrade.Ports, config local.Config) local.Config {
	config.AllowHost = o.allowHost || ports.API.Addr().(*net.TCPAddr).IP.IsLoopback()
	config.URL = "http://" + ports.OwnAddress()
	return config
}

// findGPUs fills in the configuration's driver and GPUs. A missing driver is an error only if a flag asked for GPUs,
// since CPU functions can run without one.
func (o *localOptions) findGPUs(config *local.Config) error {
	driver, err := o.driver.open(config.State.ID)
	if err != nil && o.driver.simulate != "" {
		return err
	} else if err != nil && o.gpus != "" {
		return fmt.Errorf("--gpus: %w", err)
	}
	config.NoGPUs = err
	if err == nil {
		inventory, err := driver.Inventory(o.gpus)
		if err != nil {
			return fmt.Errorf("--gpus: %w", err)
		}
		for _, skipped := range inventory.SkipMessages() {
			config.Log.Warn("skipped " + skipped)
		}
		config.Driver, config.GPUs = driver, inventory.GPUs
		reasons := append([]string{"this machine has no usable GPU"}, inventory.SkipMessages()...)
		config.NoGPUs = errors.New(strings.Join(reasons, ": "))
	}
	budget, err := o.parkMemoryLimit()
	if err != nil {
		return fmt.Errorf("--park-memory: %w", err)
	}
	for i := range config.GPUs {
		config.GPUs[i].ParkMemory, config.GPUs[i].NoParkMemory = budget, budget == 0 && o.parkMemory != ""
	}
	if len(config.GPUs) == 0 {
		config.Log.Warn("only CPU functions can run", "reason", config.NoGPUs)
	}
	for _, card := range config.GPUs {
		config.Log.Info("found a GPU", "uuid", card.UUID, "model", card.Model, "bookable", card.Memory,
			"mps", !card.NoMPS, "gate", !card.NoGate)
	}
	return nil
}

// parkMemoryLimit returns how much host memory parked replicas may use. The default is half of the machine's memory.
// On simulated GPUs the default is no limit, for which it returns 0, as parking on them uses no host memory.
func (o *localOptions) parkMemoryLimit() (slice.Bytes, error) {
	if o.parkMemory != "" {
		return model.ParseParkMemory(o.parkMemory)
	}
	if o.driver.simulate != "" {
		return 0, nil
	}
	return hostMemory() / 2, nil
}

func hostMemory() slice.Bytes {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine) // It fails only for a bad pointer.
	return slice.Bytes(machine.Totalram) * slice.Bytes(machine.Unit)
}
