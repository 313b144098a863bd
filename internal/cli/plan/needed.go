package plan

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Needed says how many GPUs it would take to run everything, including the functions that are deployed already.
type Needed struct {
	// GPUs is the total number of GPUs that would be in use.
	GPUs int `json:"gpus"`
	// More lists the GPUs that would have to be added to the existing ones.
	More []Kind `json:"more"`
}

// Kind is a number of GPUs with the same model and memory.
type Kind struct {
	Count  int         `json:"count"`
	Model  string      `json:"model"`
	Memory slice.Bytes `json:"memory"`
	// OnOneNode, if set, is the most of them that must be on one node of a cluster, for a replica on several GPUs.
	OnOneNode int `json:"onOneNode,omitempty"`
}

func (k Kind) String() string {
	text := fmt.Sprintf("%d more with %s", k.Count, k.Memory)
	switch {
	case k.OnOneNode == k.Count:
		text += ", on one node"
	case k.OnOneNode > 0:
		text += fmt.Sprintf(", on nodes with %d each", k.OnOneNode)
	}
	return text
}

// poolKey identifies the GPUs of one model on one node, from which a replica on several GPUs takes its set.
type poolKey struct{ node, model string }

// poolOf returns a GPU and others of its model on its node, up to count in all.
func (p *planner) poolOf(gpu model.GPU, count int) []model.GPU {
	gpus := []model.GPU{gpu}
	for _, other := range p.pools[poolKey{gpu.Node, gpu.Model}] {
		if len(gpus) == count {
			break
		}
		if other.UUID != gpu.UUID {
			gpus = append(gpus, other)
		}
	}
	return gpus
}

// needed adds GPUs like the existing ones until everything fits. It returns nil if no number of them is enough. Each
// attempt plans from scratch, so a real deploy onto exactly that many GPUs has the same result.
func (p *planner) needed(o outcome) *Needed {
	var more []model.GPU
	try := func(more []model.GPU) outcome { return p.settle(slices.Concat(p.gpus, more)) }
	for perReplica := 1; p.missing(o) > 0; perReplica *= 2 {
		missingBefore := p.missing(o)
		addedBefore := len(more)
		more = p.addGPUs(more, o, perReplica)
		o = try(more)
		// Parked replicas may take the new GPUs before the missing replicas do. So a lack of progress shows that
		// more GPUs will not help only if a new GPU was left empty.
		used := o.inUse()
		spare := slices.ContainsFunc(more[addedBefore:], func(gpu model.GPU) bool { return !used[gpu.UUID] })
		if p.missing(o) >= missingBefore && (spare || len(more) == addedBefore) {
			return nil
		}
	}
	used := o.inUse()
	more = slices.DeleteFunc(more, func(gpu model.GPU) bool { return !used[gpu.UUID] })

	// With spare GPUs, no replica is parked and no extra replica is preempted, so fewer GPUs than were used may be
	// enough.
	if len(more) > 1 && p.missing(try(more[:len(more)-1])) == 0 {
		more = more[:sort.Search(len(more)-1, func(n int) bool { return p.missing(try(more[:n])) == 0 })]
		used = try(more).inUse()
	}
	needed := &Needed{GPUs: len(used), More: []Kind{}}
	onNode := map[string]int{}
	for _, gpu := range more {
		i := slices.IndexFunc(needed.More, func(k Kind) bool { return k.Model == gpu.Model && k.Memory == gpu.Memory })
		if i < 0 {
			i = len(needed.More)
			needed.More = append(needed.More, Kind{Model: gpu.Model, Memory: gpu.Memory})
		}
		needed.More[i].Count++
		onNode[gpu.Node]++
		if onNode[gpu.Node] > 1 && strings.HasPrefix(gpu.Node, addedNodePrefix) {
			needed.More[i].OnOneNode = max(needed.More[i].OnOneNode, onNode[gpu.Node])
		}
	}
	return needed
}

// addedNodePrefix begins the names of the nodes that a plan adds. No real node can have such a name, and it sorts after theirs.
const addedNodePrefix = "~more-"

// addGPUs appends healthy, empty GPUs for perReplica times the missing replicas. They are of the kind with the most
// memory that the replica fits on, from a node that has as many as the replica takes.
func (p *planner) addGPUs(more []model.GPU, o outcome, perReplica int) []model.GPU {
	kinds := slices.SortedStableFunc(slices.Values(p.kinds), func(a, b model.GPU) int { return cmp.Compare(b.Memory, a.Memory) })
	for i := range kinds {
		kinds[i].Fault, kinds[i].Unavailable, kinds[i].Lost, kinds[i].NoAgent = "", "", false, false
		kinds[i].UsedByOthers, kinds[i].Links = 0, ""
		if kinds[i].Node != "" {
			kinds[i].ParkMemory, kinds[i].NoParkMemory = 0, false // In a cluster, more GPUs come with more nodes, and so with more host memory.
		}
	}
	empty := placement.NewLedger(kinds)
	// In a cluster, an added GPU is on another node, and so cannot make up a set with an existing one.
	ownNodes := slices.ContainsFunc(p.functions(), func(f control.Function) bool {
		return f.Wanted != nil && f.Wanted.Spec.Slice != nil && f.Wanted.Spec.Slice.Count > 1
	})
	for _, w := range p.wanted {
		missing := perReplica * o.missing(w)
		if missing == 0 || w.parsed.Slice == nil {
			continue
		}
		count := w.parsed.Slice.GPUs()
		i := slices.IndexFunc(kinds, func(gpu model.GPU) bool {
			return len(p.pools[poolKey{gpu.Node, gpu.Model}]) >= count &&
				empty.Fits(gpu.UUID, placement.Want{Ask: *w.parsed.Slice, OnNode: w.Wanted.OnNode})
		})
		for ; i >= 0 && missing > 0; missing-- {
			gpu := kinds[i]
			if ownNodes && gpu.Node != "" {
				gpu.Node = fmt.Sprintf("%s%06d", addedNodePrefix, len(more))
				p.nodes[gpu.Node] = p.nodes[kinds[i].Node]
			}
			for range count {
				gpu.UUID = fmt.Sprint("more-", len(more))
				more = append(more, gpu)
			}
		}
	}
	return more
}

// missing counts the required replicas, over all functions in the files, that found no room.
func (p *planner) missing(o outcome) (count int) {
	for _, w := range p.wanted {
		count += o.missing(w)
	}
	return count
}

// inUse returns the UUIDs of the GPUs that have a replica.
func (o outcome) inUse() map[string]bool {
	used := map[string]bool{}
	for _, gpu := range o.Usage {
		if gpu.Replicas > 0 {
			used[gpu.UUID] = true
		}
	}
	return used
}
