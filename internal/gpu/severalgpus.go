package gpu

import (
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// A replica on several GPUs is a tenant of each GPU's enforcer. Each of those measures the replica's memory on its own
// card, and holds it to the cap there. Only the enforcer of the booking's first GPU, which is the replica's lead, calls
// the replica's server to park and to wake, and it does so for all the cards. No enforcer makes a checkpoint call for such
// a replica: with NCCL, locking one of its processes hangs while another is locked.

// leads tells whether this enforcer parks and wakes the tenant. That holds for every tenant that has only this GPU.
func (e *Enforcer) leads(tenant model.Tenant) bool {
	return !tenant.Booking.OnSeveralGPUs() || tenant.Booking.GPUs.First() == e.mps.UUID
}

// gpusOf returns the UUIDs of a tenant's GPUs.
func (e *Enforcer) gpusOf(tenant model.Tenant) []string {
	if !tenant.Booking.OnSeveralGPUs() {
		return []string{e.mps.UUID}
	}
	return tenant.Booking.GPUs
}

// mayHaveWoken tells whether the tenant's lead may have begun to wake it since the snapshot that the tenant comes from.
// Memory that was measured after that snapshot then does not count against the parked tenant's residual.
func (e *Enforcer) mayHaveWoken(id string, tenant model.Tenant) bool {
	return !e.leads(tenant) && e.snapshot().Tenants[id].Parking.Token() != tenant.Parking.Token()
}

// ReplicaReport sums up what the enforcers of a replica's GPUs report. Its Memory and Peak are those of the fullest card,
// because the cap and the residual hold for each card. Its OffGPU says that the replica is on none of its cards.
type ReplicaReport struct {
	Report
	// MemoryByGPU is the memory that the replica used on each of its GPUs at the last check, by UUID.
	MemoryByGPU map[string]slice.Bytes
}

// add takes in the report of one more of the replica's enforcers.
func (r *ReplicaReport) add(from *Enforcer, report Report) {
	if r.MemoryByGPU == nil {
		r.Report, r.MemoryByGPU = report, map[string]slice.Bytes{}
	}
	r.MemoryByGPU[from.mps.UUID] = report.Memory
	memory, peak, offGPU := max(r.Memory, report.Memory), max(r.Peak, report.Peak), r.OffGPU && report.OffGPU
	if from.leads(report.Tenant) {
		r.Report = report
	}
	r.Memory, r.Peak, r.OffGPU = memory, peak, offGPU
}
