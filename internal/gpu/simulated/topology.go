package simulated

import "github.com/NVIDIA/go-nvml/pkg/nvml"

// A simulated machine is laid out like a server with PCIe cards and NVLink bridges. The GPUs 0 and 1, 2 and 3, and so on
// are pairs behind one PCIe switch, and a bridge joins the two of a pair if they have the same size. Each four GPUs in a
// row are on one NUMA node.
const (
	gpusPerPair     = 2
	gpusPerNUMANode = 4
	linksPerBridge  = 4
)

// bridgePairs joins the two GPUs of each pair.
func bridgePairs(devices []*device) {
	for i := 1; i < len(devices); i += gpusPerPair {
		if a, b := devices[i-1], devices[i]; a.memory == b.memory {
			a.bridged, b.bridged = b, a
		}
	}
}

// GetPciInfo gives the GPU's index as the number of its bus.
func (d *device) GetPciInfo() (nvml.PciInfo, nvml.Return) {
	return nvml.PciInfo{Bus: d.index}, nvml.SUCCESS
}

func (d *device) GetTopologyCommonAncestor(other nvml.Device) (nvml.GpuTopologyLevel, nvml.Return) {
	info, ret := other.GetPciInfo()
	switch {
	case info.Bus/gpusPerPair == d.index/gpusPerPair:
		return nvml.TOPOLOGY_SINGLE, ret
	case info.Bus/gpusPerNUMANode == d.index/gpusPerNUMANode:
		return nvml.TOPOLOGY_NODE, ret
	}
	return nvml.TOPOLOGY_SYSTEM, ret
}

func (d *device) GetNvLinkState(link int) (nvml.EnableState, nvml.Return) {
	switch {
	case link >= linksPerBridge:
		return nvml.FEATURE_DISABLED, nvml.ERROR_INVALID_ARGUMENT
	case d.bridged == nil:
		return nvml.FEATURE_DISABLED, nvml.SUCCESS
	}
	return nvml.FEATURE_ENABLED, nvml.SUCCESS
}

func (*device) GetNvLinkRemoteDeviceType(int) (nvml.IntNvLinkDeviceType, nvml.Return) {
	return nvml.NVLINK_DEVICE_TYPE_GPU, nvml.SUCCESS
}

func (d *device) GetNvLinkRemotePciInfo(int) (nvml.PciInfo, nvml.Return) {
	if d.bridged == nil {
		return nvml.PciInfo{}, nvml.ERROR_NOT_SUPPORTED
	}
	return d.bridged.GetPciInfo()
}
