// Package local is the back end for one machine: it stores functions in a directory and runs their replicas
// as host processes or containers. It only observes, applies and stores, and package control decides.
package local

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/downloads"
	"github.com/faas-slice/faas-slice/internal/backend/local/hostproc"
	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/observe/logstore"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Config has the settings and dependencies of a Provider.
type Config struct {
	State *StateDir
	// Keeper starts the replicas' processes. It runs in the process whose ID is KeeperPID.
	Keeper    *keeper.Client
	KeeperPID int
	// Driver is nil on a machine without GPUs.
	Driver *gpu.Driver
	// GPUs are the cards that replicas may be placed on.
	GPUs []model.GPU
	// NoGPUs explains to the user why there is no GPU. It is read only if GPUs is empty.
	NoGPUs error
	// AllowHost permits functions that run as host processes, outside any container.
	AllowHost bool
	// Engine is the container engine's program; empty for the first of docker and podman that answers.
	Engine string
	// ModelRoot is the folder that holds all models; empty for none.
	ModelRoot string
	// HostMemory is the size of the machine's memory, or 0 where that is not known.
	HostMemory slice.Bytes
	// NonRoot runs containers as function.NonRootUID.
	NonRoot bool
	// SameUser runs the containers of temporal slices as the provider's user, so that a provider that is not root can
	// pause and park them.
	SameUser bool
	// URL is the provider's address, at which host processes call other functions.
	URL string
	// ServeCalls is given the listener on which containers call other functions, when the first container starts.
	ServeCalls func(net.Listener)
	Limits     function.Limits
	// Table is the routing table, which the provider keeps up to date with the ready replicas.
	Table *routing.Table
	// Tokens, where set, has the tokens that the overview shows.
	Tokens *usage.Ledger
	// Keys is the keyring, which the provider keeps up to date with the stored API keys.
	Keys    *access.Keyring
	Scalers *autoscale.Scalers
	Metrics control.Metrics
	Log     *slog.Logger
	// Logs is the budget for the replicas' log lines; nil for the default.
	Logs *logstore.Budget
}

// Provider runs functions on this machine.
type Provider struct {
	config  Config
	store   store
	secrets secretStore
	keys    keyStore
	engine  engineFinder
	// tracker starts and tracks the host processes.
	tracker *hostproc.Tracker
	ports   portAllocator
	oom     oomDetector
	files   fileLocks
	disk    disk
	loop    *control.Loop
	// downloads fetches the functions' weights into the state directory.
	downloads *downloads.Manager
	// routed has the ID of each function that the routing table knows. Only the loop's passes use it.
	routed map[function.Ref]string
	// writer saves the control loop's changes to disk in the background.
	writer *control.Writer
	// lastPulledIDs maps each image name to the image ID that its last pull gave.
	lastPulledIDs sync.Map
	// mpsRoot is the parent of the MPS daemons' directories.
	mpsRoot string
	// stopMPS ends the MPS daemons that this provider has started. A successor has started none.
	stopMPS   func()
	enforcers gpu.Enforcers
	recorder  *activity.Recorder
	logBudget *logstore.Budget

	// lifetime is the context that ends when the provider is closed or suspended. Resume replaces it, while nothing that
	// uses it runs.
	lifetime context.Context
	// stop cancels lifetime.
	stop context.CancelCauseFunc
	// suspension is held for writing while the provider is suspended, and for reading by each wake.
	suspension sync.RWMutex
	// background has the goroutines that end with lifetime.
	background sync.WaitGroup
	// supervisors has one goroutine for each replica, which ends once that replica has been stopped.
	supervisors sync.WaitGroup
	// tagsChanged is raised when one of the provider's image tags may have become unneeded.
	tagsChanged pause.Signal

	mu     sync.Mutex // guards all below, and each replica's state
	closed bool
	// upgrade says how far an upgrade in place has come.
	upgrade    upgradeStage
	namespaces map[string]bool
	functions  map[function.Ref]*entry
	logBuffers map[function.Ref]*logBuffer
	replicas   map[function.Ref]map[string]*replica
	// images has the pinned container images, by function and revision.
	images map[function.Ref]map[string]*image
	// usage has the GPUs and their bookings as of the last pass.
	usage []model.Usage
	// groups are the declared and derived groups of the last pass, with the API's edits since then.
	groups []v1.FunctionGroup
	// groupEdits counts the API's edits of groups, so that a pass can tell whether its own list is out of date.
	groupEdits int
	// gpus are the Config's GPUs with their latest polled state, such as faults.
	gpus []model.GPU
	// unsaved has the functions whose file is older than their entry in memory.
	unsaved map[function.Ref]bool
}

// Open ends what an earlier provider left running, and starts the stored functions.
func Open(config Config) (*Provider, error) {
	p, err := load(config)
	if err != nil {
		return nil, err
	}
	p.logInvalidFunctions()
	if err := p.engine.removeLeftovers(); err != nil {
		config.Log.Warn("containers of an earlier provider may be left", "error", err)
	}
	if err := p.tracker.KillLeftovers(p.isLeftoverMPS); err != nil {
		return nil, err
	}
	p.removeOldScratch()
	if err := p.startMPS(); err != nil {
		return nil, err
	}
	p.start()
	return p, nil
}

