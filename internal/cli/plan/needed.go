package plan

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Needed is the GPUs that would hold everything, what is deployed already included.
type Needed struct {
	GPUs int `json:"gpus"`
	// More lists those among them that are not there yet.
	More []Kind `json:"more"`
}

// Kind is some GPUs that are alike.
type Kind struct {
	Count  int         `json:"count"`
	Model  string      `json:"model"`
	Memory slice.Bytes `json:"memory"`
}

// needed adds GPUs like those that are there until everything fits, and gives nil where that never does.
// Each try starts afresh, so a deploy onto just that many ends in the same way.
func (p *planner) needed(o outcome) *Needed {
	var more []model.GPU
	try := func(more []model.GPU) outcome { return p.settle(slices.Concat(p.gpus, more)) }
	for each := 1; p.missing(o) > 0; each *= 2 {
		before, had := p.missing(o), len(more)
		more = p.addGPUs(more, o, each)
		o = try(more)
		// Models that took turns may take the new GPUs first. Only one that is left empty shows that more will not help.
		used := o.inUse()
		spare := slices.ContainsFunc(more[had:], func(gpu model.GPU) bool { return !used[gpu.UUID] })
		if p.missing(o) >= before && (spare || len(more) == had) {
			return nil
		}
	}
	used := o.inUse()
	more = slices.DeleteFunc(more, func(gpu model.GPU) bool { return !used[gpu.UUID] })

	// With room to spare, nobody parks and no extra replica gives way, so fewer may do.
	if len(more) > 1 && p.missing(try(more[:len(more)-1])) == 0 {
		more = more[:sort.Search(len(more)-1, func(n int) bool { return p.missing(try(more[:n])) == 0 })]
		used = try(more).inUse()
	}
	needed := &Needed{GPUs: len(used), More: []Kind{}}
	for _, gpu := range more {
		i := slices.IndexFunc(needed.More, func(k Kind) bool { return k.Model == gpu.Model && k.Memory == gpu.Memory })
		if i < 0 {
			i, needed.More = len(needed.More), append(needed.More, Kind{Model: gpu.Model, Memory: gpu.Memory})
		}
		needed.More[i].Count++
	}
	return needed
}

// addGPUs adds so many for each missing replica, of the largest kind that would take it.
func (p *planner) addGPUs(more []model.GPU, o outcome, each int) []model.GPU {
	kinds := slices.SortedStableFunc(slices.Values(p.kinds), func(a, b model.GPU) int { return cmp.Compare(b.Memory, a.Memory) })
	for i := range kinds {
		kinds[i].Fault, kinds[i].Unavailable, kinds[i].Lost, kinds[i].NoAgent = "", "", false, false
		kinds[i].HeldByOthers = 0
		if kinds[i].Node != "" {
			kinds[i].ParkMemory = 0 // In a cluster, more GPUs come with more nodes, and so with more host memory.
		}
	}
	empty := placement.NewLedger(kinds)
	for _, w := range p.wanted {
		missing := each * o.missing(w)
		if missing == 0 || w.parsed.Slice == nil {
			continue
		}
		i := slices.IndexFunc(kinds, func(gpu model.GPU) bool {
			return empty.Fits(gpu.UUID, placement.Want{Ask: *w.parsed.Slice, OnNode: w.Wanted.OnNode})
		})
		for ; i >= 0 && missing > 0; missing-- {
			gpu := kinds[i]
			gpu.UUID = fmt.Sprint("more-", len(more))
			more = append(more, gpu)
		}
	}
	return more
}

func (p *planner) missing(o outcome) (count int) {
	for _, w := range p.wanted {
		count += o.missing(w)
	}
	return count
}

func (o outcome) inUse() map[string]bool {
	used := map[string]bool{}
	for _, gpu := range o.Usage {
		if gpu.Replicas > 0 {
			used[gpu.UUID] = true
		}
	}
	return used
}
