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

// managedGPU is a GPU for which the agent runs a device plugin and an enforcer.
type managedGPU struct {
	model.GPU
	// stop ends the device plugin and the enforcer.
	stop context.CancelFunc
	// heldByOthers measures the GPU memory that is used by programs other than the function pods.
	heldByOthers func() slice.Bytes
}

// syncGPUs starts and stops each GPU's device plugin and enforcer to match the node's inventory. It returns the GPUs to
// report, and a message for each GPU that is not used.
func (a *agent) syncGPUs(ctx context.Context, node *corev1.Node) (gpus []v1.GPU, skipped []string) {
	inventory := a.inventory(ctx, node)
	listed := map[string]bool{}
	for _, found := range inventory.GPUs {
		if a.gpus[found.UUID] == nil {
			// Creating the directory starts the GPU's MPS daemon: the MPS DaemonSet runs one for each directory that it
			// finds.
			if err := a.mps(found.UUID).Prepare(); err != nil {
				inventory.Skipped = append(inventory.Skipped, fmt.Errorf("%s: %w", found.UUID, err))
				continue
			}
			a.startGPU(ctx, found)
		}
		a.gpus[found.UUID].Links = found.Links
		listed[found.UUID] = true
		gpus = append(gpus, a.describe(found.UUID))
	}
	for _, uuid := range slices.Sorted(maps.Keys(a.gpus)) {
		switch {
		case listed[uuid]:
			continue
		case a.Driver.Fault(uuid) != "":
			// A GPU that has dropped out of the inventory because of a fault stays in the report, as unhealthy.
			gpus = append(gpus, a.describe(uuid))
		default:
			a.gpus[uuid].stop()
			delete(a.gpus, uuid)
		}
	}
	return gpus, inventory.SkipMessages()
}

// describe returns the current state of a managed GPU, in the form of the GPUNode's status.
func (a *agent) describe(uuid string) v1.GPU {
	card := a.Driver.WithGateStatus(a.gpus[uuid].GPU)
	card.Fault = a.Driver.Fault(uuid)
	card.UsedByOthers = a.gpus[uuid].heldByOthers()
	return kubeobject.ReportGPU(card)
}

// mergeEarlierFaults returns the report's GPUs, with the faults added that the GPUNode has recorded since the node
// booted. A restarted agent would otherwise lose those faults, because the driver reports an Xid error only once and
// does not list a GPU that it has lost. An operator clears the faults by deleting the GPUNode.
func (a *agent) mergeEarlierFaults(report v1.AgentReport, earlier *v1.GPUNode) []v1.GPU {
	gpus := report.GPUs
	if earlier == nil && a.gpuNodeExisted {
		a.Driver.ForgetFaults()
		for i := range gpus {
			gpus[i] = a.describe(gpus[i].UUID)
		}
	}
	a.gpuNodeExisted = earlier != nil
	if earlier == nil || earlier.Status.BootID != report.BootID {
		return gpus
	}
	for _, previous := range earlier.Status.GPUs {
		i := slices.IndexFunc(gpus, func(current v1.GPU) bool { return current.UUID == previous.UUID })
		switch fault := a.Driver.Fault(previous.UUID); {
		case i >= 0 && !previous.Healthy:
			gpus[i].Healthy, gpus[i].Fault = false, previous.Fault
		case i >= 0 && fault != "":
			a.Log.Error("a GPU is unhealthy; once it is reset, delete the node's GPUNode",
				"uuid", previous.UUID, "fault", fault)
		case i < 0 && fault != "":
			previous.Healthy, previous.Fault = false, fault
			gpus = append(gpus, previous)
		}
	}
	return gpus
}

// startGPU starts the device plugin and the enforcer of a GPU.
func (a *agent) startGPU(ctx context.Context, found model.GPU) {
	a.Log.Info("offering a GPU", "uuid", found.UUID, "model", found.Model, "bookable", found.Memory,
		"mps", !found.NoMPS, "gate", !found.NoGate)
	ctx, stop := context.WithCancel(ctx)
	snapshot := func() gpu.TenantSnapshot { return a.watch(ctx, found) }
	others := gpu.NewExternalMemoryMeter(a.Driver, found.UUID)
	a.gpus[found.UUID] = &managedGPU{
		GPU:          found,
		stop:         stop,
		heldByOthers: func() slice.Bytes { return others.Read(time.Now(), snapshot) },
	}
	p := a.newPlugin(ctx, found)
	a.workers.Go(func() { p.run(ctx) })
	enforcer := gpu.NewEnforcer(a.Driver, p.mps.Daemon, a.Log, snapshot, a.changed.Raise)
	a.workers.Go(func() { a.Enforcers.Run(ctx, enforcer) })
}