// load makes a provider that knows what is stored. It changes nothing on the machine, and runs nothing.
func load(config Config) (*Provider, error) {
	p := newProvider(config)
	var err error
	p.tracker, err = hostproc.NewTracker(config.State.ID, filepath.Join(config.State.Path, "run"), config.Keeper, config.KeeperPID)
	return p, errors.Join(err, p.loadNamespaces(), p.loadFunctions(), p.loadGroups(), p.loadKeys())
}

// start runs the supervisors of the replicas that exist already, the enforcers, the downloads and the control loop.
func (p *Provider) start() {
	p.checkAllWeights()
	p.mu.Lock()
	p.lifetime, p.stop = context.WithCancelCause(context.Background())
	p.upgrade = notUpgrading
	for _, replicas := range p.replicas {
		for _, r := range replicas {
			r.startSupervisor()
		}
	}
	p.mu.Unlock()
	p.startEnforcers(p.lifetime)
	p.background.Go(func() { p.downloads.Run(p.lifetime) })
	p.sync()
	// Only Observe could make the loop fail, and this back end's Observe never does.
	p.background.Go(func() { _ = p.loop.Run(p.lifetime) })
	p.background.Go(func() {
		// The detector must be polled in order to know when a kill happened.
		for more := true; more; more = pause.For(p.lifetime, time.Second) {
			p.oom.justKilled()
		}
	})
	p.background.Go(func() { p.recorder.Run(p.lifetime) })
	p.background.Go(func() { p.removeUnneededTags(p.lifetime) })
}

func newProvider(config Config) *Provider {
	dir := config.State.Path
	p := &Provider{
		config:  config,
		stopMPS: func() {},
		routed:  map[function.Ref]string{},
		store:   store{dir: filepath.Join(dir, "functions")},
		secrets: secretStore{dir: filepath.Join(dir, "secrets")},
		keys:    keyStore{dir: filepath.Join(dir, "keys"), ring: cmp.Or(config.Keys, &access.Keyring{}), damaged: map[string]string{}},
		disk:    disk{dir: dir, log: config.Log},
		engine: engineFinder{
			program: config.Engine, owner: config.State.ID, programFile: filepath.Join(dir, "engine"),
			serveCalls: config.ServeCalls, log: config.Log,
		},
		recorder:    activity.NewRecorder(config.Table).WithTokens(config.Tokens),
		logBudget:   cmp.Or(config.Logs, logstore.NewBudget()),
		tagsChanged: pause.NewSignal(),
		gpus:        slices.Clone(config.GPUs),
		functions:   map[function.Ref]*entry{},
		replicas:    map[function.Ref]map[string]*replica{},
		logBuffers:  map[function.Ref]*logBuffer{},
		images:      map[function.Ref]map[string]*image{},
		unsaved:     map[function.Ref]bool{},
	}
	b := &backend{Provider: p, observedVersions: map[function.Ref]*version{}}
	p.loop = control.New(control.Config{
		Backend: b, Routers: b, Counts: b, CPU: &control.CPUMeter{Measure: p.measureCPU}, Wakes: config.Table.Wakes(),
		Metrics: config.Metrics, Scalers: config.Scalers, Limits: config.Limits, Log: config.Log,
	})
	p.writer = p.loop.NewWriter(control.UrgentSlots)
	p.downloads = p.newDownloads()
	return p
}

// update changes the provider's state under its lock, and asks for a pass.
func (p *Provider) update(change func()) {
	p.mu.Lock()
	change()
	p.mu.Unlock()
	p.loop.Trigger()
}

// sync returns once the loop has acted on all changes so far, so that the reply to a request shows their effect.
func (p *Provider) sync() {
	_ = p.loop.Sync(p.lifetime) // Only Observe could make it fail, and this back end's never does.
}

// Close drains and ends every replica, and then the MPS daemons.
func (p *Provider) Close() {
	p.sync() // This stores which functions are in use, so that they come back first.
	p.update(func() { p.closed = true })
	p.sync()
	p.supervisors.Wait()
	p.stop(nil)
	p.background.Wait()
	p.saveAll()
	p.stopMPS()
}

// LeaseFor reserves the best replica of "name" or "name.namespace", for a call with the path and query in target.
func (p *Provider) LeaseFor(ctx context.Context, name, target string) (*routing.Lease, error) {
	return p.config.Table.LeaseFor(ctx, function.ParseRef(name, function.DefaultNamespace), target)
}

// Usage lists the GPUs with what is booked on them.
func (p *Provider) Usage() []model.Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.usage
}

// Replicas lists a function's ready replicas, in no order.
func (p *Provider) Replicas(ref function.Ref) []model.Endpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	var ready []model.Endpoint
	for _, r := range p.replicas[ref] {
		if r.Phase == model.Ready {
			ready = append(ready, model.Endpoint{ID: r.ID, Name: r.Name, Address: r.Address})
		}
	}
	return ready
}
