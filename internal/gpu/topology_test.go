package gpu_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
	"github.com/faas-slice/faas-slice/internal/model"
)

// The far ends of an NVLink, beside the index of a GPU.
const (
	toSwitch = -1 - iota
	toCPU
	inactive
)

// wiring describes a machine. nvlinks has the far end of each NVLink of each GPU, and ancestor answers for a pair of GPUs.
type wiring struct {
	nvlinks  [][]int
	ancestor func(a, b int) (nvml.GpuTopologyLevel, nvml.Return)
}

// driver plays the machine with go-nvml's mock. The GPUs differ only in their PCI domain, as they do in some clouds.
func (w *wiring) driver() *gpu.Driver {
	var devices []nvml.Device
	for i := range w.nvlinks {
		devices = append(devices, &mock.Device{
			GetUUIDFunc:          func() (string, nvml.Return) { return fmt.Sprint("GPU-", i), nvml.SUCCESS },
			GetNameFunc:          func() (string, nvml.Return) { return "mock", nvml.SUCCESS },
			GetMigModeFunc:       func() (int, int, nvml.Return) { return 0, 0, nvml.ERROR_NOT_SUPPORTED },
			GetMemoryInfo_v2Func: func() (nvml.Memory_v2, nvml.Return) { return nvml.Memory_v2{Total: 1 << 34}, nvml.SUCCESS },
			GetPciInfoFunc:       func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{Domain: uint32(i)}, nvml.SUCCESS },
			GetTopologyCommonAncestorFunc: func(other nvml.Device) (nvml.GpuTopologyLevel, nvml.Return) {
				return w.ancestor(i, slices.Index(devices, other))
			},
			GetNvLinkStateFunc: func(link int) (nvml.EnableState, nvml.Return) {
				switch {
				case link >= len(w.nvlinks[i]):
					return nvml.FEATURE_ENABLED, nvml.ERROR_INVALID_ARGUMENT
				case w.nvlinks[i][link] == inactive:
					return nvml.FEATURE_DISABLED, nvml.SUCCESS
				}
				return nvml.FEATURE_ENABLED, nvml.SUCCESS
			},
			GetNvLinkRemoteDeviceTypeFunc: func(link int) (nvml.IntNvLinkDeviceType, nvml.Return) {
				if end := w.nvlinks[i][link]; end == toSwitch || end == inactive {
					return nvml.NVLINK_DEVICE_TYPE_SWITCH, nvml.SUCCESS
				}
				return nvml.NVLINK_DEVICE_TYPE_UNKNOWN, nvml.ERROR_NOT_SUPPORTED
			},
			GetNvLinkRemotePciInfoFunc: func(link int) (nvml.PciInfo, nvml.Return) {
				return nvml.PciInfo{Domain: uint32(w.nvlinks[i][link])}, nvml.SUCCESS
			},
		})
	}
	return &gpu.Driver{Library: &mock.Interface{
		DeviceGetCountFunc:         func() (int, nvml.Return) { return len(devices), nvml.SUCCESS },
		DeviceGetHandleByIndexFunc: func(i int) (nvml.Device, nvml.Return) { return devices[i], nvml.SUCCESS },
		DeviceGetHandleByUUIDFunc:  func(uuid string) (nvml.Device, nvml.Return) { return devices[uuid[4]-'0'], nvml.SUCCESS },
	}}
}

// linksOfFirst lists the links of the first selected GPU to the others, and checks that those say the same of it.
func linksOfFirst(t *testing.T, driver *gpu.Driver, selection string) (links []model.Link) {
	t.Helper()
	inventory, err := driver.Inventory(selection)
	if err != nil || len(inventory.Skipped) > 0 {
		t.Fatal(err, inventory.Skipped)
	}
	first := inventory.GPUs[0]
	for _, other := range inventory.GPUs[1:] {
		link := first.Links.ByUUID()[other.UUID]
		if back := other.Links.ByUUID()[first.UUID]; back != link {
			t.Errorf("the link to %s is %d, and the link back is %d", other.UUID, link, back)
		}
		links = append(links, link)
	}
	return links
}

func acrossSockets(int, int) (nvml.GpuTopologyLevel, nvml.Return) {
	return nvml.TOPOLOGY_SYSTEM, nvml.SUCCESS
}

func TestLinksFollowNVML(t *testing.T) {
	levels := []nvml.GpuTopologyLevel{
		nvml.TOPOLOGY_SYSTEM, nvml.TOPOLOGY_NODE, nvml.TOPOLOGY_HOSTBRIDGE, nvml.TOPOLOGY_MULTIPLE, nvml.TOPOLOGY_SINGLE, nvml.TOPOLOGY_INTERNAL,
	}
	all := slices.Repeat([]int{toSwitch}, 18)
	for name, test := range map[string]struct {
		wiring
		want []model.Link
	}{
		"PCIe alone": {
			wiring{make([][]int, 7), func(a, b int) (nvml.GpuTopologyLevel, nvml.Return) { return levels[max(a, b)-1], nvml.SUCCESS }},
			[]model.Link{model.AcrossSockets, model.SameNUMANode, model.SameHostBridge, model.SeveralSwitches, model.OneSwitch, model.SameBoard},
		},
		"a mesh of NVLinks": {
			wiring{[][]int{{1, 2, 2, toCPU}, {0}, {0, 0}, {toCPU}}, acrossSockets},
			[]model.Link{model.NVLink, model.NVLink + 1, model.AcrossSockets},
		},
		"NVSwitches, with links that are down": {
			wiring{[][]int{all, all, {toSwitch, inactive, toSwitch}, {inactive}}, acrossSockets},
			[]model.Link{model.NVLink + 17, model.NVLink + 1, model.AcrossSockets},
		},
		"no answer": {
			wiring{make([][]int, 2), func(int, int) (nvml.GpuTopologyLevel, nvml.Return) { return 0, nvml.ERROR_NOT_SUPPORTED }},
			[]model.Link{0},
		},
	} {
		if got := linksOfFirst(t, test.driver(), ""); !slices.Equal(got, test.want) {
			t.Errorf("%s: the links are %v, and not %v", name, got, test.want)
		}
	}
}

func TestLinksAreReadAgainAfterAMinuteOrForOtherCards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := &wiring{[][]int{{inactive}, {inactive}, {inactive}}, acrossSockets}
		driver := machine.driver()
		linksOfFirst(t, driver, "0,1")
		machine.nvlinks = [][]int{{toSwitch}, {toSwitch}, {inactive}}
		got := linksOfFirst(t, driver, "0,1")
		time.Sleep(61 * time.Second)
		got = slices.Concat(got, linksOfFirst(t, driver, "0,1"), linksOfFirst(t, driver, "0,2"))
		if want := []model.Link{model.AcrossSockets, model.NVLink, model.AcrossSockets}; !slices.Equal(got, want) {
			t.Errorf("the links are %v, and not %v", got, want)
		}
	})
}

func TestSimulatedGPUsComeInPairs(t *testing.T) {
	driver, err := simulated.Open("3x16Gi,2x80Gi", "machine")
	if err != nil {
		t.Fatal(err)
	}
	got := append(linksOfFirst(t, driver, ""), linksOfFirst(t, driver, "2,3")...)
	want := []model.Link{model.NVLink + 3, model.SameNUMANode, model.SameNUMANode, model.AcrossSockets, model.OneSwitch}
	if !slices.Equal(got, want) {
		t.Errorf("the links are %v, and not %v", got, want)
	}
}
