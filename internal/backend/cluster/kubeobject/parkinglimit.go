package kubeobject

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// defaultParkingShare is the part of a node's allocatable memory that may be reserved for parking, unless a limit is given.
const defaultParkingShare = 0.5

// ParkingLimit is the most host memory that is reserved for parking on each node. The zero value is the default.
type ParkingLimit struct {
	given bool
	// The limit is either an amount, or a share of the node's allocatable memory.
	amount slice.Bytes
	share  float64
}

// ParseParkingLimit reads an amount such as "64Gi", a share such as "25%", or "0". Empty text gives the default.
func ParseParkingLimit(text string) (ParkingLimit, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return ParkingLimit{}, nil
	}
	if number, isShare := strings.CutSuffix(text, "%"); isShare {
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if valid := err == nil && percent >= 0 && percent <= 100; !valid {
			return ParkingLimit{}, fmt.Errorf("%q is not a share from 0%% to 100%%; write it like 25%%, or write an amount such as 64Gi", text)
		}
		return ParkingLimit{given: true, share: percent / 100}, nil
	}
	amount, err := model.ParseParkMemory(text)
	if err != nil {
		return ParkingLimit{}, fmt.Errorf("%w, or a share of each node's memory such as 25%%", err)
	}
	return ParkingLimit{given: true, amount: amount}, nil
}

// On gives the limit on one node, in whole MiB. By default a node whose GPUs are all simulated has no limit, as parking on
// them takes no host memory. The argument node is nil if the Node is gone.
func (l ParkingLimit) On(gpuNode *v1.GPUNode, node *corev1.Node) (limit slice.Bytes, limited bool) {
	if !l.given {
		if !slices.ContainsFunc(gpuNode.Status.GPUs, func(card v1.GPU) bool { return !card.Simulated }) {
			return 0, false
		}
		l.share = defaultParkingShare
	}
	if node == nil {
		return 0, true
	}
	allocatable := slice.Bytes(node.Status.Allocatable.Memory().Value())
	limit = min(l.amount+slice.Bytes(l.share*float64(allocatable)), allocatable)
	if limit < slice.MinMemory {
		return 0, true
	}
	return limit / slice.MiB * slice.MiB, true
}
