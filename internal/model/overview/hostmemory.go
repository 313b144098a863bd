package overview

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// HostMemory is what parking takes of one machine's host memory.
type HostMemory struct {
	// Node is empty on one machine.
	Node string `json:"node,omitempty"`
	// Parked is the host memory that the machine's parked replicas take.
	Parked slice.Bytes `json:"parked"`
	// Budget is the most that they may take. It is nil where there is no limit.
	Budget *slice.Bytes `json:"budget"`
}

// HostMemoryOf adds up the GPUs' parked memory by machine, in the order of the nodes' names.
func HostMemoryOf(gpus []model.Usage) []HostMemory {
	var machines []HostMemory
	index := map[string]int{}
	for i := range gpus {
		gpu := &gpus[i]
		if _, seen := index[gpu.Node]; !seen {
			index[gpu.Node] = len(machines)
			machines = append(machines, HostMemory{Node: gpu.Node, Budget: budgetOf(&gpu.GPU)})
		}
		machines[index[gpu.Node]].Parked += gpu.ParkedMemory
	}
	slices.SortFunc(machines, func(a, b HostMemory) int { return cmp.Compare(a.Node, b.Node) })
	return machines
}

// budgetOf returns the budget of a GPU's machine, which each of the machine's GPUs repeats.
func budgetOf(gpu *model.GPU) *slice.Bytes {
	switch {
	case gpu.NoParkMemory:
		return new(slice.Bytes(0))
	case gpu.ParkMemory > 0:
		return new(gpu.ParkMemory)
	}
	return nil
}

// TotalHostMemory adds up machines. The total has no budget if any of them has none.
func TotalHostMemory(machines []HostMemory) HostMemory {
	total := HostMemory{Budget: new(slice.Bytes)}
	for _, machine := range machines {
		total.Parked += machine.Parked
		if machine.Budget == nil {
			total.Budget = nil
		} else if total.Budget != nil {
			*total.Budget += *machine.Budget
		}
	}
	return total
}

// String gives the amounts, as in "14Gi of 32Gi", or "14Gi" where there is no limit.
func (h HostMemory) String() string {
	if h.Budget == nil {
		return h.Parked.String()
	}
	return h.Parked.String() + " of " + h.Budget.String()
}
