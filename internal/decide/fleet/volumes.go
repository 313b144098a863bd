package fleet

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// holders counts, for a volume that only one node can mount at a time, the replicas that have it, by their node.
type holders map[string]int

// listHolders leaves out lost replicas, since the cluster takes a volume from a node that does not answer.
func (r *room) listHolders(replicas map[function.Ref][]model.Replica) {
	for _, ofFunction := range replicas {
		for i := range ofFunction {
			if replica := &ofFunction[i]; len(replica.Attaches) > 0 {
				r.attach(replica.Attaches, r.holdsOn(*replica))
			}
		}
	}
}

// holdsOn names the node on which a replica has its volumes, or gives "".
func (r *room) holdsOn(replica model.Replica) string {
	switch {
	case replica.Lost || replica.Phase == model.Ended:
		return ""
	case replica.Booking != nil:
		return cmp.Or(replica.Node, r.Now.GPU(replica.Booking.GPUs.First()).Node)
	}
	return replica.Node
}

func (r *room) attach(volumes []string, node string) {
	for _, volume := range volumes {
		if r.attached[volume] == nil {
			r.attached[volume] = holders{}
		}
		if node != "" {
			r.attached[volume][node]++
		}
	}
}

// mounts keeps a replica to the nodes that can mount its volumes, and to the one that will still have them once some replicas have gone.
func (s *step) mounts(gone []model.Replica) func(node string) bool {
	anywhere := s.claim.Mounts
	if len(s.claim.Attaches) == 0 {
		return anywhere
	}
	var held []string
	for _, volume := range s.claim.Attaches {
		for node, count := range s.room.attached[volume] {
			for _, r := range gone {
				if s.room.holdsOn(r) == node && slices.Contains(r.Attaches, volume) {
					count--
				}
			}
			if count > 0 {
				held = append(held, node)
			}
		}
	}
	return func(node string) bool {
		return (anywhere == nil || anywhere(node)) && !slices.ContainsFunc(held, func(other string) bool { return other != node })
	}
}
