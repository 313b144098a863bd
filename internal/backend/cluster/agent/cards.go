package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// card is a GPU with its device plugin and enforcer running.
type card struct {
	model.GPU
	stop context.CancelFunc
	// heldByOthers measures the memory that is in use, and not by its pods.
	heldByOthers func() slice.Bytes
}

// offerCards starts and stops the work for each card as the inventory changes, and describes the cards.
func (a *agent) offerCards(ctx context.Context, node *corev1.Node) (gpus []v1.GPU, skipped []string) {
	inventory, listed := a.inventory(ctx, node), map[string]bool{}
	for _, found := range inventory.GPUs {
		if a.cards[found.UUID] == nil {
			// The mps DaemonSet runs a daemon for each directory that it finds.
			if err := a.mps(found.UUID).Prepare(); err != nil {
				inventory.Skipped = append(inventory.Skipped, fmt.Sprintf("%s: %v", found.UUID, err))
				continue
			}
			a.offer(ctx, found)
		}
		listed[found.UUID] = true
		gpus = append(gpus, a.describe(found.UUID))
	}
	for _, uuid := range slices.Sorted(maps.Keys(a.cards)) {
		switch {
		case listed[uuid]:
		case a.Driver.Fault(uuid) != "":
			gpus = append(gpus, a.describe(uuid))
		default:
			a.cards[uuid].stop()
			delete(a.cards, uuid)
		}
	}
	return gpus, inventory.Skipped
}

func (a *agent) describe(uuid string) v1.GPU {
	card := a.Driver.WithGate(a.cards[uuid].GPU)
	card.Fault, card.HeldByOthers = a.Driver.Fault(uuid), a.cards[uuid].heldByOthers()
	return kubeobject.ReportGPU(card)
}

// rememberFaults adds what earlier agents found since the node booted: the driver tells of an Xid error once,
// and does not list a card that it has lost. Deleting the GPUNode says that the cards are sound again.
func (a *agent) rememberFaults(report v1.AgentReport, earlier *v1.GPUNode) []v1.GPU {
	gpus := report.GPUs
	if earlier == nil && a.published {
		a.Driver.ForgetFaults()
		for i := range gpus {
			gpus[i] = a.describe(gpus[i].UUID)
		}
	}
	if a.published = earlier != nil; earlier == nil || earlier.Status.BootID != report.BootID {
		return gpus
	}
	for _, was := range earlier.Status.GPUs {
		i := slices.IndexFunc(gpus, func(is v1.GPU) bool { return is.UUID == was.UUID })
		switch fault := a.Driver.Fault(was.UUID); {
		case i >= 0 && !was.Healthy:
			gpus[i].Healthy, gpus[i].Fault = false, was.Fault
		case i >= 0 && fault != "":
			a.Log.Error("a GPU is unhealthy; once it is reset, delete the node's GPUNode", "uuid", was.UUID, "fault", fault)
		case i < 0 && fault != "":
			was.Healthy, was.Fault = false, fault
			gpus = append(gpus, was)
		}
	}
	return gpus
}

func (a *agent) offer(ctx context.Context, found model.GPU) {
	a.Log.Info("offering a GPU", "uuid", found.UUID, "model", found.Model, "bookable", found.Memory, "mps", !found.NoMPS, "gate", !found.NoGate)
	ctx, stop := context.WithCancel(ctx)
	look := func() gpu.Watch { return a.watch(ctx, found) }
	others := gpu.NewOthersMeter(a.Driver, found.UUID)
	a.cards[found.UUID] = &card{GPU: found, stop: stop, heldByOthers: func() slice.Bytes { return others.Read(time.Now(), look) }}
	p := a.newPlugin(ctx, found)
	a.workers.Go(func() { p.run(ctx) })
	enforcer := gpu.NewEnforcer(a.Driver, p.mps.Daemon, a.Log, look, a.changed.Raise)
	a.workers.Go(func() { a.Enforcers.Run(ctx, enforcer) })
}
