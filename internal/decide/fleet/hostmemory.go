package fleet

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// hostMemory keeps the parked replicas of each node within the node's budget. It counts only what is really parked, on
// its way there or back, or kept by its server. A replica is counted at its booked size, which is the most that it can have on its GPU.
type hostMemory struct {
	unloader *unloader
	// byGPU has an entry for each GPU whose node has a budget. The GPUs of one node share their entry.
	byGPU map[string]*nodeMemory
	// nodes are the distinct values of byGPU.
	nodes []*nodeMemory
}

// nodeMemory is one node's host memory for parking.
type nodeMemory struct {
	budget slice.Bytes
	// used is what is taken now, also by replicas that are waking or stopping.
	used      slice.Bytes
	occupants []*occupant
}

func newHostMemory(s Snapshot, u *unloader) hostMemory {
	h := hostMemory{unloader: u, byGPU: map[string]*nodeMemory{}}
	byNode := map[string]*nodeMemory{}
	for i := range s.GPUs {
		gpu := &s.GPUs[i]
		if gpu.ParkMemory == 0 && !gpu.NoParkMemory || h.byGPU[gpu.UUID] != nil {
			continue
		}
		node := byNode[gpu.Node]
		if node == nil {
			node = &nodeMemory{}
			if !gpu.NoParkMemory {
				node.budget = gpu.ParkMemory
			}
			byNode[gpu.Node] = node
			h.nodes = append(h.nodes, node)
		}
		for _, o := range u.byGPU[gpu.UUID] {
			if !o.Booking.OnSeveralGPUs() || !slices.Contains(node.occupants, o) {
				node.occupants = append(node.occupants, o)
			}
		}
		h.byGPU[gpu.UUID] = node
	}
	for _, replicas := range s.Replicas {
		for i := range replicas {
			r := &replicas[i]
			if r.Booking == nil || r.Phase == model.Ended || !r.UsesHostMemory() {
				continue
			}
			if node := h.byGPU[r.Booking.GPUs.First()]; node != nil {
				node.used += r.Booking.HostMemory()
			}
		}
	}
	return h
}

// freeLater gives what is left of the budget once all that the step has decided so far is done.
func (n *nodeMemory) freeLater() slice.Bytes {
	free := n.budget
	for _, o := range n.occupants {
		if (o.Booking.Parked || o.Parking.IsSavingOrParked() || o.KeepsHostMemory()) && !o.isGone() {
			free -= o.Booking.HostMemory()
		}
	}
	return free
}

// hasRoom tells whether a replica can be parked without stopping another.
func (h hostMemory) hasRoom(o *occupant) bool {
	node := h.byGPU[o.firstGPU()]
	return node == nil || o.KeepsHostMemory() || node.freeLater() >= o.Booking.HostMemory()
}

// take counts a replica's host memory as used, if that much is free now.
func (h hostMemory) take(o *occupant) bool {
	node := h.byGPU[o.firstGPU()]
	if node == nil || o.KeepsHostMemory() {
		return true
	}
	if node.used+o.Booking.HostMemory() > node.budget {
		return false
	}
	node.used += o.Booking.HostMemory()
	return true
}

// makeRoom tells whether a replica can be parked, if need be in the place of less valuable parked ones. It stops those once
// the replica's calls are over, as its drain may be called off until then.
func (h hostMemory) makeRoom(o *occupant) bool {
	node := h.byGPU[o.firstGPU()]
	if node == nil || o.KeepsHostMemory() {
		return true
	}
	var (
		victims []*occupant
		lost    float64
		missing = o.Booking.HostMemory() - node.freeLater()
	)
	for _, parked := range node.parkedByValue() {
		if missing > 0 && !isAwaited(parked.owner) {
			victims = append(victims, parked)
			lost += parked.gainFromParking()
			missing -= parked.Booking.HostMemory()
		}
	}
	if missing > 0 || len(victims) > 0 && lost >= o.gainFromParking() {
		return false
	}
	if o.hasNoCall() {
		for _, parked := range victims {
			h.unloader.stop(parked, function.StoppedForHostMemory)
		}
	}
	return true
}

// enforceBudgets stops the least valuable parked replicas of each node whose budget has shrunk below what is parked.
// If that is not enough, it also stops woken servers that keep their host memory.
func (h hostMemory) enforceBudgets() {
	for _, node := range h.nodes {
		if node.used <= node.budget {
			continue
		}
		woken := slices.DeleteFunc(slices.Clone(node.occupants), func(o *occupant) bool {
			return !o.KeepsHostMemory() || o.Parking.State != model.Awake || o.isGone()
		})
		for _, o := range slices.Concat(node.parkedByValue(), woken) {
			if node.freeLater() < 0 {
				h.unloader.stop(o, function.StoppedForHostMemory)
			}
		}
	}
}

// parkedByValue lists the node's parked replicas, the one that gains the least for each byte first.
func (n *nodeMemory) parkedByValue() []*occupant {
	parked := slices.DeleteFunc(slices.Clone(n.occupants), func(o *occupant) bool {
		return o.Parking.State != model.Parked || o.isGone()
	})
	slices.SortStableFunc(parked, func(a, b *occupant) int {
		return cmp.Or(
			cmp.Compare(a.gainFromParking()/float64(a.Booking.HostMemory()), b.gainFromParking()/float64(b.Booking.HostMemory())),
			a.Parking.Since.Compare(b.Parking.Since),
		)
	})
	return parked
}

// gainFromParking is in proportion to the waiting that the replica's calls are spared if it is parked and not stopped.
func (o *occupant) gainFromParking() float64 {
	return o.owner.demand.callRate() * max(o.loadTime()-o.wakeTime(), o.loadTime()/wakesPerTurn).Seconds()
}
