package local

import (
	"cmp"
	"fmt"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/speed"
)

// entry is a function in memory: its stored record, and what has been derived from that record. The provider's lock
// guards the record's Count, History and Previous, and also status and loggedState. The other fields never change.
type entry struct {
	record
	// id differs from that of an earlier function with the same name.
	id string
	// function is the parsed deployment. It is nil if the record cannot be used.
	function *function.Function
	// invalid says why function is nil.
	invalid string
	// damaged says that the function's file cannot be read, and must not be overwritten.
	damaged bool
	// wanted is the version that was deployed last. It is nil if the function is invalid.
	wanted *version
	// revision identifies the wanted version.
	revision string
	// code is a hash that identifies the wanted version's code. A profile's measurements are valid for one such hash.
	code string

	// status is the function's status as of the last pass.
	status function.Status
	// loggedState is the state that was last written to the log, so that each change is logged once.
	loggedState function.State
}

// newEntry makes the entry for a record. It checks the record against the provider's current flags, which may differ
// from those that the function was deployed under.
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
	e.revision = f.Revision(r.Deploys, nil)
	e.code = f.CodeHash(r.Pushes, nil)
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
		p.functions[ref] = e
		p.namespaces[ref.Namespace] = true // A function's namespace stays known even if the namespace's own file is lost.
	}
	return err
}

func (p *Provider) logInvalidFunctions() {
	for ref, e := range p.functions {
		if e.invalid != "" {
			p.config.Log.Error("a stored function is not started", "function", ref, "error", e.invalid)
		}
	}
}

// parsePrevious makes a record's last good version ready to start, unless the current flags rule it out.
func (p *Provider) parsePrevious(r record) {
	if r.Previous == nil {
		return
	}
	if f, err := function.Parse(r.Previous.Deployment, p.config.Limits); err == nil && p.checkRunnable(f) == nil {
		r.Previous.parsed = &control.Version{Revision: r.ReadyRevision, Spec: f}
	}
}

// onDisk returns the record to write. It leaves out the last good version while that is also the wanted version.
func (e *entry) onDisk() record {
	r := e.record
	if e.revision == e.ReadyRevision {
		r.Previous = nil
	}
	return r
}

// forControl describes the function to the control loop. The caller adds the notes.
func (e *entry) forControl() control.Function {
	f := control.Function{
		Ref: e.ref(), ID: e.id, Created: e.Created, Annotations: e.Deployment.Annotations, WhyInvalid: e.invalid,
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
