package model

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Link is how well two GPUs of one node are connected. A greater value is better, and 0 means that it is not known.
type Link int

// The links over PCIe, from the worst to the best, as NVML's topology names them. A pair with n NVLinks has NVLink + n - 1.
const (
	// AcrossSockets crosses the interconnect between NUMA nodes.
	AcrossSockets Link = iota + 1
	// SameNUMANode crosses the interconnect between the host bridges of one NUMA node.
	SameNUMANode
	SameHostBridge
	SeveralSwitches
	OneSwitch
	SameBoard
	NVLink
)

// Links are one GPU's links to the other GPUs of its node, as "UUID=LINK,UUID=LINK". Text keeps GPUs comparable with ==.
type Links string

// LinksOf writes down the link to each other GPU, by its UUID.
func LinksOf(byUUID map[string]Link) Links {
	var pairs []string
	for _, uuid := range slices.Sorted(maps.Keys(byUUID)) {
		pairs = append(pairs, fmt.Sprintf("%s=%d", uuid, byUUID[uuid]))
	}
	return Links(strings.Join(pairs, ","))
}

// ByUUID returns the link to each other GPU, by its UUID.
func (l Links) ByUUID() map[string]Link {
	byUUID := map[string]Link{}
	for pair := range strings.SplitSeq(string(l), ",") {
		if other, text, found := strings.Cut(pair, "="); found {
			link, _ := strconv.Atoi(text) // A link that cannot be read is not known.
			byUUID[other] = Link(link)
		}
	}
	return byUUID
}
