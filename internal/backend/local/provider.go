// Package local is the back end for one machine: it stores functions in a directory and runs their replicas
// as host processes or containers. It only observes and acts, and package fleet decides. It imports no Kubernetes client.
package local

import (
	"cmp"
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
	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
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
	Starts     *metrics.Starts
	Counts     *metrics.Counts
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
	cpu     control.CPUMeter
	// pulled has the ID that each image's name was last pulled as.
	pulled sync.Map
	// mpsRoot holds the MPS daemons' directories.
	mpsRoot   string
	enforcers gpu.Enforcers
	recorder  *activity.Recorder

	// stop ends the goroutines in background. Those in supervisors end when their replica has been stopped.
	stop                    context.CancelFunc
	background, supervisors sync.WaitGroup
	changed                 pause.Signal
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
	// groups are those of the last step, declared or not, and linked is how that step saw them.
	groups []v1.FunctionGroup
	linked group.Set
	// gpus are those of the Config, with their faults.
	gpus []model.GPU
	// timed says that the last plan may change with time alone.
	timed bool
}

// entry is a stored function.
type entry struct {
	record
	// function is nil where the record cannot be used, and invalid then says why.
	function       *function.Function
	revision, code string
	invalid        string
	// previous is the record's Previous, where it can be started.
	previous *function.Function
	// damaged says that its file cannot be read, and must not be written.
	damaged  bool
	status   function.Status
	failures control.Failures
}

// Open ends what an earlier provider left running, and starts the stored functions.
func Open(config Config) (*Provider, error) {
	p := &Provider{
		config: config, gpus: slices.Clone(config.GPUs), store: store{dir: filepath.Join(config.State.Path, "functions")}, changed: pause.NewSignal(),
		functions: map[function.Ref]*entry{}, replicas: map[function.Ref]map[string]*replica{}, journals: map[function.Ref]*journal{},
		recorder: activity.NewRecorder(config.Table), images: map[function.Ref]map[string]*image{},
		secrets: secretStore{dir: filepath.Join(config.State.Path, "secrets")},
		engine: engineFinder{
			program: config.Engine, owner: config.State.ID, memo: filepath.Join(config.State.Path, "engine"), serveCalls: config.ServeCalls, log: config.Log,
		},
		tagsChanged: pause.NewSignal(),
	}
	p.cpu.Measure = p.measureCPU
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
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	if err := p.startGPUs(ctx); err != nil {
		stop()
		return nil, err
	}
	p.update(p.reconcile)
	p.background.Go(func() { p.reconcileOnChange(ctx) })
	p.background.Go(func() {
		for more := true; more; more = pause.For(ctx, time.Second) {
			p.oom.justKilled()
		}
	})
	p.background.Go(func() { p.recorder.Run(ctx) })
	p.background.Go(func() { p.removeUnneededTags(ctx) })
	return p, nil
}

func (p *Provider) loadFunctions() error {
	refs, err := p.store.list()
	for _, ref := range refs {
		var e *entry
		if r, err := p.store.load(ref); err == nil {
			e = p.newEntry(r)
		} else {
			e = &entry{damaged: true, invalid: err.Error()}
			e.Deployment.Service, e.Deployment.Namespace = ref.Name, ref.Namespace
		}
		if e.invalid != "" {
			p.config.Log.Error("a stored function is not started", "function", ref, "error", e.invalid)
		}
		// A function's namespace stays known even if its own file is lost.
		p.functions[ref], p.namespaces[ref.Namespace] = e, true
	}
	return err
}

// newEntry checks a record against today's flags, which may differ from those that it was deployed under.
func (p *Provider) newEntry(r record) *entry {
	f, err := function.Parse(r.Deployment, p.config.Limits)
	if err == nil {
		err = cmp.Or(p.config.Limits.CheckReplicas("replicas", uint64(r.Replicas)), p.checkRunnable(f))
	}
	if err != nil {
		return &entry{record: r, invalid: err.Error()}
	}
	e := &entry{record: r, function: f, revision: f.Revision(r.Deploys, nil), code: f.Code(r.Pushes, nil)}
	if r.Previous != nil {
		if f, err := function.Parse(r.Previous.Deployment, p.config.Limits); err == nil && p.checkRunnable(f) == nil {
			e.previous = f
		}
	}
	return e
}

// Close drains and ends every replica, and then the MPS daemons.
func (p *Provider) Close() {
	p.update(func() {
		p.closed = true
		p.reconcile()
	})
	p.supervisors.Wait()
	p.stop()
	p.background.Wait()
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
			ready = append(ready, r.endpoint)
		}
	}
	return ready
}
