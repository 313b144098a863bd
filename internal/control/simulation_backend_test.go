package control_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// stopTakes is the time from the end of a replica's drain until its room is free.
const stopTakes = 50 * time.Millisecond

// Observe implements control.Backend. The loop may change the replicas, so it gets copies.
func (s *simulation) Observe(context.Context, time.Time) (control.State, error) {
	state := s.state
	state.Replicas = make(map[function.Ref][]model.Replica, len(s.state.Replicas))
	for ref, replicas := range s.state.Replicas {
		state.Replicas[ref] = slices.Clone(replicas)
	}
	return state, nil
}

// Apply implements control.Backend, in the order of the local back end.
func (s *simulation) Apply(_ context.Context, d *control.Decision) {
	for _, stop := range d.Stop {
		r := s.replica(stop.Function, stop.Name)
		r.Phase, r.AwaitsDrain = model.Stopping, true
		s.passIn(passDelay)
	}
	for _, drain := range d.Drained {
		s.end(drain.Function, s.replica(drain.Function, drain.Name))
	}
	for _, start := range d.Start {
		s.start(start)
	}
	for _, change := range d.Change {
		s.change(change)
	}
	s.checkMemory()
	for i, m := range s.served {
		m.status = d.Statuses[m.ref]
		s.state.Functions[i].History = m.status.History
		s.route(m)
	}
}

func (s *simulation) replica(ref function.Ref, name string) *model.Replica {
	replicas := s.state.Replicas[ref]
	return &replicas[slices.IndexFunc(replicas, func(r model.Replica) bool { return r.Name == name })]
}

// later changes a replica after a delay, unless it is gone by then, and triggers a pass.
func (s *simulation) later(delay time.Duration, ref function.Ref, id string, change func(*model.Replica)) {
	s.after(delay, func() {
		replicas := s.state.Replicas[ref]
		if i := slices.IndexFunc(replicas, func(r model.Replica) bool { return r.ID == id }); i >= 0 {
			change(&replicas[i])
			s.passIn(passDelay)
		}
	})
}

func (s *simulation) start(start fleet.Start) {
	s.started++
	id, load := fmt.Sprint(start.Name, "/", s.started), s.byRef[start.Function].Load
	s.state.Replicas[start.Function] = append(s.state.Replicas[start.Function], model.Replica{
		ID: id, Name: start.Name, Revision: start.Revision, Booking: new(start.Booking.Stored()),
		Created: s.time(), StartingSince: s.time(), CallTimeout: function.DefaultLimits().CallTimeout,
	})
	s.later(load, start.Function, id, func(r *model.Replica) {
		if r.Phase == model.Starting {
			r.Phase, r.StartTook, r.ReadySince = model.Ready, load, s.time()
		}
	})
}

func (s *simulation) end(ref function.Ref, r *model.Replica) {
	s.checkUnused(ref, r, "ended")
	id := r.ID
	r.AwaitsDrain = false
	s.later(stopTakes, ref, id, func(*model.Replica) {
		delete(s.byRef[ref].endpoints, id)
		s.state.Replicas[ref] = slices.DeleteFunc(s.state.Replicas[ref], func(r model.Replica) bool { return r.ID == id })
		if len(s.state.Replicas[ref]) == 0 {
			delete(s.state.Replicas, ref)
		}
	})
}

// change stores a booking and a parking state, and acts as the enforcer. Parking a model takes as long as waking it.
func (s *simulation) change(change fleet.Change) {
	r := s.replica(change.Function, change.Name)
	token := change.Parking.Token()
	isNew := token != r.Parking.Token()
	r.Booking, r.Parking = new(change.Booking.Stored()), change.Parking
	s.passIn(passDelay)
	if !isNew || r.Parking.State != model.Saving && r.Parking.State != model.Waking {
		return
	}
	s.checkUnused(change.Function, r, "parked or woken")
	if r.Parking.State == model.Waking {
		s.woken++
	}
	s.later(s.byRef[change.Function].Wake, change.Function, r.ID, func(r *model.Replica) { r.Applied.Acknowledged = token })
}

func (s *simulation) checkUnused(ref function.Ref, r *model.Replica, verb string) {
	if e := s.byRef[ref].endpoints[r.ID]; e != nil && len(e.calls) > 0 {
		s.fail("%s is %s with %d calls in flight", r.Name, verb, len(e.calls))
	}
}

// checkMemory adds up what the replicas hold, from their models' sizes and without the fleet's own books.
// A replica holds its memory until it is gone, and holds it in both places while it is being parked or woken.
func (s *simulation) checkMemory() {
	var host slice.Bytes
	onGPU := map[string]slice.Bytes{}
	for ref, replicas := range s.state.Replicas {
		memory := s.byRef[ref].Memory
		for i := range replicas {
			r := &replicas[i]
			if r.Parking.State != model.Parked {
				onGPU[r.Booking.GPUs.First()] += memory
			}
			if r.Parking.IsSavingOrParked() || r.Parking.State == model.Waking {
				host += memory
			}
		}
	}
	for _, gpu := range s.state.GPUs {
		if onGPU[gpu.UUID] > gpu.Memory {
			s.fail("replicas hold %s of %s, which has %s", onGPU[gpu.UUID], gpu.UUID, gpu.Memory)
		}
	}
	if s.machine.HostMemory > 0 && host > s.machine.HostMemory {
		s.fail("replicas hold %s of host memory, and the budget is %s", host, s.machine.HostMemory)
	}
}
