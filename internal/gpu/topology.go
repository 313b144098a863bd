package gpu

import (
	"slices"
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/faas-slice/faas-slice/internal/model"
)

// topologyMaxAge is how long one reading of the links is used. A reading takes hundreds of NVML calls, and a node's agent
// asks for the inventory at every pass. The links can change, as when NVSwitches come up some time after the driver.
const topologyMaxAge = time.Minute

// pcieLinks translates the nearest PCIe ancestor that two GPUs have in common.
var pcieLinks = map[nvml.GpuTopologyLevel]model.Link{
	nvml.TOPOLOGY_INTERNAL:   model.SameBoard,
	nvml.TOPOLOGY_SINGLE:     model.OneSwitch,
	nvml.TOPOLOGY_MULTIPLE:   model.SeveralSwitches,
	nvml.TOPOLOGY_HOSTBRIDGE: model.SameHostBridge,
	nvml.TOPOLOGY_NODE:       model.SameNUMANode,
	nvml.TOPOLOGY_SYSTEM:     model.AcrossSockets,
}

// topology is the last reading of the links between a machine's GPUs.
type topology struct {
	mu     sync.Mutex // guards all below
	readAt time.Time
	// links[i] belongs to the GPU uuids[i].
	uuids []string
	links []model.Links
}

// addLinks fills in each card's links to the other cards. A link that NVML cannot give is left out, and the cards are
// used all the same.
func (d *Driver) addLinks(cards []model.GPU) {
	if len(cards) < 2 {
		return
	}
	uuids := make([]string, len(cards))
	for i := range cards {
		uuids[i] = cards[i].UUID
	}
	t := &d.topology
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Equal(t.uuids, uuids) || time.Since(t.readAt) > topologyMaxAge {
		t.readAt, t.uuids, t.links = time.Now(), uuids, d.readLinks(uuids)
	}
	for i := range cards {
		cards[i].Links = t.links[i]
	}
}

// readLinks asks NVML about each pair of GPUs once, so that both cards of a pair name the same link.
func (d *Driver) readLinks(uuids []string) []model.Links {
	ports := make([]*cardPorts, len(uuids))
	byUUID := make([]map[string]model.Link, len(uuids))
	for i, uuid := range uuids {
		ports[i], byUUID[i] = d.readPorts(uuid), map[string]model.Link{}
		for j := range i {
			if link := linkBetween(ports[i], ports[j]); link > 0 {
				byUUID[i][uuids[j]], byUUID[j][uuid] = link, link
			}
		}
	}
	links := make([]model.Links, len(uuids))
	for i := range links {
		links[i] = model.LinksOf(byUUID[i])
	}
	return links
}

// pciAddress is a device's place on the PCI bus.
type pciAddress struct{ domain, bus, device uint32 }

func addressOf(info nvml.PciInfo) pciAddress { return pciAddress{info.Domain, info.Bus, info.Device} }

// cardPorts is where one GPU sits, and where its active NVLinks lead.
type cardPorts struct {
	device nvml.Device
	// address is nil if NVML does not give it.
	address *pciAddress
	// toSwitches counts the NVLinks that end at an NVSwitch, and toDevices counts the others by their far end.
	toSwitches int
	toDevices  map[pciAddress]int
}

// readPorts returns nil if the driver does not answer for the GPU.
func (d *Driver) readPorts(uuid string) *cardPorts {
	device, ret := d.Library.DeviceGetHandleByUUID(uuid)
	if ret != nvml.SUCCESS {
		return nil
	}
	ports := &cardPorts{device: device, toDevices: map[pciAddress]int{}}
	if info, ret := device.GetPciInfo(); ret == nvml.SUCCESS {
		ports.address = new(addressOf(info))
	}
	// NVML answers with an error for a link that the card does not have.
	for link := range nvml.NVLINK_MAX_LINKS {
		if state, ret := device.GetNvLinkState(link); ret != nvml.SUCCESS || state != nvml.FEATURE_ENABLED {
			continue
		}
		// A switch is known by its type, since a virtual machine may not see its PCI address.
		if kind, ret := device.GetNvLinkRemoteDeviceType(link); ret == nvml.SUCCESS && kind == nvml.NVLINK_DEVICE_TYPE_SWITCH {
			ports.toSwitches++
		} else if remote, ret := device.GetNvLinkRemotePciInfo(link); ret == nvml.SUCCESS {
			ports.toDevices[addressOf(remote)]++
		}
	}
	return ports
}

// linkBetween returns the best link between two GPUs, or 0 if it is not known. A machine's NVSwitches join all the GPUs
// that are on them, so two such GPUs have as many NVLinks as the one with fewer.
func linkBetween(a, b *cardPorts) model.Link {
	if a == nil || b == nil {
		return 0
	}
	nvlinks := min(a.toSwitches, b.toSwitches)
	if b.address != nil {
		nvlinks += a.toDevices[*b.address]
	}
	if nvlinks > 0 {
		return model.NVLink + model.Link(nvlinks-1)
	}
	level, ret := a.device.GetTopologyCommonAncestor(b.device)
	if ret != nvml.SUCCESS {
		return 0
	}
	return pcieLinks[level]
}
