package fleet

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
)

// volumeAttachments tracks the volumes that only one node can mount at a time. For each volume and node, it counts the
// replicas that use the volume on that node.
type volumeAttachments map[string]map[string]int

// add counts one replica that uses the volumes on a node. An empty node counts for nothing.
func (a volumeAttachments) add(volumes []string, node string) {
	if node == "" {
		return
	}
	for _, volume := range volumes {
		if a[volume] == nil {
			a[volume] = map[string]int{}
		}
		a[volume][node]++
	}
}

// volumeNode names the node on which a replica keeps its volumes attached, or gives "" if there is none.
// A lost replica keeps none, since the cluster takes a volume away from a node that does not answer.
func (r *room) volumeNode(replica *model.Replica) string {
	switch {
	case replica.Lost || replica.Phase == model.Ended:
		return ""
	case replica.Booking != nil:
		return cmp.Or(replica.Node, nodeOf(replica.Booking, r.Now))
	}
	return replica.Node
}

// mountRule gives the test of whether a new replica of a version can have its volumes on a node: the node must be able
// to mount them, and no other node may still have them attached once the replicas in gone have stopped.
// A nil result allows every node.
func (r *room) mountRule(version *Version, gone []model.Replica) func(node string) bool {
	canMount := version.Mounts
	if len(version.SingleNodeVolumes) == 0 {
		return canMount
	}
	var attachedOn []string
	for _, volume := range version.SingleNodeVolumes {
		for node, users := range r.attachments[volume] {
			for i := range gone {
				if r.volumeNode(&gone[i]) == node && slices.Contains(gone[i].SingleNodeVolumes, volume) {
					users--
				}
			}
			if users > 0 {
				attachedOn = append(attachedOn, node)
			}
		}
	}
	return func(node string) bool {
		attachedElsewhere := slices.ContainsFunc(attachedOn, func(other string) bool { return other != node })
		return !attachedElsewhere && (canMount == nil || canMount(node))
	}
}
