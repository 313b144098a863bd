package doctor

import (
	"fmt"
	"io/fs"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
	"github.com/faas-slice/faas-slice/internal/model"
)

// nvidiaPluginSockets matches the sockets on which NVIDIA's device plugin listens for the kubelet. The agent's pod
// mounts their directory.
const nvidiaPluginSockets = "var/lib/kubelet/device-plugins/nvidia-*.sock"

// checkDevicePlugin warns if NVIDIA's device plugin, which the GPU Operator installs, also offers this node's GPUs.
func (d *Doctor) checkDevicePlugin() []finding {
	sockets, _ := fs.Glob(d.Machine.Files, nvidiaPluginSockets) // The pattern is well formed.
	if len(sockets) == 0 {
		return nil
	}
	return []finding{warn("other plugin",
		fmt.Sprintf("NVIDIA's device plugin listens at /%s and hands out whole cards, "+
			"so the agent takes only those in the node's annotation faas-slice/gpus", sockets[0]),
		"under the GPU Operator, stop that plugin with: "+
			"kubectl label node NODE nvidia.com/gpu.deploy.device-plugin=false --overwrite")}
}

// checkDeviceName checks, from files alone, that the CDI device name by which a pod asks for the GPU can be resolved.
// It returns no finding on a machine that runs no pods, because the container checks start a real container there.
func (d *Doctor) checkDeviceName(card model.GPU) []finding {
	const check = "device name"
	switch inPod, underOperator := d.Machine.inPod(), d.Specs.HasManagementSpec(); {
	case card.Simulated, !inPod && !underOperator:
		return nil
	case !inPod:
		return skip("the GPU Operator runs this node, and its pods get a card in another way than an engine's containers; "+
			"run doctor in the agent's pod", check)
	case !underOperator:
		return skip("a replica asks the node's runtime for the card's UUID, "+
			"and no file here shows whether that resolves", check)
	}
	device, ret := d.Driver.Library.DeviceGetHandleByUUID(card.UUID)
	var minor int
	if ret == nvml.SUCCESS {
		minor, ret = device.GetMinorNumber()
	}
	if ret != nvml.SUCCESS {
		return []finding{fail(check, fmt.Sprintf("NVML cannot name the card's device node: %v", ret),
			"see that nvidia-smi -q shows its minor number, and look for Xid errors in dmesg")}
	}
	if err := d.Specs.Check(card.UUID, minor); err != nil {
		return []finding{fail(check, err.Error(), "do as that says, and see docs/gpu-operator.md")}
	}
	return []finding{pass(check, "%s can be defined from the GPU Operator's CDI spec, with /dev/nvidia%d",
		devicename.CDI(card.UUID), minor)}
}
