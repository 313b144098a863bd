package kubeobject

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const resourcePrefix = "faas-slice/gpu-"

// GPUResourceName is the extended resource through which a pod reaches one GPU.
func GPUResourceName(uuid string) corev1.ResourceName {
	return corev1.ResourceName(resourcePrefix + strings.ReplaceAll(strings.TrimPrefix(uuid, "GPU-"), "-", ""))
}

// ReportGPU converts a GPU to the form in which the agent reports it in the GPUNode.
func ReportGPU(card model.GPU) v1.GPU {
	return v1.GPU{
		UUID: card.UUID, Model: card.Model, MemoryBytes: int64(card.Memory), TotalMemoryBytes: int64(card.TotalMemory),
		Healthy: card.Fault == "", Fault: card.Fault, MPS: !card.NoMPS, Gate: !card.NoGate, Simulated: card.Simulated,
		WhyNoGate: card.WhyNoGate, Unified: card.Unified, HeldByOthersBytes: int64(card.UsedByOthers),
		Links: string(card.Links),
	}
}

// ReportOn returns what a node's agent says about a pod, or the zero value. The node may be nil.
func ReportOn(node *v1.GPUNode, pod types.UID) v1.PodReport {
	if node != nil {
		if i := slices.IndexFunc(node.Status.Pods, func(r v1.PodReport) bool { return r.UID == pod }); i >= 0 {
			return node.Status.Pods[i]
		}
	}
	return v1.PodReport{}
}

// GPUModelOf returns the model name of the GPU that a booking is on, or "" if the node or the booking is nil.
func GPUModelOf(node *v1.GPUNode, booking *model.Booking) string {
	if node != nil && booking != nil {
		if i := slices.IndexFunc(node.Status.GPUs, func(card v1.GPU) bool { return card.UUID == booking.GPUs.First() }); i >= 0 {
			return node.Status.GPUs[i].Model
		}
	}
	return ""
}

// UsageOf reads a node's GPUs and their bookings from its GPUNode. The argument node is nil if the Node is gone.
func UsageOf(gpuNode *v1.GPUNode, node *corev1.Node) []model.Usage {
	usage := make([]model.Usage, len(gpuNode.Status.GPUs))
	for i, card := range gpuNode.Status.GPUs {
		usage[i].GPU = model.GPU{
			UUID: card.UUID, Model: card.Model, Node: gpuNode.Name, Simulated: card.Simulated,
			NoMPS: !card.MPS, NoGate: !card.Gate, Links: model.Links(card.Links),
			Memory: slice.Bytes(card.MemoryBytes), TotalMemory: slice.Bytes(card.TotalMemoryBytes),
			WhyNoGate: card.WhyNoGate, Unified: card.Unified, UsedByOthers: slice.Bytes(card.HeldByOthersBytes),
			Unavailable: whyUnavailable(card, node), Lost: NodeLost(node), NoAgent: NodeLost(node) || !advertisesGPU(node, card),
		}
		usage[i].ParkMemory, usage[i].NoParkMemory = parkMemoryOf(gpuNode.Status.Parking)
		usage[i].OnlyLacksAgent = card.Healthy && acceptsPods(node) && !advertisesGPU(node, card)
		if !card.Healthy {
			usage[i].Fault = cmp.Or(card.Fault, "its agent says so")
		}
		for _, b := range gpuNode.Status.Bookings {
			if b.UUID == card.UUID {
				usage[i].Booked = slice.Size{Compute: slice.Share(b.ComputeThousandths), Memory: slice.Bytes(b.MemoryBytes)}
				usage[i].Replicas, usage[i].Mode = int(b.Replicas), slice.Mode(b.Mode)
				usage[i].ParkedMemory = slice.Bytes(b.ParkedBytes)
			}
		}
	}
	return usage
}

// parkMemoryOf gives how much can be parked on a node, for display and for plans. That is the node's limit, since the
// reservation grows as needed, unless the reservation has failed to.
func parkMemoryOf(budget *v1.ParkingBudget) (size slice.Bytes, none bool) {
	if budget == nil || budget.Unlimited {
		return 0, false
	}
	size = slice.Bytes(budget.LimitBytes)
	if budget.WhyShort != "" {
		size = slice.Bytes(budget.BudgetBytes)
	}
	return size, size == 0
}

// WhyNoNewPods says why a node, which may be nil, should get no new pod. It returns "" if the node may.
func WhyNoNewPods(node *corev1.Node) string {
	switch {
	case NodeLost(node):
		return "the node is not ready"
	case node.Spec.Unschedulable:
		return "the node is cordoned"
	}
	return ""
}

// NodeLost tells whether a node is gone or not ready.
func NodeLost(node *corev1.Node) bool {
	return node == nil || !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// advertisesGPU tells whether the node's kubelet offers the GPU's extended resource, as it does while the agent runs.
func advertisesGPU(node *corev1.Node, card v1.GPU) bool {
	return !node.Status.Allocatable.Name(GPUResourceName(card.UUID), "").IsZero()
}

func acceptsPods(node *corev1.Node) bool {
	return !NodeLost(node) && !DriverUpgrading(node) && !node.Spec.Unschedulable
}

// whyUnavailable says why a GPU's node can take no new replica on it, or returns "" if the node can.
func whyUnavailable(card v1.GPU, node *corev1.Node) string {
	switch {
	case NodeLost(node):
		return "on a node that is not ready"
	case DriverUpgrading(node):
		return "on a node whose driver the GPU Operator is upgrading"
	case node.Spec.Unschedulable:
		return "on a cordoned node"
	case !advertisesGPU(node, card):
		return "on a node with no running agent (it needs the label faas-slice/gpu=true)"
	}
	return ""
}

// LedgerOf sums up the bookings of one node's GPUs.
func LedgerOf(usage []model.Usage) v1.Ledger {
	var (
		ledger v1.Ledger
		booked slice.Size
		memory slice.Bytes
	)
	for _, gpu := range usage {
		booked.Compute += gpu.Booked.Compute
		booked.Memory += gpu.Booked.Memory
		memory += gpu.Memory
		if gpu.Replicas > 0 {
			ledger.Bookings = append(ledger.Bookings, v1.GPUBookings{
				UUID: gpu.UUID, Mode: string(gpu.Mode), Replicas: int32(gpu.Replicas),
				ComputeThousandths: int32(gpu.Booked.Compute), MemoryBytes: int64(gpu.Booked.Memory),
				ParkedBytes: int64(gpu.ParkedMemory),
			})
		}
	}
	ledger.Booked = fmt.Sprintf("%s of %d GPUs, %s of %s", booked.Compute, len(usage), booked.Memory, memory)
	return ledger
}
