package controller

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Parking says how host memory is reserved for parked replicas.
type Parking struct {
	Limit    kubeobject.ParkingLimit
	Template kubeobject.ReservationTemplate
	// Cache has the reservations, and Informers announces their changes.
	Cache     client.Reader
	Informers cache.Informers
}

// nodeBudget is one node's host memory for parking, as one pass sees it.
type nodeBudget struct {
	// node is nil if the Node is gone.
	node *corev1.Node
	// limit is the most that may be reserved. Where unlimited is set, parking takes no memory and nothing is reserved.
	limit     slice.Bytes
	unlimited bool

	// parkable adds up the host memory of the replicas that would park in the reservation.
	parkable slice.Bytes
	// selfRequested adds up the host memory that the other replicas which can park have in their own pods' requests.
	selfRequested slice.Bytes
	// inUse adds up the host memory of all replicas that are parked, on their way there or back, or keep it while awake.
	inUse slice.Bytes

	reservations []*corev1.Pod
	// reserved adds up the reservations that the scheduler has bound, and that are not on their way out.
	reserved slice.Bytes
}

// budgets has a nodeBudget by the node's name.
type budgets map[string]*nodeBudget

// readBudgets gives the budget of each node that has a GPUNode or a reservation, with no replica counted yet.
func (c *controller) readBudgets(ctx context.Context, o *observation) (budgets, error) {
	var pods corev1.PodList
	err := c.Parking.Cache.List(ctx, &pods,
		client.InNamespace(c.Parking.Template.Owner.Namespace), client.HasLabels{kubeobject.LabelReservation})
	if err != nil {
		return nil, err
	}
	all := make(budgets, len(o.gpuNodes))
	for name, gpuNode := range o.gpuNodes {
		limit, limited := c.Parking.Limit.On(gpuNode, o.nodes[name])
		all[name] = &nodeBudget{node: o.nodes[name], limit: limit, unlimited: !limited}
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		name, size := kubeobject.ReservedBy(pod)
		if all[name] == nil {
			all[name] = &nodeBudget{}
		}
		all[name].reservations = append(all[name].reservations, pod)
		if isBound(pod) && !isEnding(pod) {
			all[name].reserved += size
		}
	}
	return all, nil
}

func isBound(pod *corev1.Pod) bool  { return pod.Spec.NodeName != "" }
func isEnding(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil || kubeobject.Terminal(pod) }

// countReplica adds a replica to its node's budget. A replica that is stopping counts only if it may be in host memory.
func (o *observation) countReplica(pod *corev1.Pod, r *model.Replica) {
	if r.Booking == nil || !r.Booking.Parkable {
		return
	}
	b, size := o.budgets[cmp.Or(pod.Spec.NodeName, o.nodeOf[r.Booking.GPUs.First()])], r.Booking.HostMemory()
	inUse := r.Parking.State == model.Draining || r.UsesHostMemory()
	if b == nil || !inUse && r.Phase == model.Stopping {
		return
	}
	if inUse {
		b.inUse += size
	}
	if kubeobject.ParksInReservation(pod) {
		b.parkable += size
	} else if isBound(pod) {
		b.selfRequested += size
	}
}

// setParkMemory tells the loop how much may be parked on each GPU's node.
func (all budgets) setParkMemory(gpus []model.GPU) {
	for i := range gpus {
		gpu := &gpus[i]
		gpu.ParkMemory, gpu.NoParkMemory = 0, false
		// The GPUs are listed a moment before the GPUNodes, so a node that has just been deleted has no budget.
		if b := all[gpu.Node]; b != nil && !b.unlimited {
			gpu.ParkMemory, gpu.NoParkMemory = b.size(), b.size() == 0
		}
	}
}

// size is how much the node's parked replicas may take now: all that the scheduler counts on their behalf.
func (b *nodeBudget) size() slice.Bytes {
	if b.isSimulated() {
		return b.selfRequested + b.limit
	}
	return b.selfRequested + min(b.reserved, b.limit)
}

// wanted is how much should be reserved.
func (b *nodeBudget) wanted() slice.Bytes {
	if b.isSimulated() {
		return 0
	}
	return min(b.parkable, b.limit)
}

// reliedOn is how much of the reservation the parked replicas take.
func (b *nodeBudget) reliedOn() slice.Bytes {
	if b.unlimited || b.isSimulated() {
		return 0
	}
	return max(b.inUse-b.selfRequested, 0)
}

// isSimulated tells whether the node has no kubelet, and so no memory that another pod could take.
func (b *nodeBudget) isSimulated() bool { return b.node != nil && kubeobject.Simulated(b.node) }

// report gives the budget as the node's GPUNode shows it. The argument problem says why no reservation can be created.
func (b *nodeBudget) report(usage []model.Usage, problem string) *v1.ParkingBudget {
	var parked slice.Bytes
	for i := range usage {
		parked += usage[i].ParkedMemory
	}
	parkable := b.parkable + b.selfRequested
	report := &v1.ParkingBudget{ParkedBytes: int64(parked), ParkableBytes: int64(parkable), Unlimited: b.unlimited}
	switch {
	case b.unlimited && parkable == 0:
		return nil
	case b.unlimited:
		report.Summary = fmt.Sprintf("%s, with no limit", parked)
	default:
		report.BudgetBytes, report.LimitBytes = int64(b.size()), int64(b.limit+b.selfRequested)
		report.WhyShort = b.whyShort(problem)
		if parkable > 0 {
			report.Summary = fmt.Sprintf("%s of %s", parked, b.size())
		}
	}
	return report
}

// whyShort says why the node's replicas cannot all be parked at once. It is empty if they can, and while the scheduler has
// yet to answer.
func (b *nodeBudget) whyShort(problem string) string {
	if b.reserved >= b.wanted() {
		if b.parkable <= b.limit {
			return ""
		}
		return fmt.Sprintf("its replicas could park %s, and the limit is %s (the chart's parking.memory)", b.parkable, b.limit)
	}
	for _, pod := range b.reservations {
		if reason, _ := kubeobject.Unschedulable(pod); reason != "" {
			problem = cmp.Or(problem, "the scheduler cannot bind more: "+reason)
		}
	}
	if problem = cmp.Or(kubeobject.WhyNoNewPods(b.node), problem); problem == "" {
		return ""
	}
	return fmt.Sprintf("only %s of %s is reserved, as %s", b.reserved, b.wanted(), problem)
}
