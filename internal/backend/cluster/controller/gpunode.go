package controller

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// ledgerWrites bring the bookings, profiles and parking budget in each GPUNode's status up to date.
func (c *controller) ledgerWrites(o *observation, d *control.Decision) (writes []control.Write) {
	byNode := map[string][]model.Usage{}
	for _, gpu := range d.Usage {
		byNode[gpu.Node] = append(byNode[gpu.Node], gpu)
	}
	profiles := o.profilesInUse(d.Replicas)
	for name, node := range o.gpuNodes {
		ledger := kubeobject.LedgerOf(byNode[name])
		ledger.Profiles = profiles[name]
		ledger.Parking = o.budgets[name].report(byNode[name], c.reservationFailure(name).reason)
		if equality.Semantic.DeepEqual(ledger, node.Status.Ledger) {
			continue
		}
		store := func(ctx context.Context) error {
			patch := kubeclient.MergePatch(map[string]any{"status": ledger})
			return ignoreStale(c.Client.Status().Patch(ctx, node.DeepCopy(), patch))
		}
		writes = append(writes, control.Write{Kind: "gpunode_status", Key: name, Do: store})
	}
	return writes
}

// profilesInUse lists, for each node, the FunctionProfiles of its live pods. Each hash comes from the profile as it is
// stored, so an agent that sees a new hash never fetches an older profile.
func (o *observation) profilesInUse(replicas map[function.Ref][]model.Replica) map[string][]v1.ProfileInUse {
	byNode := map[string][]v1.ProfileInUse{}
	for ref, profile := range o.profiles {
		for _, r := range replicas[ref] {
			if r.Booking != nil && r.Phase != model.Ended {
				node := o.nodeOf[r.Booking.GPUs.First()]
				inUse := v1.ProfileInUse{Namespace: ref.Namespace, Name: ref.Name, Hash: profile.Spec.Hash}
				byNode[node] = append(byNode[node], inUse)
			}
		}
	}
	for node, list := range byNode {
		slices.SortFunc(list, func(a, b v1.ProfileInUse) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		byNode[node] = slices.Compact(list)
	}
	return byNode
}
