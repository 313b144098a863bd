package local

import (
	"fmt"
	"net"
	"slices"

	"github.com/openfaas/faas-provider/logs"
	"github.com/openfaas/faas-provider/types"
	"golang.org/x/sync/semaphore"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Handover is what a suspended provider tells its successor, beyond the state directory. It is sent as JSON to another
// release, so no field in it, however deep, may be renamed or change its meaning. A test lists them all.
type Handover struct {
	Functions []handedFunction
	// Deleted lists the functions that are gone, although their files may still exist.
	Deleted []function.Ref
	Logs    []logs.Message
	// Versions has what the Replicas are made from.
	Versions []handedVersion
	Replicas []handedReplica

	// GPUs has the UUIDs of the GPUs in use, and Faults their errors.
	GPUs    []string
	Faults  map[string]string
	MPSRoot string

	// Engine is nil until a container has needed one. CallRoute is valid if there is a port for the containers' calls.
	Engine    *container.Facts
	CallRoute container.HostRoute
}

type handedFunction struct {
	Record record
	// Unsaved says that the function's file is older than Record.
	Unsaved bool
}

type handedVersion struct {
	Deployment types.FunctionDeployment
	FunctionID string
	// Image is nil for a host process.
	Image *handedImage
}

type handedImage struct {
	Tag, Note  string
	MayBeStale bool
}

type handedReplica struct {
	model.Replica
	// Version is an index into Handover.Versions.
	Version int
	// GPU is the largest of the GPUs that the replica's Booking lists.
	GPU         string
	Unreachable string
	Restart     *pendingRestart
	// Run is nil if no instance is running. Child is then empty, and is otherwise the keeper's name for the instance.
	Run   *runState
	Child string
}

// Handover describes a suspended provider. It also returns the listener for the containers' calls, or nil.
func (p *Provider) Handover() (h Handover, calls net.Listener) {
	h = Handover{MPSRoot: p.mpsRoot, CallRoute: p.engine.route, Logs: p.KeptLogs()}
	p.mu.Lock()
	defer p.mu.Unlock()
	for ref, e := range p.functions {
		if !e.damaged {
			h.Functions = append(h.Functions, handedFunction{Record: e.onDisk(), Unsaved: p.unsaved[ref]})
		}
	}
	for ref := range p.unsaved {
		if p.functions[ref] == nil {
			h.Deleted = append(h.Deleted, ref)
		}
	}
	versions := map[*function.Function]int{}
	for _, replicas := range p.replicas {
		for _, r := range replicas {
			if _, listed := versions[r.function]; !listed {
				versions[r.function] = len(h.Versions)
				h.Versions = append(h.Versions, r.handedVersion())
			}
			h.Replicas = append(h.Replicas, r.handed(versions[r.function]))
		}
	}
	for _, card := range p.gpus {
		h.GPUs = append(h.GPUs, card.UUID)
	}
	if p.config.Driver != nil {
		h.Faults = p.config.Driver.Faults()
	}
	if engine := p.engine.cached(); engine != nil {
		h.Engine = new(engine.Facts())
	}
	return h, p.engine.calls
}

func (r *replica) handedVersion() handedVersion {
	v := handedVersion{Deployment: r.function.Deployment, FunctionID: r.functionID}
	if r.image != nil {
		v.Image = &handedImage{Tag: r.image.tag, Note: r.image.note, MayBeStale: r.image.mayBeStale}
	}
	return v
}

func (r *replica) handed(version int) handedReplica {
	h := handedReplica{Replica: r.Replica, Version: version, GPU: r.gpu.UUID, Unreachable: r.unreachable, Restart: r.restart}
	if r.run != nil {
		h.Run, h.Child = &r.run.runState, r.run.child.Name
	}
	return h
}

// Inherit makes the suspended successor of a provider. It changes nothing on the machine, so after an error the
// predecessor can resume. Calls is the listener that Handover has returned.
func Inherit(config Config, h Handover, calls *net.TCPListener) (*Provider, error) {
	// The MPS daemons were started for the predecessor's GPUs, so a GPU that has appeared since waits for a restart.
	config.GPUs = slices.DeleteFunc(slices.Clone(config.GPUs), func(g model.GPU) bool { return !slices.Contains(h.GPUs, g.UUID) })
	if len(config.GPUs) < len(h.GPUs) {
		return nil, fmt.Errorf("only %d of the %d GPUs in use are found now (%w); after a change of the driver, restart the provider",
			len(config.GPUs), len(h.GPUs), config.NoGPUs)
	}
	p, err := load(config)
	if err != nil {
		return nil, err
	}
	p.suspension.Lock()
	p.mpsRoot = h.MPSRoot
	if len(h.Faults) > 0 {
		config.Driver.RememberFaults(h.Faults)
	}
	if h.Engine != nil {
		p.engine.engine.Store(container.Resume(*h.Engine, config.State.ID))
	}
	if calls != nil {
		p.engine.calls, p.engine.route = h.CallRoute.Guard(calls), h.CallRoute
		config.ServeCalls(p.engine.calls)
	}
	p.inheritFunctions(h)
	p.logInvalidFunctions()
	p.RestoreLogs(h.Logs)
	return p, p.inheritReplicas(h)
}

// inheritFunctions puts the predecessor's functions in place of those on disk, which may be older.
func (p *Provider) inheritFunctions(h Handover) {
	for _, f := range h.Functions {
		p.parsePrevious(f.Record)
		e := p.newEntry(f.Record)
		ref := e.ref()
		p.functions[ref], p.routed[ref], p.namespaces[ref.Namespace] = e, e.id, true
		if f.Unsaved {
			p.unsaved[ref] = true
		}
	}
	for _, ref := range h.Deleted {
		delete(p.functions, ref)
		p.unsaved[ref] = true
	}
}

func (p *Provider) inheritReplicas(h Handover) error {
	functions, images := make([]*function.Function, len(h.Versions)), map[string]*image{}
	for i, v := range h.Versions {
		f, err := function.Parse(v.Deployment, p.config.Limits)
		if err == nil {
			err = p.checkRunnable(f)
		}
		if err != nil {
			return fmt.Errorf("%s.%s has replicas, but this release would not run it: %w", v.Deployment.Service, v.Deployment.Namespace, err)
		}
		functions[i] = f
		if v.Image != nil {
			images[v.Image.Tag] = &image{
				name: f.Image(), tag: v.Image.Tag, mayBeStale: v.Image.MayBeStale, note: v.Image.Note, resolving: semaphore.NewWeighted(1),
			}
		}
	}
	for _, handed := range h.Replicas {
		v := h.Versions[handed.Version]
		var card model.GPU
		if i := slices.IndexFunc(p.gpus, func(g model.GPU) bool { return g.UUID == handed.GPU }); i >= 0 {
			card = p.gpus[i]
		}
		r := p.addReplica(functions[handed.Version], v.FunctionID, card, handed.Replica)
		r.unreachable, r.restart = handed.Unreachable, handed.Restart
		if r.Phase == model.Stopping && !r.AwaitsDrain {
			close(r.drained)
		}
		if v.Image != nil {
			r.image = images[v.Image.Tag]
			p.pinImage(r.function.Ref, v.FunctionID, r.Revision, r.image)
		}
		if err := r.adopt(handed); err != nil {
			return fmt.Errorf("taking over %s: %w", r.Name, err)
		}
	}
	return nil
}

// pinImage makes a revision's later replicas share the image of those that are running.
func (p *Provider) pinImage(ref function.Ref, functionID, revision string, pinned *image) {
	if e := p.functions[ref]; e == nil || e.id != functionID {
		return
	}
	if p.images[ref] == nil {
		p.images[ref] = map[string]*image{}
	}
	p.images[ref][revision] = pinned
}

// adopt takes over the replica's instance, if it has one.
func (r *replica) adopt(handed handedReplica) error {
	if handed.Run == nil {
		return nil
	}
	p := r.provider
	child, err := p.config.Keeper.Adopt(handed.Child)
	if err != nil {
		return err
	}
	r.run = &run{child: child, runState: *handed.Run}
	if r.function.OnHost() {
		r.run.instance = p.tracker.Track(child)
	} else {
		r.run.instance = p.engine.cached().Track(child, r.function.Server.Port, r.run.Scratch)
	}
	p.ports.reserve(portOf(r.run.Endpoint))
	return nil
}
