package local

import (
	"cmp"
	"fmt"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/speed"
)

// entry is a stored function, with what has been worked out from its record.
// The provider's lock guards the record's Count, History and Previous, the status and loggedState. The rest never changes.
type entry struct {
	record
	// id differs from that of an earlier function with the same name.
	id string
	// function is the parsed deployment. It is nil where the record cannot be used, and invalid then says why.
	function *function.Function
	invalid  string
	// damaged says that the function's file cannot be read, and must not be written over.
	damaged bool
	// wanted is the version that was deployed last. It is nil where function is.
	wanted         *version
	revision, code string

	status function.Status
	// loggedState is the state that the log was last told of.
	loggedState function.State
}

// newEntry checks a record against today's flags, which may differ from those that it was deployed under.
func (p *Provider) newEntry(r record) *entry {
	e := &entry{record: r, id: fmt.Sprint(r.ref(), " ", r.Created.UnixNano())}
	e.status = function.Status{State: function.Starting, Wanted: r.Replicas, Details: function.Details{Text: "accepted"}}
	f, err := function.Parse(r.Deployment, p.config.Limits)
	if err == nil {
		err = cmp.Or(p.config.Limits.CheckReplicas("replicas", uint64(r.Replicas)), p.checkRunnable(f))
	}
	if err != nil {
		e.invalid = err.Error()
		return e
	}
	e.function = f
	e.revision, e.code = f.Revision(r.Deploys, nil), f.Code(r.Pushes, nil)
	e.wanted = &version{Deployment: r.Deployment, Deploys: r.Deploys, parsed: &control.Version{Revision: e.revision, Spec: f}}
	return e
}

// loadFunctions reads all functions from the state directory. One that cannot be read is listed as invalid.
func (p *Provider) loadFunctions() error {
	refs, err := p.store.list()
	for _, ref := range refs {
		var e *entry
		if r, err := p.store.load(ref); err == nil {
			p.parsePrevious(r)
			e = p.newEntry(r)
		} else {
			e = &entry{damaged: true, invalid: err.Error()}
			e.Deployment.Service, e.Deployment.Namespace = ref.Name, ref.Namespace
		}
		if e.invalid != "" {
			p.config.Log.Error("a stored function is not started", "function", ref, "error", e.invalid)
		}
		p.functions[ref] = e
		p.namespaces[ref.Namespace] = true // A function's namespace stays known even if the namespace's own file is lost.
	}
	return err
}

// parsePrevious makes a record's last good version ready to start, unless today's flags rule that version out.
func (p *Provider) parsePrevious(r record) {
	if r.Previous == nil {
		return
	}
	if f, err := function.Parse(r.Previous.Deployment, p.config.Limits); err == nil && p.checkRunnable(f) == nil {
		r.Previous.parsed = &control.Version{Revision: r.ReadyRevision, Spec: f}
	}
}

// onDisk gives the record to write. It leaves out the last good version while that is the deployment itself.
func (e *entry) onDisk() record {
	r := e.record
	if e.revision == e.ReadyRevision {
		r.Previous = nil
	}
	return r
}

// forControl describes the function to the control loop, all but its notes.
func (e *entry) forControl() control.Function {
	f := control.Function{
		Ref: e.ref(), ID: e.id, Created: e.Created, Annotations: e.Deployment.Annotations, Invalid: e.invalid,
		History: e.History, Count: e.Count, Autoscaled: true, Speeds: e.speeds(),
	}
	if e.wanted != nil {
		f.Wanted = e.wanted.parsed
	}
	if e.Previous != nil {
		f.LastGood = e.Previous.parsed
	}
	return f
}

// speeds gives what a profile has measured of the function's present code.
func (e *entry) speeds() speed.Results { return speed.Current(e.Profile, e.code) }
