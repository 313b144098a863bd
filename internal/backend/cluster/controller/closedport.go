package controller

import (
	"context"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/sys/probe"
)

var _ control.PortChecker = (*controller)(nil)

// PortIsClosed implements control.PortChecker. A kubelet's TCP probe cannot do this job, because it also fails for a pod
// that is busy or parked, once the pod's backlog is full.
func (*controller) PortIsClosed(ctx context.Context, _ fleet.ReplicaRef, address string) bool {
	return probe.PortIsClosed(ctx, address)
}
