// Package local is the back end for one machine: it stores functions in a directory and runs their replicas
// as host processes or containers. It only observes, applies and stores, and package control decides.
package local

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/hostproc"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Config is what a Provider runs on.
type Config struct {
	State *StateDir
	// Driver is nil on a machine without GPUs. NoGPUs says why GPUs is empty, where it is.
	Driver *gpu.Driver
	GPUs   []model.GPU
	NoGPUs error
	// AllowHost permits host processes.
	AllowHost bool
	// Engine is the container engine's program; empty for the first of docker and podman that answers.
	Engine string
	// ModelRoot is the folder that holds all models; empty for none.
	ModelRoot string
	// NonRoot runs containers as function.NonRootUID.
	NonRoot bool
	// SameUser runs temporal containers as the provider's user, where that is not root.
	SameUser bool
	// URL is where a host process calls other functions. ServeCalls is given the port at which containers do, once one needs it.
	URL        string
	ServeCalls func(net.Listener)
	Limits     function.Limits
	Table      *routing.Table
	Scalers    *autoscale.Scalers
	Metrics    control.Metrics
	Log        *slog.Logger
}

// Provider runs functions on this machine.
type Provider struct {
	config  Config
	store   store
	secrets secretStore
	engine  engineFinder
	keeper  *hostproc.Keeper
	ports   ports
	oom     oomWatch
	files   fileLocks
	loop    *control.Loop
	// writer saves in the background what the loop has changed.
	writer *control.Writer
	// pulled has the ID that each image's name was last pulled as.
	pulled sync.Map
	// mpsRoot holds the MPS daemons' directories.
	mpsRoot   string
	enforcers gpu.Enforcers
	recorder  *activity.Recorder

	// life lasts until the provider has closed.
	life context.Context
	// stop ends life, and so the goroutines in background. Those in supervisors end when their replica has been stopped.
	stop                    context.CancelFunc
	background, supervisors sync.WaitGroup
	// tagsChanged says that an image's tag may no longer be needed.
	tagsChanged pause.Signal

	mu         sync.Mutex // guards all below, and each replica's state
	closed     bool
	namespaces map[string]bool
	functions  map[function.Ref]*entry
	journals   map[function.Ref]*journal
	replicas   map[function.Ref]map[string]*replica
	// images are by function and revision.
	images map[function.Ref]map[string]*image
	usage  []model.Usage
	// groups are those of the last pass, declared or not, with the API's edits since. groupEdits counts all such edits.
	groups     []v1.FunctionGroup
	groupEdits int
	// gpus are those of the Config, with their faults.
	gpus []model.GPU
	// unsaved are the functions whose file is behind what is in memory.
	unsaved map[function.Ref]bool
}

// Open ends what an earlier provider left running, and starts the stored functions.
func Open(config Config) (*Provider, error) {
	p := newProvider(config)
	if err := p.engine.removeLeftovers(); err != nil {
		config.Log.Warn("containers of an earlier provider may be left", "error", err)
	}
	var err error
	if p.keeper, err = hostproc.NewKeeper(config.State.ID, filepath.Join(config.State.Path, "run"), p.isOldMPS); err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(p.scratchRoot()), p.loadNamespaces(), p.loadFunctions(), p.loadGroups()); err != nil {
		return nil, err
	}
	p.life, p.stop = context.WithCancel(context.Background())
	if err := p.startGPUs(p.life); err != nil {
		p.stop()
		return nil, err
	}
	p.sync()
	p.background.Go(func() { _ = p.loop.Run(p.life) }) // Only Observe could make it fail, and this back end's never does.
	p.background.Go(func() {
		for more := true; more; more = pause.For(p.life, time.Second) {
			p.oom.justKilled()
		}
	})
	p.background.Go(func() { p.recorder.Run(p.life) })
	p.background.Go(func() { p.removeUnneededTags(p.life) })
	return p, nil
}

func newProvider(config Config) *Provider {
	dir := config.State.Path
	p := &Provider{
		config:  config,
		store:   store{dir: filepath.Join(dir, "functions")},
		secrets: secretStore{dir: filepath.Join(dir, "secrets")},
		engine: engineFinder{
			program: config.Engine, owner: config.State.ID, memo: filepath.Join(dir, "engine"),
			serveCalls: config.ServeCalls, log: config.Log,
		},
		recorder:    activity.NewRecorder(config.Table),
		tagsChanged: pause.NewSignal(),
		gpus:        slices.Clone(config.GPUs),
		functions:   map[function.Ref]*entry{},
		replicas:    map[function.Ref]map[string]*replica{},
		journals:    map[function.Ref]*journal{},
		images:      map[function.Ref]map[string]*image{},
		unsaved:     map[function.Ref]bool{},
	}
	b := &backend{Provider: p, observedVersions: map[function.Ref]*version{}, routed: map[function.Ref]string{}}
	p.loop = control.New(control.Config{
		Backend: b, Routers: b, Counts: b, CPU: &control.CPUMeter{Measure: p.measureCPU}, Wakes: config.Table.Wakes(),
		Metrics: config.Metrics, Scalers: config.Scalers, Limits: config.Limits, Log: config.Log,
	})
	p.writer = p.loop.NewWriter()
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
	_ = p.loop.Sync(p.life) // Only Observe could make it fail, and this back end's never does.
}

// Close drains and ends every replica, and then the MPS daemons.
func (p *Provider) Close() {
	p.update(func() { p.closed = true })
	p.sync()
	p.supervisors.Wait()
	p.stop()
	p.background.Wait()
	p.saveAll()
	p.removeMPSRoots()
}

// Lease leases the best replica of "name" or "name.namespace".
func (p *Provider) Lease(ctx context.Context, name string) (*routing.Lease, error) {
	return p.config.Table.Lease(ctx, function.ParseRef(name, function.DefaultNamespace))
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
