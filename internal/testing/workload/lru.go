package workload

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Model is what it costs to have one model on a GPU. Once there, a model serves any number of calls at once.
type Model struct {
	Memory slice.Bytes
	// Load is how long the model takes to start.
	Load time.Duration
	// Wake is how long the model takes to come back from host memory. It is 0 for a model that is stopped, not parked.
	Wake time.Duration
	// Unload is how long the model takes to give up its room. It is 0 in the baseline of a target. Another value shows
	// how much of a wait is due to unloading only once the room is needed.
	Unload time.Duration
}

// Machine is where the models run.
type Machine struct {
	// GPUs has each GPU's memory.
	GPUs []slice.Bytes
	// HostMemory is what parked models may take together. Zero means no limit.
	HostMemory slice.Bytes
}

// IdealLRU returns how long the calls wait on a machine that starts empty and follows these rules:
//
//   - To make room it unloads idle models, the least recently used first, and stops as soon as there is enough.
//     It unloads none unless that gives enough room.
//   - Noticing and deciding take no time, nor does unloading unless a Model says so. Loads do not slow each other.
//   - The calls that wait for one model are served together.
//   - The model that has waited longest goes first, but one that fits is not held behind one that does not.
//   - A model that can wake is parked, and may wake on any GPU. Where host memory is short, the least recently used
//     parked model is stopped.
//
// The calls must be in order of arrival, and each model must fit on an empty GPU.
func IdealLRU(machine Machine, models []Model, calls []Call) Waits {
	l := lru{free: slices.Clone(machine.GPUs), hostMemory: machine.HostMemory, calls: calls, waits: make(Waits, len(calls))}
	for _, m := range models {
		l.models = append(l.models, &lruModel{Model: m, gpu: noGPU})
	}
	for next := 0; next < len(calls) || len(l.queue) > 0; {
		l.now = l.nextRelease()
		if next < len(calls) {
			l.now = min(l.now, calls[next].At)
		}
		if l.now == never {
			panic("workload: a model fits on no GPU")
		}
		for ; next < len(calls) && calls[next].At == l.now; next++ {
			l.arrive(next)
		}
		l.queue = slices.DeleteFunc(l.queue, l.load)
	}
	return l.waits
}

const (
	noGPU = -1
	never = time.Duration(1<<63 - 1)
)

// lru is the state of a run of IdealLRU.
type lru struct {
	now    time.Duration
	models []*lruModel
	// free has each GPU's free memory.
	free       []slice.Bytes
	hostMemory slice.Bytes
	// queue has the models that wait for room, in the order of their first waiting calls.
	queue []*lruModel
	calls []Call
	waits Waits
}

type lruModel struct {
	Model
	// gpu is where the model is loaded or loading, or noGPU.
	gpu    int
	parked bool
	// readyAt is when the model's latest load ends, and idleAt when the last of the calls that it has taken ends.
	readyAt, idleAt time.Duration
	// waiting has the indexes of the calls that wait for the model to get room.
	waiting []int
}

// nextRelease returns when the next busy model becomes idle.
func (l *lru) nextRelease() time.Duration {
	next := never
	for _, m := range l.models {
		if m.idleAt > l.now {
			next = min(next, m.idleAt)
		}
	}
	return next
}

func (l *lru) arrive(call int) {
	m := l.models[l.calls[call].Model]
	if m.gpu != noGPU {
		l.serve(m, call)
		return
	}
	if len(m.waiting) == 0 {
		l.queue = append(l.queue, m)
	}
	m.waiting = append(m.waiting, call)
}

// serve gives a call to a model that is loaded or loading.
func (l *lru) serve(m *lruModel, call int) {
	start := max(l.now, m.readyAt)
	l.waits[call] = start - l.calls[call].At
	m.idleAt = max(m.idleAt, start+l.calls[call].Lasts)
}

// load begins to load a model for its waiting calls, and tells whether there was room.
func (l *lru) load(m *lruModel) bool {
	gpu, victims := l.findRoom(m.Memory)
	if gpu == noGPU {
		return false
	}
	begins := l.now
	for _, victim := range victims {
		l.free[gpu] += victim.Memory
		victim.gpu, victim.parked = noGPU, victim.Wake > 0
		begins = max(begins, l.now+victim.Unload)
	}
	m.readyAt = begins + m.Load
	if m.parked {
		m.readyAt = begins + m.Wake
	}
	m.gpu, m.parked = gpu, false
	l.free[gpu] -= m.Memory
	l.fitHostMemory()
	for _, call := range m.waiting {
		l.serve(m, call)
	}
	m.waiting = nil
	return true
}

// findRoom returns the fullest GPU that has the memory free. Failing that, it goes through the idle models in order of
// their last use, and returns the first GPU on which they add up to enough, with the models to unload there.
func (l *lru) findRoom(memory slice.Bytes) (gpu int, victims []*lruModel) {
	gpu = noGPU
	for i, free := range l.free {
		if free >= memory && (gpu == noGPU || free < l.free[gpu]) {
			gpu = i
		}
	}
	if gpu != noGPU {
		return gpu, nil
	}
	room, victimsOn := slices.Clone(l.free), make([][]*lruModel, len(l.free))
	for _, m := range l.byLastUse() {
		if m.gpu == noGPU || m.idleAt > l.now {
			continue
		}
		room[m.gpu] += m.Memory
		victimsOn[m.gpu] = append(victimsOn[m.gpu], m)
		if room[m.gpu] >= memory {
			return m.gpu, victimsOn[m.gpu]
		}
	}
	return noGPU, nil
}

// fitHostMemory stops the least recently used parked models until the others fit.
func (l *lru) fitHostMemory() {
	if l.hostMemory == 0 {
		return
	}
	var parked slice.Bytes
	for _, m := range slices.Backward(l.byLastUse()) {
		if m.parked {
			parked += m.Memory
			m.parked = parked <= l.hostMemory
		}
	}
}

func (l *lru) byLastUse() []*lruModel {
	return slices.SortedStableFunc(slices.Values(l.models), func(a, b *lruModel) int { return cmp.Compare(a.idleAt, b.idleAt) })
}
