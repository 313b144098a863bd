package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// changedLedgers gives the bookings and profiles of each GPUNode that shows others.
func changedLedgers(o *observation, usage []model.Usage) map[*v1.GPUNode]v1.Ledger {
	byNode := map[string][]model.Usage{}
	for _, gpu := range usage {
		byNode[gpu.Node] = append(byNode[gpu.Node], gpu)
	}
	changed := map[*v1.GPUNode]v1.Ledger{}
	profiles := o.profilesInUse()
	for name, node := range o.gpuNodes {
		ledger := kubeobject.LedgerOf(byNode[name])
		if ledger.Profiles = profiles[name]; !equality.Semantic.DeepEqual(ledger, node.Status.Ledger) {
			changed[node] = ledger
		}
	}
	return changed
}

func (c *controller) writeLedger(ctx context.Context, node *v1.GPUNode, ledger v1.Ledger) error {
	return ignoreReplaced(c.Client.Status().Patch(ctx, node.DeepCopy(), kubeclient.MergePatch(map[string]any{"status": ledger})))
}
